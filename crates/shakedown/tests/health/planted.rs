//! Each check's fault is planted, and gives that finding and no other.

use crate::{Bench, findings};
use std::collections::BTreeSet;
use testkit::node::Vendor;

/// Blank lines part the cases. Each has its changes, and then the start of each finding.
const IN_FILES: &str = "
@1c:00.0/current_link_width=8
PCIe link | adapter n1:mlx5_1 | mlx5_1 (0000:1c:00.0) is at x8 of x16

@15:00.0/current_link_speed=8 GT/s
PCIe link | adapter n1:mlx5_1 | mlx5_1 (0000:1c:00.0) is behind bridge 0000:15:00.0, which is at 8 of 32 GT/s

@f3:00.0/current_link_width=2
PCIe link | host n1 | disk nvme0n1 (0000:f3:00.0) is at x2 of x16

@21:00.0/current_link_width=8
PCIe link | gpu n1:2 | GPU 0000:2a:00.0 (serial 692002) is behind bridge 0000:21:00.0, which is at x8

@16:00.0/max_link_width=8; @1c:00.0/current_link_width=8
PCIe capacity | adapter n1:mlx5_1 | mlx5_1 (0000:1c:00.0) has PCIe capacity: 256 GT/s over all lanes, against 512

@16:00.0/aer_dev_correctable=BadTLP 7\nTOTAL_ERR_COR 7
PCIe errors | adapter n1:mlx5_1 | mlx5_1 (0000:1c:00.0) has new PCIe errors: correctable at 0000:16:00.0 grew from 0 to 7

@2a:00.0/aer_dev_fatal=TOTAL_ERR_FATAL 1
PCIe errors | gpu n1:2 |

@2a:00.0/pcie_replay_count=12
PCIe replays | gpu n1:2 |

-class/infiniband/mlx5_1
adapters | adapter n1:mlx5_1 | mlx5_1 is missing: the node has adapters: 2, against 3 in the baseline

PORT/state=2: INIT
subnet manager | adapter n1:mlx5_1 | mlx5_1 port 1 is INIT
active ports | adapter n1:mlx5_1 |

PORT/state=1: DOWN; PORT/phys_state=2: Polling
active ports | adapter n1:mlx5_1 | mlx5_1 port 1 is DOWN (Polling): the node has active ports: 1, against 2

PORT/link_layer=Ethernet
link layer | adapter n1:mlx5_1 |

PORT/rate=200 Gb/sec (2X NDR)
rate | adapter n1:mlx5_1 | mlx5_1 port 1 has rate: 200 Gb/s, against 400 in the baseline

class/net/eth0/speed=10000
rate | adapter n1:eth0 | eth0 (0000:f1:00.0) has rate: 10 Gb/s, against 25

PORT/counters/symbol_error=40; PORT/counters/link_downed=1
RDMA errors | adapter n1:mlx5_1 | mlx5_1 port 1 has new RDMA errors: link_downed grew from 0 to 1, symbol_error grew from 0 to 40

PORT/counters/port_xmit_discards=3
RDMA discards | adapter n1:mlx5_1 |

PORT/hw_counters/packet_seq_err=3
RDMA retries | adapter n1:mlx5_1 |

class/net/eth0/operstate=down
active interfaces | adapter n1:eth0 |

class/net/eth0/mtu=1500
MTU | adapter n1:eth0 | eth0 (0000:f1:00.0) has MTU: 1500, against 9000

class/net/eth0/carrier_changes=2
Ethernet errors | adapter n1:eth0 |

%edac/mc/mc1/ue_count=1; %edac/mc/mc1/dimm7/dimm_ue_count=1
uncorrected errors | host n1 | memory controller mc1 has uncorrected errors: CPU1_DIMM_7 is at 1

@2a:00.0/ras/umc_err_count=ue: 2\nce: 0
uncorrected errors | gpu n1:2 | GPU 0000:2a:00.0 (serial 692002) has uncorrected errors: umc is at 2

%edac/mc/mc0/ce_count=9; %edac/mc/mc0/dimm3/dimm_ce_count=9
corrected errors | host n1 | memory controller mc0 has new corrected errors: CPU0_DIMM_3 grew from 0 to 9

