//! What looks like a fault and is none.

use crate::{Bench, findings};
use std::process::Command;
use testkit::node::Vendor;

/// Each is true of the baseline's node and of the one that is checked.
const BY_DESIGN: [&str; 4] = [
    // A Gen5 card in a Gen4 slot, and an x16 card in an x8 slot.
    "@16:00.0/max_link_speed=16.0 GT/s PCIe; @1c:00.0/current_link_speed=16.0 GT/s PCIe",
    "@16:00.0/max_link_width=8; @1c:00.0/current_link_width=8",
    // An Ethernet bond with other firmware.
    "class/infiniband/mlx5_1/board_id=MT_359; class/infiniband/mlx5_1/fw_ver=22.39.1002;
     PORT/link_layer=Ethernet; PORT/rate=200 Gb/sec (4X HDR)",
    // Old counts.
    "PORT/counters/symbol_error=12; PORT/counters/port_xmit_discards=9; %edac/mc/mc0/ce_count=3;
     PORT/hw_counters/packet_seq_err=3; class/net/eth0/carrier_changes=2;
     @16:00.0/aer_dev_correctable=TOTAL_ERR_COR 7; @2a:00.0/pcie_replay_count=12;
     %cpu/cpu5/thermal_throttle/core_throttle_count=30; @2a:00.0/ras/gfx_err_count=ue: 0\nce: 5",
];

/// Each is true only of the node that is checked.
const HARMLESS: [&str; 12] = [
    "",
    "PORT/counters/port_xmit_wait=900000",
    "%node/node1/meminfo=Node 1 MemTotal: 803000000 kB",
    "../proc/cmdline=quiet iommu=pt root=UUID=2 ip=10.0.0.2",
    // A job has just ended.
    "../proc/loadavg=60.00 60.00 60.00 1/500 999",
    // The cable is in the other adapter.
    "PORT/state=1: DOWN; class/infiniband/mlx5_2/ports/1/state=4: ACTIVE",
    // Idle GPUs, with and without all their lanes.
    "@21:00.0/current_link_speed=2.5 GT/s PCIe",
    "@21:00.0/current_link_speed=2.5 GT/s PCIe; @21:00.0/current_link_width=1",
    "@2a:00.0/ras/gpu_vram_bad_pages=0x00000001 : 0x00001000 : R",
    // A home folder that is mounted on demand, and a container's folder.
    "../proc/mounts=/dev/a / ext4 ro 0 0\nnas:/u /usr nfs ro 0 0\nauto.home /h autofs rw 0 0\n\
     nas:/x /h/x nfs rw 0 0\n/dev/b /var/lib/gone xfs rw 0 0",
    "block/sr0/device/model=Virtual CDROM; block/sr0/removable=1",
    "class/net/veth1/operstate=down; class/net/veth1/carrier_changes=9",
];

const HARMLESS_IN_NVML: [&str; 4] = [
    "",
    "nvml events:0=0x1,events:1=0x4,events:2=0x5",
    "nvml remapped:1=2,corrected:1=40,old:2=1",
    "../kernel.log=NVRM: Xid (PCI:0000:2a:00): 13, x\nNVRM: Xid (PCI:0000:2a:00): 31, x\n\
     NVRM: Xid (PCI:0000:2a:00): 43, x\nNVRM: Xid (PCI:0000:2a:00): 45, x",
];

fn assert_healthy(vendor: Vendor, before: &str, after: &str) {
    let Some(mut bench) = Bench::new(vendor) else {
        return;
    };
    bench.change(before);
    bench.remember();
    bench.change(after);
    let json = bench.check("--idle");
    assert_eq!(findings(&json), [""; 0], "{before}{after}");
    assert!(json["passed"].as_u64() > Some(100), "{json}");
    if before.is_empty() && after.is_empty() {
        assert_eq!(json["not_checked"].to_string(), "[]");
        assert_eq!(json["notes"].to_string(), "[]");
    }
}

#[test]
fn look_alikes_raise_nothing() {
    for changes in BY_DESIGN {
        assert_healthy(Vendor::Amd, changes, "");
    }
    for changes in HARMLESS {
        assert_healthy(Vendor::Amd, "", changes);
    }
    for changes in HARMLESS_IN_NVML {
        assert_healthy(Vendor::Nvidia, "", changes);
    }
}

#[test]
fn a_real_nodes_adapters_are_healthy_and_its_stopped_counters_are_warned_of() {
    let Some(archive) = testkit::in_corpus("sysfs/class-infiniband-h100.tar.gz") else {
        return;
    };
    let bench = Bench::amd();
    bench.node.remove("class/infiniband");
    let folder = bench.node.path("class/infiniband");
    std::fs::create_dir(&folder).unwrap();
    testkit::succeed(
        Command::new("tar")
            .arg("-xf")
            .arg(archive)
            .current_dir(folder),
    );
    bench.remember();

    let json = bench.check("");
    assert_eq!(findings(&json), [""; 0]);
    let warnings = json["warnings"].as_array().unwrap().iter();
    let stopped: Vec<_> = warnings
        .filter(|one| {
            one["evidence"]
                .to_string()
                .contains("link_downed is at 255")
        })
        .map(|one| &one["name"])
        .collect();
    assert_eq!(stopped, ["n1:mlx5_1"]);
    let parts = json["readings"]["components"].as_array().unwrap().iter();
    let rates: Vec<f64> = parts
        .filter(|part| part["kind"] == "port")
        .map(|port| port["numbers"]["gbits_per_second"].as_f64().unwrap())
        .collect();
    assert_eq!(rates, [&[400.0; 8][..], &[200.0]].concat());
}

#[test]
fn a_real_kernel_log_names_its_gpu() {
    let Some(log) = testkit::in_corpus("sysfs/dmesg-xid-119.log") else {
        return;
    };
    let mut bench = Bench::amd();
    bench.change("@9b:00.0/vendor=0x10de; @9b:00.0/class=0x030200");
    std::fs::copy(log, bench.node.path("../kernel.log")).unwrap();
    let outcome = bench.shakedown("check");
    let wanted = "SUSPECT gpu n1:0: GPU 0000:9b:00.0 has logged Xid 119;";
    assert!(outcome.printed(1).starts_with(wanted), "{outcome:?}");
}
