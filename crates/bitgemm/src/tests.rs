//! Every kernel against the definition of the product.

use crate::isa::model::Model;
use crate::{Counts, Kernel, Multiplier, Panel};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use rayon::prelude::*;

fn random(rows: usize, fields: usize, density: f64, seed: u64) -> Panel {
    let mut panel = Panel::new(rows, fields);
    panel.fill(|row, words| {
        let mut rng = StdRng::seed_from_u64(seed << 32 | row as u64);
        for word in words {
            *word = (0..64).fold(0, |word, bit| {
                word | u64::from(rng.random_bool(density)) << bit
            });
        }
    });
    panel
}

fn product(multiplier: &mut Multiplier, left: &Panel, right: &Panel) -> Vec<u32> {
    let mut out = Counts::new(left.rows(), right.rows());
    out.fill(u32::MAX);
    multiplier.multiply(left, right, &mut out);
    (0..left.rows() * right.rows())
        .map(|index| out.get(index / right.rows(), index % right.rows()))
        .collect()
}

fn multipliers() -> impl Iterator<Item = Multiplier> {
    let models = [
        Multiplier(Box::new(crate::subset::Subset::new(Model))),
        Multiplier(Box::new(crate::popcount::Popcount(Model))),
    ];
    Kernel::ALL
        .into_iter()
        .filter_map(Multiplier::new)
        .chain(models.into_iter().filter(|_| cfg!(target_arch = "x86_64")))
}

#[test]
fn portable_matches_the_definition() {
    let (left, right) = (random(67, 131, 0.5, 1), random(70, 131, 0.5, 2));
    let bit =
        |panel: &Panel, row, field: usize| (panel.row(row)[field / 64] >> (field % 64) & 1) as u32;
    let expected: Vec<u32> = (0..67 * 70)
        .map(|i| {
            (0..131)
                .map(|f| bit(&left, i / 70, f) * bit(&right, i % 70, f))
                .sum()
        })
        .collect();
    assert_eq!(
        product(
            &mut Multiplier::new(Kernel::Portable).unwrap(),
            &left,
            &right
        ),
        expected
    );
}

#[test]
fn kernels_match_portable_on_random_shapes() {
    let mut rng = StdRng::seed_from_u64(7);
    let mut shapes = vec![
        (1, 1, 1),
        (3100, 65, 250),
        (5, 129, 15_360),
        (17, 64, 15_361),
        (3, 3, 50_000),
    ];
    shapes.extend((0..60).map(|_| {
        (
            rng.random_range(1..90),
            rng.random_range(1..300),
            rng.random_range(1..1500),
        )
    }));
    let mut oracle = Multiplier::new(Kernel::Portable).unwrap();
    for mut multiplier in multipliers() {
        for &(rows, columns, fields) in &shapes {
            let density = [0.02, 0.5, 0.97][rng.random_range(0..3)];
            let (left, right) = (
                random(rows, fields, density, 3),
                random(columns, fields, density, 4),
            );
            let same =
                product(&mut multiplier, &left, &right) == product(&mut oracle, &left, &right);
            assert!(same, "{rows} by {columns} by {fields} at density {density}");
        }
    }
}

#[test]
fn all_ones_overflow_no_stage() {
    for mut multiplier in multipliers() {
        for fields in [15, 16, 240, 241, 256, 65_535, 65_536, 140_001] {
            let ones = random(5, fields, 1.0, 0);
            assert_eq!(product(&mut multiplier, &ones, &ones), [fields as u32; 25]);
        }
    }
}

#[test]
fn runs_cover_each_entry_once() {
    let mut counts = Counts::new(3, 130);
    (0..390).for_each(|index| counts.set(index / 130, index % 130, index as u32));
    let mut seen: Vec<(usize, u32)> = counts
        .runs()
        .flat_map_iter(|(row, first, run)| (row * 130 + first..).zip(run.iter().copied()))
        .collect();
    seen.sort_unstable();
    assert_eq!(
        seen,
        (0..390)
            .map(|index| (index, index as u32))
            .collect::<Vec<_>>()
    );
}

#[cfg(target_arch = "aarch64")]
#[test]
fn neon_is_among_those_tested() {
    assert!(Kernel::Neon.is_supported());
}
