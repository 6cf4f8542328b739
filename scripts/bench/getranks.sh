#!/bin/bash
# Times getranks on a tree of 100,000 nodes and a dragonfly of 10,240. Needs GNU time, and scripts/build.sh.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../common.sh"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Leaves of 37 nodes and pods of 53 leaves, so that no subtree is half of the whole.
awk 'BEGIN {
    for (leaf = 0; leaf * 37 < 100000; leaf++)
        printf "SwitchName=l%d Nodes=n[%d-%d]\n", leaf, leaf * 37 + 1, (leaf + 1) * 37 < 100000 ? (leaf + 1) * 37 : 100000
    for (pod = 0; pod * 53 < leaf; pod++)
        printf "SwitchName=p%d Switches=l[%d-%d]\n", pod, pod * 53, ((pod + 1) * 53 < leaf ? (pod + 1) * 53 : leaf) - 1
    printf "SwitchName=top Switches=p[0-%d]\n", pod - 1
}' >"$work/tree.conf"
cat >"$work/dragonfly.toml" <<END
hosts = "nid[00001-10240]"
link_gbps = 200
dragonfly = { groups = 40, switches_per_group = 16, hosts_per_switch = 16, global_links = 4 }
END

for file in tree.conf dragonfly.toml; do
    command time -f "$file: %e s, %M KiB" "$ROOT/target/release/getranks" --topology "$work/$file" | cut -c1-110
done
