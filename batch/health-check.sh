#!/bin/bash
# Drains a Slurm node that is not healthy. Install it on the nodes, and name it in slurm.conf:
#
#   HealthCheckProgram=/opt/shakedown/share/shakedown/batch/health-check.sh
#   HealthCheckInterval=300
#   Prolog=/opt/shakedown/share/shakedown/batch/health-check.sh
#   Epilog=/opt/shakedown/share/shakedown/batch/health-check.sh
#
# Slurm gives it no PATH, so set these four for your site.
SHAKEDOWN=${SHAKEDOWN:-/opt/shakedown/bin/shakedown}
BASELINE=${BASELINE:-/etc/shakedown/baseline.json}
STATE=${STATE:-/run/shakedown-check.json}
export PATH=/usr/sbin:/usr/bin:/sbin:/bin

flags=(--state "$STATE")
[[ ! -f $BASELINE ]] || flags+=(--baseline "$BASELINE")
# Where jobs get whole nodes, nothing should be left when one starts:
# [[ ${SLURM_SCRIPT_CONTEXT:-} != prolog_slurmd ]] || flags+=(--idle)

findings=$("$SHAKEDOWN" check "${flags[@]}" 2>&1)
case $? in
    0) exit 0 ;;
    1) reason=${findings%%$'\n'*} ;;
    # A wrong setting would otherwise drain every node.
    *) logger -t shakedown -- "the node was not checked: $findings"; exit 0 ;;
esac
# Slurm ignores a health check's status, and a failed prolog's reason names no part.
scontrol update NodeName="$SLURMD_NODENAME" State=DRAIN Reason="shakedown: ${reason#SUSPECT }"
# A failed prolog sends its job back to the queue.
[[ ${SLURM_SCRIPT_CONTEXT:-} != prolog_slurmd ]]
