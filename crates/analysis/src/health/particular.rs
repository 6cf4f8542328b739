//! The rules by which a reading is wrong in itself.

use super::{Case, Outcome};
use itertools::Itertools;
use record::health::{Component, Key, Kind, Link};

/// A rule for one part.
pub type Judge = fn(&Case) -> Outcome;

const CLOCK_LIMIT_SECONDS: f64 = 5.0;
const FULL_PERCENT: f64 = 99.0;
const BUSY_CPUS: f64 = 2.0;
/// A driver takes some hundreds of MiB for itself.
const GPU_MEMORY_LIMIT_MIB: f64 = 1024.0;

/// The Xids that tell of a fault in the hardware.
const HARDWARE_XIDS: [u32; 10] = [48, 62, 64, 74, 79, 95, 119, 120, 140, 154];
/// After these, which tell of errors that were contained, the GPU can be used. Only new ones count.
const CONTAINED_XIDS: [u32; 3] = [63, 92, 94];

/// NVML's bits for the slowdowns that are faults.
const SLOWDOWNS: [(u64, &str); 4] = [
    (0x8, "its hardware (0x8)"),
    (0x20, "heat (0x20)"),
    (0x40, "heat (0x40)"),
    (0x80, "the power brake (0x80)"),
];

/// Judges a number. Where it is bad, `words` says what follows the part's name.
fn number(case: &Case, key: Key, is_bad: fn(f64) -> bool, words: fn(f64) -> String) -> Outcome {
    match case.now.numbers.get(&key) {
        None => Outcome::NotRead,
        Some(&value) if is_bad(value) => Outcome::Bad(words(value)),
        Some(_) => Outcome::Good,
    }
}

pub fn stuck(case: &Case) -> Outcome {
    match case.now.texts.get(&Key::Stuck) {
        Some(how) => Outcome::Bad(format!("is stuck: {how}")),
        None => Outcome::NotRead,
    }
}

pub fn lost_gpu(case: &Case) -> Outcome {
    match case.now.texts.get(&Key::Unusable) {
        Some(why) if case.now.kind != Kind::FileSystem => {
            Outcome::Bad(format!("cannot be used: {why}"))
        }
        _ => Outcome::NotRead,
    }
}

pub fn file_system(case: &Case) -> Outcome {
    match case.now.texts.get(&Key::Unusable) {
        Some(why) if case.now.kind == Kind::FileSystem => {
            Outcome::Bad(format!("cannot be used: {why}"))
        }
        _ => number(
            case,
            Key::UsedPercent,
            |used| used >= FULL_PERCENT,
            |used| format!("is {used}% full"),
        ),
    }
}

fn is_slow(link: &Link) -> bool {
    link.max_speed.is_some_and(|most| link.speed < most)
}

/// Whether another GPU of the node idles at this link's speed and keeps all its lanes.
fn sibling_keeps_lanes(case: &Case, number: usize) -> bool {
    let own = &case.now.links[number];
    let keeps_lanes = |other: &Component| {
        let link = other.links.get(number);
        other.kind == Kind::Gpu
            && other.model == case.now.model
            && link.is_some_and(|link| link.speed == own.speed && link.width >= own.max_width)
    };
    case.health.components.iter().any(keeps_lanes)
}

/// An idle GPU slows its link, and some then give up lanes too.
pub fn pcie_links(case: &Case) -> Outcome {
    let mut outcome = Outcome::NotRead;
    for (number, link) in case.now.links.iter().enumerate() {
        let is_resting = link.may_be_idle && (is_slow(link) || link.max_speed.is_none());
        let mut faults = Vec::new();
        if link.width < link.max_width && (!is_resting || sibling_keeps_lanes(case, number)) {
            faults.push(format!("x{} of x{}", link.width, link.max_width));
        }
        if let Some(most) = link.max_speed
            && link.speed < most
            && !is_resting
        {
            faults.push(format!("{} of {most} GT/s", link.speed));
        }

        let faults = faults.join(" and ");
        if !faults.is_empty() {
            return Outcome::Bad(match number {
                0 => format!("is at {faults}"),
                _ => format!("is behind bridge {}, which is at {faults}", link.address),
            });
        }
        if is_resting {
            outcome = Outcome::CannotTell("the GPU is idle, and may have slowed it");
        } else if number == 0 {
            outcome = Outcome::Good;
        }
    }
    outcome
}

