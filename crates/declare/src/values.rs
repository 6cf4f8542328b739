//! Parsers for the values of flags.

/// MPI counts are 32-bit and signed.
const MAX_MESSAGE_BYTES: usize = i32::MAX as usize;

/// Message sizes in bytes, each once.
#[derive(Clone, Debug, PartialEq)]
pub struct Sizes(pub Vec<usize>);

/// Parses a flag that counts ranks, messages or threads.
pub fn count(text: &str) -> Result<usize, &'static str> {
    match text.parse() {
        Ok(count) if (1..=1_000_000).contains(&count) => Ok(count),
        _ => Err("expected a whole number, from 1 to 1000000"),
    }
}

pub fn seconds(text: &str) -> Result<f64, &'static str> {
    match text.parse() {
        Ok(seconds) if (1e-3..=1e6).contains(&seconds) => Ok(seconds),
        _ => Err("expected seconds, from 0.001 to 1000000"),
    }
}

/// Parses a list of sizes and of ranges, which double from their first size to their last.
pub fn sizes(list: &str) -> Result<Sizes, String> {
    let mut sizes = Vec::new();
    for item in list.split(',') {
        let (first, last) = item.split_once(':').unwrap_or((item, item));
        let mut bytes = size(first)?;
        let last = size(last)?;
        if bytes > last {
            return Err(format!("the range {item} runs backwards"));
        }
        loop {
            if !sizes.contains(&bytes) {
                sizes.push(bytes);
            }
            if bytes == last {
                break;
            }
            bytes = (2 * bytes).clamp(1, last);
        }
    }
    Ok(Sizes(sizes))
}

fn size(text: &str) -> Result<usize, String> {
    let text = text.trim();
    match base::text::bytes(text) {
        Some(bytes) if bytes <= MAX_MESSAGE_BYTES as u128 => Ok(bytes as usize),
        Some(_) => Err(format!(
            "{text} is beyond the largest message that MPI can count, {MAX_MESSAGE_BYTES} bytes"
        )),
        None => Err(format!(
            "expected sizes such as 4K or 1:4M, and {text:?} is not a size"
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    #[test]
    fn sizes_are_powers_of_1024_and_ranges_double() {
        for (list, expected) in [
            ("0,4K, 1m,1GiB", &[0, 4096, 1 << 20, 1 << 30][..]),
            ("0:8", &[0, 1, 2, 4, 8]),
            ("3:20,6,2147483647", &[3, 6, 12, 20, 2_147_483_647]),
        ] {
            assert_eq!(sizes(list).unwrap().0, expected);
        }
        for bad in [
            "-1",
            "",
            "1,",
            "K",
            "1.5K",
            "4KB",
            "8:1",
            "1:2:3",
            "2G",
            "99999999999999999999",
            "17179869184G",
        ] {
            assert!(sizes(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn any_accepted_list_holds_countable_distinct_sizes() {
        let mut rng = StdRng::seed_from_u64(1);
        let alphabet: Vec<char> = "0129:,KG-é".chars().collect();
        for _ in 0..50_000 {
            let list: String = (0..rng.random_range(0..12))
                .map(|_| alphabet[rng.random_range(0..10)])
                .collect();
            if let Ok(Sizes(all)) = sizes(&list) {
                assert!(
                    (0..all.len())
                        .all(|i| all[i] <= MAX_MESSAGE_BYTES && !all[..i].contains(&all[i])),
                    "{list}"
                );
            }
        }
    }
}
