//! The units that a contract may use.

const KIB: f64 = 1024.0;

/// Each kind's units, and their sizes.
const KINDS: [&[(&str, f64)]; 6] = [
    &[
        ("B/s", 1.0),
        ("kB/s", 1e3),
        ("MB/s", 1e6),
        ("GB/s", 1e9),
        ("TB/s", 1e12),
        ("KiB/s", KIB),
        ("MiB/s", KIB * KIB),
        ("GiB/s", KIB * KIB * KIB),
        ("TiB/s", KIB * KIB * KIB * KIB),
        ("Mbit/s", 1e6 / 8.0),
        ("Gbit/s", 1e9 / 8.0),
        ("Tbit/s", 1e12 / 8.0),
        ("Mb/s", 1e6 / 8.0),
        ("Gb/s", 1e9 / 8.0),
        ("Tb/s", 1e12 / 8.0),
    ],
    &[
        ("ns", 1.0),
        ("us", 1e3),
        ("µs", 1e3),
        ("μs", 1e3),
        ("ms", 1e6),
        ("s", 1e9),
        ("min", 6e10),
        ("h", 3.6e12),
    ],
    &[
        ("GFLOPS", 1.0),
        ("Gflop/s", 1.0),
        ("GF/s", 1.0),
        ("TFLOPS", 1e3),
        ("Tflop/s", 1e3),
        ("TF/s", 1e3),
        ("PFLOPS", 1e6),
        ("Pflop/s", 1e6),
        ("PF/s", 1e6),
        ("EFLOPS", 1e9),
        ("Eflop/s", 1e9),
    ],
    &[("GIOPS", 1.0), ("TIOPS", 1e3)],
    &[
        ("op/s", 1.0),
        ("IOPS", 1.0),
        ("kIOPS", 1e3),
        ("kop/s", 1e3),
        ("Mop/s", 1e6),
    ],
    &[("msg/s", 1.0), ("Mmsg/s", 1e6)],
];

#[derive(Clone, Copy, PartialEq)]
struct Unit {
    kind: usize,
    size: f64,
    is_per_rank: bool,
}

/// Letter case counts only where it tells bits from bytes.
fn parse(text: &str) -> Option<Unit> {
    let name = text.strip_suffix("/rank").unwrap_or(text);
    let mut alike = Vec::new();
    for (kind, units) in KINDS.iter().enumerate() {
        for &(known, size) in *units {
            let unit = Unit {
                kind,
                size,
                is_per_rank: name != text,
            };
            if known == name {
                return Some(unit);
            }
            if known.eq_ignore_ascii_case(name) {
                alike.push(unit);
            }
        }
    }
    match alike[..] {
        [unit] => Some(unit),
        _ => None,
    }
}

/// What a value in one unit is multiplied by to be in another of its kind.
pub fn factor(from: &str, to: &str) -> Option<f64> {
    match (parse(from), parse(to)) {
        _ if from == to => Some(1.0),
        (Some(from), Some(to)) if from.kind == to.kind && from.is_per_rank == to.is_per_rank => {
            Some(from.size / to.size)
        }
        (None, None) if from.eq_ignore_ascii_case(to) => Some(1.0),
        _ => None,
    }
}

/// Refuses a unit that suits none of some figures. Without figures it refuses none, since a site's
/// own program may have any unit.
pub fn check(unit: &str, of_figures: &[&str]) -> Result<(), String> {
    if of_figures.is_empty() || of_figures.iter().any(|from| factor(from, unit).is_some()) {
        return Ok(());
    }
    let quoted = base::quoted(unit);
    if parse(unit).is_some() {
        return Err(format!(
            "{quoted} is of another kind than {}, the figure's unit",
            of_figures[0]
        ));
    }
    let mut known: Vec<&str> = KINDS
        .iter()
        .flat_map(|units| *units)
        .map(|unit| unit.0)
        .collect();
    known.extend(of_figures);
    match base::yaml::position("unit", unit, &known) {
        Ok(_) => Err(format!(
            "{quoted} may mean bits or bytes; write it as Gbit/s or GB/s"
        )),
        Err(cause) => Err(cause),
    }
}

#[cfg(test)]
#[test]
fn units_convert_within_their_kind() {
    for (from, to, expected) in [
        ("GB/s", "Gbit/s", Some(8.0)),
        ("GB/s", "Gb/s", Some(8.0)),
        ("GB/s", "gbit/S", Some(8.0)),
        ("GB/s", "gb/s", None),
        ("MiB/s", "MB/s", Some(1.048_576)),
        ("MiB/s/rank", "MB/s", None),
        ("MiB/s/rank", "KiB/s/rank", Some(1024.0)),
        ("us", "ns", Some(1000.0)),
        ("TF/s", "gflops", Some(1000.0)),
        ("GIOPS", "IOPS", None),
        ("ns/day", "ns/day", Some(1.0)),
        ("us", "GB/s", None),
    ] {
        assert_eq!(factor(from, to), expected, "{from} {to}");
    }
}
