//! Reads an HPL.dat. Its first twelve lines give the problems; the rest choose among netlib's
//! variants of the algorithm, and are not used.

use crate::declaration::{MOST_N, MOST_NB};
use crate::problem::Problem;
use base::{Error, Result};
use itertools::Itertools;

/// netlib's limit on the length of each list.
const MOST_VALUES: usize = 20;

/// The lines that are not blank, with their numbers.
struct Lines<'a> {
    rest: std::vec::IntoIter<(usize, &'a str)>,
    number: usize,
}

impl Lines<'_> {
    /// The first words of the next line, each of which is a number in this range.
    fn numbers(
        &mut self,
        what: &str,
        count: usize,
        least: usize,
        most: usize,
    ) -> Result<Vec<usize>> {
        let Some((number, line)) = self.rest.next() else {
            return Err(Error::new(format!("the file ends before {what}")).at(self.number));
        };
        self.number = number;
        let mut words = line.split_whitespace();
        let mut values = Vec::new();
        for _ in 0..count {
            let word = words.next().unwrap_or_default();
            match word.parse() {
                Ok(value) if (least..=most).contains(&value) => values.push(value),
                _ => {
                    let found = base::quoted(word);
                    return Err(self.error(format!(
                        "expected {count} for {what}, from {least} to {most}, and found {found}"
                    )));
                }
            }
        }
        Ok(values)
    }

    fn count(&mut self, what: &str) -> Result<usize> {
        Ok(self.numbers(&format!("the number of {what}"), 1, 1, MOST_VALUES)?[0])
    }

    fn error(&self, cause: String) -> Error {
        Error::new(cause).at(self.number)
    }
}

/// Every problem of the file, in netlib's order.
pub fn problems(text: &str, ranks: usize) -> Result<Vec<Problem>> {
    // The two lines of comment and the output's name may be anything, even blank.
    let starts_with_number = |line: &str| {
        let word = line.split_whitespace().next().unwrap_or_default();
        word.parse::<i64>().is_ok()
    };
    let numbered = (1..).zip(text.lines());
    let rest = numbered.skip_while(|&(number, line)| number < 4 || !starts_with_number(line));
    let rest = rest.filter(|(_, line)| !line.trim().is_empty());
    let mut lines = Lines {
        rest: rest.collect_vec().into_iter(),
        number: text.lines().count().max(1),
    };
    lines.numbers("the output's device", 1, 0, usize::MAX)?;
    let count = lines.count("sizes")?;
    let sizes = lines.numbers("the Ns", count, 1, MOST_N as usize)?;
    let count = lines.count("NBs")?;
    let blocks = lines.numbers("the NBs", count, 1, MOST_NB as usize)?;
    let is_column_major = lines.numbers("PMAP", 1, 0, 1)?[0] == 1;
    let count = lines.count("grids")?;
    let ps = lines.numbers("the Ps", count, 1, 1 << 30)?;
    let qs = lines.numbers("the Qs", count, 1, 1 << 30)?;

    let mut problems = Vec::new();
    for (p, q) in ps.into_iter().zip(qs) {
        if p * q != ranks {
            return Err(lines.error(mismatch([p, q], ranks)));
        }
        for (&n, &nb) in sizes.iter().cartesian_product(&blocks) {
            problems.push(Problem {
                n,
                nb,
                p,
                q,
                is_column_major,
            });
        }
    }
    Ok(problems)
}

pub fn mismatch([p, q]: [usize; 2], ranks: usize) -> String {
    format!(
        "a grid of {p}x{q} takes {} ranks, and the job has {ranks}",
        p * q
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    const FILE: &str = "2026 acceptance\n\nHPL.out name\n6 device\n2 sizes\n100 200 300 Ns\n1\n\
                        32 NBs\n1 PMAP\n2 grids\n1 2 Ps\n4 2 Qs\n16.0 threshold\n";

    #[test]
    fn a_file_gives_each_combination_however_it_was_saved() {
        let all = problems(FILE, 4).unwrap();
        let sides = all.iter().map(|one| [one.n, one.nb, one.p, one.q]);
        let expected = [
            [100, 32, 1, 4],
            [200, 32, 1, 4],
            [100, 32, 2, 2],
            [200, 32, 2, 2],
        ];
        assert_eq!(sides.collect_vec(), expected);
        assert!(all[0].is_column_major);
        assert_eq!(problems(&FILE.replace('\n', "\r\n\r\n"), 4).unwrap(), all);
    }

    #[test]
    fn a_damaged_file_gives_problems_that_fit_or_a_refusal() {
        let mut rng = StdRng::seed_from_u64(1);
        for _ in 0..5000 {
            let mut text = FILE.as_bytes().to_vec();
            let at = rng.random_range(0..text.len());
            text[at] = b"09-\n x."[rng.random_range(0..7)];
            for one in problems(str::from_utf8(&text).unwrap(), 4).unwrap_or_default() {
                assert!(one.p * one.q == 4 && one.n > 0 && one.nb > 0);
            }
        }
    }
}
