//! Every kernel against the definition of the product.

use crate::isa::model::Model;
use crate::popcount::Popcount;
use crate::subset::Subset;
use crate::{Caches, Counts, Kernel, Multiplier, Panel};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use rayon::prelude::*;

fn random(rows: usize, fields: usize, density: f64, seed: u64) -> Panel {
    let mut panel = Panel::new(rows, fields);
    panel.fill(|row, words| {
        let mut rng = StdRng::seed_from_u64(seed << 32 | row as u64);
        for word in words {
            for bit in 0..64 {
                if rng.random_bool(density) {
                    *word |= 1 << bit;
                }
            }
        }
    });
    panel
}

/// The entries of the product, row by row.
fn product(multiplier: &mut Multiplier, left: &Panel, right: &Panel) -> Vec<u32> {
    let mut out = Counts::new(left.rows(), right.rows());
    // An entry that the kernel leaves unwritten then shows.
    out.fill(u32::MAX);
    multiplier.multiply(left, right, &mut out);
    (0..left.rows() * right.rows())
        .map(|index| out.get(index / right.rows(), index % right.rows()))
        .collect()
}

/// The kernels that this CPU runs, and on x86-64 the models of those that it may lack. Each has both
/// shapes of sweep.
fn multipliers() -> Vec<Multiplier> {
    let mut all = Vec::new();
    for first_level_bytes in [16 << 10, 64 << 10] {
        let caches = Caches {
            first_level_bytes,
            ..Caches::SMALL
        };
        for kernel in Kernel::ALL {
            all.extend(Multiplier::for_caches(kernel, caches));
        }
        if cfg!(target_arch = "x86_64") {
            all.push(Multiplier {
                product: Box::new(Subset::new(Model, caches)),
            });
        }
    }
    if cfg!(target_arch = "x86_64") {
        all.push(Multiplier {
            product: Box::new(Popcount::new(Model)),
        });
    }
    all
}

fn element(panel: &Panel, row: usize, field: usize) -> u32 {
    let word = panel.row(row)[field / 64];
    ((word >> (field % 64)) & 1) as u32
}

#[test]
fn portable_matches_the_definition() {
    let left = random(67, 131, 0.5, 1);
    let right = random(70, 131, 0.5, 2);
    let mut expected: Vec<u32> = Vec::new();
    for row in 0..67 {
        for column in 0..70 {
            let term = |field| element(&left, row, field) * element(&right, column, field);
            expected.push((0..131).map(term).sum());
        }
    }
    let mut portable = Multiplier::new(Kernel::Portable).unwrap();
    assert_eq!(product(&mut portable, &left, &right), expected);
}

#[test]
fn kernels_match_portable_on_random_shapes() {
    let mut rng = StdRng::seed_from_u64(7);
    // Each shape is rows, columns and fields.
    let mut shapes = vec![
        (1, 1, 1),
        (3100, 65, 250),
        (5, 129, 15_360),
        (17, 64, 15_361),
        (3, 3, 50_000),
    ];
    for _ in 0..60 {
        let rows = rng.random_range(1..90);
        let columns = rng.random_range(1..300);
        let fields = rng.random_range(1..1500);
        shapes.push((rows, columns, fields));
    }
    let mut oracle = Multiplier::new(Kernel::Portable).unwrap();
    for mut multiplier in multipliers() {
        for &(rows, columns, fields) in &shapes {
            let density = [0.02, 0.5, 0.97][rng.random_range(0..3)];
            let left = random(rows, fields, density, 3);
            let right = random(columns, fields, density, 4);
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
    let mut expected = Vec::new();
    for index in 0..390 {
        counts.set(index / 130, index % 130, index as u32);
        expected.push((index, index as u32));
    }
    let mut seen: Vec<(usize, u32)> = counts
        .runs()
        .flat_map_iter(|(row, first, run)| (row * 130 + first..).zip(run.iter().copied()))
        .collect();
    seen.sort_unstable();
    assert_eq!(seen, expected);
}

#[cfg(target_arch = "aarch64")]
#[test]
fn neon_is_among_those_tested() {
    assert!(Kernel::Neon.is_supported());
}