%edac/mc/mc0/ce_count=9
corrected errors | host n1 | memory controller mc0 has new corrected errors: an unknown module grew

@2a:00.0/ras/gfx_err_count=ue: 0\nce: 5
corrected errors | gpu n1:2 |

%node/node1/meminfo=Node 1 MemTotal: 738197504 kB
memory | host n1 | NUMA node 1 has memory: 704 GiB, against 768

-%node/node1
NUMA nodes | host n1 |

-%cpu/cpu4; -%cpu/cpu5; -%cpu/cpu6; -%cpu/cpu7
sockets | host n1 | the processor has sockets: 1, against 2
threads | host n1 |

%cpu/cpu5/online=0
threads | host n1 | the processor has threads: 7, against 8

-@2a:00.0
GPUs | host n1 | GPU 0000:2a:00.0 is missing

-block/nvme0n1
disks | host n1 | disk nvme0n1 is missing

%cpu/cpu5/cpufreq/scaling_governor=powersave
governor | host n1 | the processor has governor: performance and powersave, against performance

%cpu/cpu5/thermal_throttle/core_throttle_count=30
thermal throttling | host n1 | the processor has new thermal throttling: CPU 5 grew from 0 to 30

%clocksource/clocksource0/current_clocksource=hpet
clock source | host n1 |

../proc/cmdline=root=UUID=1 ip=10.0.0.1 quiet
command line | host n1 | the kernel has command line: nothing, against iommu=pt

class/dmi/id/bios_version=1.9
BIOS | host n1 | the node has BIOS: 1.9, against 2.1

%cpu/cpu0/microcode/version=0x2b000461
microcode | host n1 |

@1c:00.0/driver/module/version=23.10
driver | adapter n1:mlx5_1 |

class/infiniband/mlx5_1/fw_ver=28.39.1002
firmware | adapter n1:mlx5_1 | mlx5_1 (0000:1c:00.0) has firmware: 28.39.1002, against 28.41.1000

@2a:00.0/ras/gpu_vram_bad_pages=0x00000001 : 0x00001000 : R\n0x00000002 : 0x00001000 : P
pending repair | gpu n1:2 |

@2a:00.0/ras/gpu_vram_bad_pages=0x00000001 : 0x00001000 : F
failed repair | gpu n1:2 |

@2a:00.0/hwmon/hwmon3/power1_cap=500000000
power limit | gpu n1:2 | GPU 0000:2a:00.0 (serial 692002) has power limit: 500 W, against 750

@2a:00.0/xgmi_error=1
XGMI errors | gpu n1:2 |

@2a:00.0/mem_info_vram_used=9000000000
GPU memory in use | gpu n1:2 |

../proc/mounts=/dev/a / ext4 ro 0 0
missing file system | host n1 | file system /usr is missing

../proc/mounts=/dev/a / ext4 ro 0 0\nnas:/u /usr nfs ro 0 0\nnas:/s /no/such nfs rw 0 0
file system | host n1 | file system /no/such cannot be used

../proc/loadavg=7.90 5.00 2.00 9/500 999
load | host n1 | the node's load keeps 8 CPUs busy
";

const IN_NVML: &str = "
nvml lost:2=1
GPU lost | gpu n1:2 | GPU 0000:2a:00.0 (serial 165002) cannot be used: NVML says GPU_IS_LOST

nvml unloaded:0=1
GPU lost | host n1 | the GPU driver cannot be used

nvml stuck:1=1
stuck | host n1 | the GPU driver is stuck: it gave no answer in 4 s

nvml pending:2=1
pending repair | gpu n1:2 |

nvml old:2=1,pending:2=1
pending repair | gpu n1:2 |

nvml failed:2=1
failed repair | gpu n1:2 |

nvml uncorrected:2=3
uncorrected errors | gpu n1:2 |

nvml ecc:2=0
ECC mode | gpu n1:2 |

nvml events:0=0x8,events:1=0x20,events:2=0x44,events:3=0x80
clock events | gpu n1:0 |
clock events | gpu n1:1 |
clock events | gpu n1:2 | GPU 0000:2a:00.0 (serial 165002) is slowed by heat (0x40)
clock events | gpu n1:3 |