pub fn unmanaged_port(case: &Case) -> Outcome {
    match case.now.texts.get(&Key::PortState).map(String::as_str) {
        None => Outcome::NotRead,
        Some(state @ ("INIT" | "ARMED")) => Outcome::Bad(format!(
            "is {state} and not ACTIVE: its link is up, and no subnet manager has taken it in"
        )),
        Some(_) => Outcome::Good,
    }
}

pub fn clock(case: &Case) -> Outcome {
    number(
        case,
        Key::ClockOffsetSeconds,
        |offset| offset.abs() > CLOCK_LIMIT_SECONDS,
        |offset| {
            let side = if offset > 0.0 { "ahead of" } else { "behind" };
            format!("is {:.0} s {side} the launching node's", offset.abs())
        },
    )
}

pub fn pending_repair(case: &Case) -> Outcome {
    number(
        case,
        Key::RepairsPending,
        |pending| pending > 0.0,
        |_| "has bad memory whose repair is pending".to_owned(),
    )
}

pub fn failed_repair(case: &Case) -> Outcome {
    number(
        case,
        Key::RepairsFailed,
        |failed| failed > 0.0,
        |_| "has bad memory whose repair has failed".to_owned(),
    )
}

pub fn clock_events(case: &Case) -> Outcome {
    let Some(&bits) = case.now.numbers.get(&Key::ClockEventReasons) else {
        return Outcome::NotRead;
    };
    let causes = SLOWDOWNS
        .iter()
        .filter(|(bit, _)| bits as u64 & bit != 0)
        .map(|(_, cause)| cause)
        .join(" and ");
    if causes.is_empty() {
        return Outcome::Good;
    }
    Outcome::Bad(format!("is slowed by {causes}"))
}

pub fn xids(case: &Case) -> Outcome {
    let Some(counts) = case.now.counters.get(&Key::Xids) else {
        return Outcome::NotRead;
    };
    let earlier = case.earlier.and_then(|part| part.counters.get(&Key::Xids));
    let mut grave = Vec::new();
    let mut others = Vec::new();
    for (name, count) in counts {
        let number = name.split(' ').next().and_then(|word| word.parse().ok());
        let number = number.unwrap_or(0);
        let is_new = earlier.is_some_and(|earlier| Some(count) > earlier.get(name));
        if HARDWARE_XIDS.contains(&number) || (is_new && CONTAINED_XIDS.contains(&number)) {
            grave.push(name);
        } else {
            others.push(name);
        }
    }
    if !grave.is_empty() {
        Outcome::Bad(format!("has logged Xid {}", grave.iter().join(", ")))
    } else if !others.is_empty() {
        let numbers = others.iter().join(", ");
        Outcome::Note(format!(
            "has logged Xid {numbers}, which is no sign of a lasting fault"
        ))
    } else {
        Outcome::Good
    }
}

pub fn load(case: &Case) -> Outcome {
    number(
        case,
        Key::BusyCpus,
        |busy| busy >= BUSY_CPUS,
        |busy| format!("keeps {busy:.0} CPUs busy"),
    )
}

pub fn other_users(case: &Case) -> Outcome {
    number(
        case,
        Key::OtherUsersProcesses,
        |processes| processes > 0.0,
        |processes| format!("includes other users' processes: {processes}"),
    )
}

pub fn gpu_memory(case: &Case) -> Outcome {
    number(
        case,
        Key::GpuMemoryUsedMib,
        |used| used > GPU_MEMORY_LIMIT_MIB,
        |used| format!("has {used} MiB of memory in use"),
    )
}
