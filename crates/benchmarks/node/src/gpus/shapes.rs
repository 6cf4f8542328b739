//! SuperBench's ranges of matrix shapes, such as `256:1024,4096,4096`.

use anyhow::{Result, ensure};
use gpu::Shape;
use itertools::iproduct;

const MOST_SHAPES: usize = 10_000;

/// The numbers of `first[:last[:factor]]`, where the factor is 2 by default and may be `+step`.
/// The list is cut off once it has more than [`MOST_SHAPES`].
pub fn range(text: &str) -> Vec<usize> {
    let mut parts = text.split(':');
    let first = number(parts.next()).unwrap_or(0);
    let last = number(parts.next()).unwrap_or(first);
    let step = number(parts.next()).unwrap_or(2);
    let adds = text.contains('+');

    let mut values = vec![first];
    let mut value = first;
    while values.len() <= MOST_SHAPES {
        let next = if adds { value + step } else { value * step };
        if next <= value || next > last {
            break;
        }
        values.push(next);
        value = next;
    }
    values
}

fn number(part: Option<&str>) -> Option<usize> {
    part?.trim_start_matches(['+', 'x', 'X']).parse().ok()
}

/// Every shape of some texts of the form `m,n,k`, in which each size may be a range.
pub fn expand(texts: &[String]) -> Result<Vec<Shape>> {
    let mut shapes = Vec::new();
    for text in texts {
        let ranges: Vec<Vec<usize>> = text.split([',', ' ']).map(range).collect();
        let count: usize = ranges.iter().map(Vec::len).product();
        ensure!(
            shapes.len() + count <= MOST_SHAPES,
            "there are more than {MOST_SHAPES} shapes"
        );
        for (&m, &n, &k) in iproduct!(&ranges[0], &ranges[1], &ranges[2]) {
            shapes.push(Shape { m, n, k });
        }
    }
    Ok(shapes)
}

#[cfg(test)]
#[test]
fn ranges_are_superbenchs() {
    assert_eq!(range("0"), [0]);
    assert_eq!(range("0:8"), [0]);
    assert_eq!(range("2:9"), [2, 4, 8]);
    assert_eq!(range("2:9:x3"), [2, 6]);
    assert_eq!(range("2:9:+3"), [2, 5, 8]);
    assert_eq!(range("9:2:1"), [9]);
}