nvml watts:2=500
power limit | gpu n1:2 |

nvml replays:2=9
PCIe replays | gpu n1:2 |

nvml nvlinks:2=11
active NVLinks | gpu n1:2 | GPU 0000:2a:00.0 (serial 165002) has active NVLinks: 11, against 12

nvml nvlink_replays:2=4
NVLink errors | gpu n1:2 | GPU 0000:2a:00.0 (serial 165002) has new NVLink errors: replays on link 3

nvml vbios:2=1
firmware | gpu n1:2 |

nvml used_mib:2=30000
GPU memory in use | gpu n1:2 |

../kernel.log=[9.1] NVRM: Xid (PCI:0000:2a:00): 79, pid=1, GPU has fallen off the bus.
Xid | gpu n1:2 | GPU 0000:2a:00.0 (serial 165002) has logged Xid 79

../kernel.log=NVRM: Xid (PCI:0000:2a:00 GPU-I:05): 94, pid=7, Contained
Xid | gpu n1:2 |

../kernel.log=NVRM: Xid (0000:9a:00): 79, GPU has fallen off the bus.
Xid | host n1 | the kernel's log has logged Xid 79 at 0000:9a:00

@2a:00.0/current_link_width=8
PCIe link | gpu n1:2 | GPU 0000:2a:00.0 (serial 165002) is at x8 of x16

@2a:00.0/current_link_width=8; @2a:00.0/current_link_speed=2.5 GT/s; @1a:00.0/current_link_speed=2.5 GT/s
PCIe link | gpu n1:2 | GPU 0000:2a:00.0 (serial 165002) is at x8 of x16
";

/// A case's changes, and its findings.
fn cases(table: &str) -> Vec<(String, Vec<&str>)> {
    let mut cases = Vec::new();
    for text in table.trim().split("\n\n") {
        let (wanted, changes): (Vec<&str>, Vec<&str>) =
            text.lines().partition(|line| line.contains(" | "));
        cases.push((changes.join("\n"), wanted));
    }
    cases
}

fn plant(vendor: Vendor, table: &str) {
    for (changes, wanted) in cases(table) {
        let Some(mut bench) = Bench::new(vendor) else {
            return;
        };
        bench.remember();
        bench.change(&changes);
        let flags = if changes.contains("stuck") {
            "--timeout 1"
        } else {
            "--idle"
        };
        let found = findings(&bench.check(flags));
        assert_eq!(found.len(), wanted.len(), "{changes}: {found:#?}");
        for (found, wanted) in found.iter().zip(wanted) {
            assert!(found.starts_with(wanted), "{changes}: {found}");
        }
    }
}

#[test]
fn faults_in_files() {
    plant(Vendor::Amd, IN_FILES);
}

#[test]
fn faults_in_nvml_and_the_kernels_log() {
    plant(Vendor::Nvidia, IN_NVML);
}

#[test]
fn every_check_has_its_fault_planted() {
    // These are planted in `fleet` and `command`.
    let mut planted = BTreeSet::from(["kernel", "cores", "clock", "other users"]);
    for (_, wanted) in cases(IN_FILES).into_iter().chain(cases(IN_NVML)) {
        planted.extend(wanted.iter().filter_map(|line| line.split(" | ").next()));
    }
    let listed = Bench::amd().shakedown("check --list");
    let names = listed.stdout.lines().filter(|line| !line.starts_with(' '));
    assert_eq!(planted, names.collect());
}

#[test]
fn a_slow_gpu_link_is_a_fault_only_under_load() {
    let Some(mut bench) = Bench::new(Vendor::Nvidia) else {
        return;
    };
    bench.remember();
    bench.change("@2a:00.0/current_link_speed=2.5 GT/s PCIe");
    let idle = bench.check("");
    assert_eq!(idle["healthy"], true);
    let unchecked = idle["not_checked"].to_string();
    assert!(unchecked.contains("the GPU is idle"), "{unchecked}");
    let found = findings(&bench.check("--load-gpus"));
    assert_eq!(found.len(), 1, "{found:?}");
    assert!(found[0].ends_with("(serial 165002) is at 2.5 of 32 GT/s"));
}
