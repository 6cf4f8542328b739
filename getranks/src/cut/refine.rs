//! Improving a cut by moving one vertex at a time (Fiduccia and Mattheyses).

use super::graph::Graph;
use std::collections::BinaryHeap;

/// A pass ends after this many moves with no new best.
const PATIENCE: usize = 300;

/// What a cut is judged by. Scores compare field by field, and the lower is the better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Score {
    /// How far the difference between the sides' loads is beyond the tolerance.
    pub imbalance: i64,
    pub capacity: i64,
}

/// Balances `sides` as well as the graph's loads allow, where it can, and narrows the cut.
pub fn refine(graph: &Graph, sides: &mut [bool]) -> Score {
    // The graph's largest vertex, or an odd total, can force this difference between the sides.
    let tolerance = (graph.largest_load() - 1).max(graph.total_load() % 2);
    loop {
        let pass = Pass::new(graph, sides, tolerance);
        let before = pass.score();
        let after = pass.run();
        if after >= before {
            return after;
        }
    }
}

/// A vertex that may change sides. Moves compare field by field, and the greatest is made first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Move {
    /// How much narrower the move makes the cut.
    gain: i64,
    /// The number of moves made when this one was queued. Of equal gains the latest comes first,
    /// so that a run of moves follows one stretch of the boundary.
    queued_at: usize,
    vertex: usize,
}

/// One pass, in which each vertex moves at most once.
struct Pass<'a> {
    graph: &'a Graph,
    sides: &'a mut [bool],
    tolerance: i64,
    /// On the way to a better cut, the sides' loads may differ by this much.
    slack: i64,
    /// The load of side `true`, less that of side `false`.
    excess: i64,
    capacity: i64,
    /// Each vertex's present gain, or `None` once it has moved.
    gains: Vec<Option<i64>>,
    /// The moves away from each side. A vertex is queued again whenever its gain changes, which
    /// leaves its older entries stale.
    from_false: BinaryHeap<Move>,
    from_true: BinaryHeap<Move>,
    /// The vertices that have moved, in order.
    moved: Vec<usize>,
}

impl<'a> Pass<'a> {
    fn new(graph: &'a Graph, sides: &'a mut [bool], tolerance: i64) -> Self {
        let mut excess = 0;
        let mut all_crossing = 0;
        let mut gains = Vec::with_capacity(sides.len());
        let mut from_false = Vec::new();
        let mut from_true = Vec::new();
        for (vertex, &side) in sides.iter().enumerate() {
            let load = graph.loads[vertex];
            excess += if side { load } else { -load };
            let crossing = graph.crossing(vertex, sides);
            all_crossing += crossing;
            let gain = 2 * crossing - graph.weight_at(vertex);
            gains.push(Some(gain));
            // Moving any other vertex would help neither the cut nor the balance.
            if crossing > 0 || load > 0 {
                let queue = if side {
                    &mut from_true
                } else {
                    &mut from_false
                };
                queue.push(Move {
                    gain,
                    queued_at: 0,
                    vertex,
                });
            }
        }
        Self {
            graph,
            sides,
            tolerance,
            slack: tolerance + 4 * graph.largest_load(),
            excess,
            // Each edge of the cut was counted from both of its ends.
            capacity: all_crossing / 2,
            gains,
            from_false: from_false.into(),
            from_true: from_true.into(),
            moved: Vec::new(),
        }
    }

    fn score(&self) -> Score {
        Score {
            imbalance: (self.excess.abs() - self.tolerance).max(0),
            capacity: self.capacity,
        }
    }

    /// Makes moves for as long as they promise something, and goes back to the best state met.
    fn run(mut self) -> Score {
        let mut best = self.score();
        let mut moves_to_best = 0;
        while self.moved.len() < moves_to_best + PATIENCE {
            let Some(next) = self.next_move() else {
                break;
            };
            self.make(next);
            if self.score() < best {
                best = self.score();
                moves_to_best = self.moved.len();
            }
        }
        for &vertex in &self.moved[moves_to_best..] {
            self.sides[vertex] = !self.sides[vertex];
        }
        best
    }

    /// The better of the two sides' best moves, of those that the balance allows.
    fn next_move(&mut self) -> Option<Move> {
        let from_false = best_current(&mut self.from_false, &self.gains);
        let from_true = best_current(&mut self.from_true, &self.gains);
        let difference_after = |next: &Move| self.excess_after(next.vertex).abs();
        let allowed = self.slack.max(self.excess.abs());
        [from_false, from_true]
            .into_iter()
            .flatten()
            .filter(|next| difference_after(next) <= allowed)
            .max_by_key(|next| (next.gain, -difference_after(next)))
    }

    fn excess_after(&self, vertex: usize) -> i64 {
        if self.sides[vertex] {
            self.excess - 2 * self.graph.loads[vertex]
        } else {
            self.excess + 2 * self.graph.loads[vertex]
        }
    }

    fn make(&mut self, Move { gain, vertex, .. }: Move) {
        self.excess = self.excess_after(vertex);
        self.capacity -= gain;
        self.sides[vertex] = !self.sides[vertex];
        self.gains[vertex] = None;
        self.moved.push(vertex);
        for edge in &self.graph.edges[vertex] {
            let Some(gain) = &mut self.gains[edge.to] else {
                continue;
            };
            let side = self.sides[edge.to];
            if side == self.sides[vertex] {
                *gain -= 2 * edge.weight;
            } else {
                *gain += 2 * edge.weight;
            }
            let queue = if side {
                &mut self.from_true
            } else {
                &mut self.from_false
            };
            queue.push(Move {
                gain: *gain,
                queued_at: self.moved.len(),
                vertex: edge.to,
            });
        }
    }
}

/// The best move in a queue. Stale entries before it are dropped.
fn best_current(queue: &mut BinaryHeap<Move>, gains: &[Option<i64>]) -> Option<Move> {
    while let Some(&best) = queue.peek() {
        if gains[best.vertex] == Some(best.gain) {
            return Some(best);
        }
        queue.pop();
    }
    None
}
