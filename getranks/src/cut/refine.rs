//! Improving a cut by moving one vertex at a time (Fiduccia and Mattheyses).

use super::graph::Graph;
use std::collections::BinaryHeap;

/// A pass ends after this many moves with no new best.
const PATIENCE: usize = 300;

/// What a cut is judged by: first how far its balance is beyond the tolerance, then its capacity.
pub type Score = (i64, i64);

/// Balances `sides` until their loads differ by at most `tolerance`, where it can, and narrows the cut.
pub fn refine(graph: &Graph, sides: &mut [bool], tolerance: i64) -> Score {
    loop {
        let (before, after) = pass(graph, sides, tolerance);
        if after >= before {
            return after;
        }
    }
}

/// Moves each vertex at most once, always the most gainful that balance allows, and keeps the best state met.
fn pass(graph: &Graph, sides: &mut [bool], tolerance: i64) -> (Score, Score) {
    let signed = |vertex: usize, side: bool| {
        if side {
            graph.loads[vertex]
        } else {
            -graph.loads[vertex]
        }
    };
    let mut excess: i64 = (0..sides.len())
        .map(|vertex| signed(vertex, sides[vertex]))
        .sum();
    let crossing: Vec<i64> = (0..sides.len())
        .map(|vertex| graph.crossing(vertex, sides))
        .collect();
    let mut capacity = crossing.iter().sum::<i64>() / 2;
    let total = |vertex: usize| {
        graph.edges[vertex]
            .iter()
            .map(|edge| edge.weight)
            .sum::<i64>()
    };
    let mut gains: Vec<Option<i64>> = (0..sides.len())
        .map(|v| Some(2 * crossing[v] - total(v)))
        .collect();

    // Of equal gains the latest comes first, so that a run of moves follows one stretch of the boundary.
    let mut heaps = [false, true].map(|side| -> BinaryHeap<(i64, usize, usize)> {
        let useful = |&vertex: &usize| {
            sides[vertex] == side && (crossing[vertex] > 0 || graph.loads[vertex] > 0)
        };
        (0..sides.len())
            .filter(useful)
            .filter_map(|vertex| Some((gains[vertex]?, 0, vertex)))
            .collect()
    });
    let slack = tolerance + 4 * graph.loads.iter().max().unwrap_or(&0);
    let score = |excess: i64, capacity| ((excess.abs() - tolerance).max(0), capacity);
    let before = score(excess, capacity);
    let (mut best, mut kept, mut moves) = (before, 0, Vec::new());

    while moves.len() < kept + PATIENCE {
        for heap in &mut heaps {
            while heap
                .peek()
                .is_some_and(|&(gain, _, vertex)| gains[vertex] != Some(gain))
            {
                heap.pop();
            }
        }
        let after = |vertex: usize| excess - 2 * signed(vertex, sides[vertex]);
        let allowed = |&&(_, _, vertex): &&(i64, usize, usize)| {
            after(vertex).abs() <= slack.max(excess.abs())
        };
        let choices = heaps.iter().filter_map(BinaryHeap::peek).filter(allowed);
        let Some(&(gain, _, vertex)) =
            choices.max_by_key(|&&(gain, _, vertex)| (gain, -after(vertex).abs()))
        else {
            break;
        };
        (excess, capacity) = (after(vertex), capacity - gain);
        (sides[vertex], gains[vertex]) = (!sides[vertex], None);
        moves.push(vertex);
        for edge in &graph.edges[vertex] {
            if let Some(gain) = &mut gains[edge.to] {
                *gain += if sides[edge.to] == sides[vertex] {
                    -2 * edge.weight
                } else {
                    2 * edge.weight
                };
                heaps[usize::from(sides[edge.to])].push((*gain, moves.len(), edge.to));
            }
        }
        if score(excess, capacity) < best {
            (best, kept) = (score(excess, capacity), moves.len());
        }
    }
    moves[kept..]
        .iter()
        .for_each(|&vertex| sides[vertex] = !sides[vertex]);
    (before, best)
}
