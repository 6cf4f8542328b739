//! The exact narrowest equal cut of a forest, by dynamic programming over subtrees.

use super::graph::Graph;

/// Costs are `f32` because every x86-64 and Arm core can vectorise its minimum. It is exact below this.
const EXACT_BELOW: f32 = (1 << 24) as f32;
/// The tables' size and the square of the host count bound memory and time. Past these, the search takes over.
const MAX_TABLE_ENTRIES: usize = 50_000_000;
const MAX_HOSTS: i64 = 250_000;

/// Some subtrees of one parent. `costs[k]` is the least cut that puts `k` of their hosts opposite that parent.
struct Part {
    costs: Vec<f32>,
    kind: Kind,
}

enum Kind {
    /// A vertex, the weight of its edge to the parent, and the part that holds its own children.
    Subtree {
        vertex: usize,
        weight: f32,
        children: Option<usize>,
    },
    Union([usize; 2]),
}

/// Every vertex's side; `None` when the graph has a cycle or is beyond the limits.
pub fn bisect(graph: &Graph) -> Option<Vec<bool>> {
    let hosts: i64 = graph.loads.iter().sum();
    let order = rooted(graph).filter(|_| hosts <= MAX_HOSTS)?;
    let mut parts = Parts {
        all: Vec::new(),
        entries: 0,
        most: (hosts as usize).div_ceil(2),
    };
    let (mut children, mut roots) = (vec![Vec::new(); graph.vertices()], Vec::new());
    for &(vertex, parent, weight) in order.iter().rev() {
        let inner = parts.unite(std::mem::take(&mut children[vertex]));
        let part = parts.subtree(vertex, graph.loads[vertex] as usize, weight as f32, inner);
        parent
            .map_or(&mut roots, |parent| &mut children[parent])
            .push(part);
        if parts.entries > MAX_TABLE_ENTRIES {
            return None;
        }
    }
    let (whole, half) = (parts.unite(roots)?, hosts as usize / 2);
    (parts.all[whole].costs[half] < EXACT_BELOW).then(|| {
        let mut sides = parts.sides(whole, half, graph.vertices());
        graph.settle_dead_ends(&mut sides);
        sides
    })
}

/// Each vertex with its parent and that edge's weight, parents first. A tree's root has an edge of no weight.
fn rooted(graph: &Graph) -> Option<Vec<(usize, Option<usize>, i64)>> {
    let (mut seen, mut order) = (
        vec![false; graph.vertices()],
        Vec::with_capacity(graph.vertices()),
    );
    for root in (0..graph.vertices()).rev() {
        if std::mem::replace(&mut seen[root], true) {
            continue;
        }
        let mut head = order.len();
        order.push((root, None, 0));
        while let Some(&(vertex, parent, _)) = order.get(head) {
            head += 1;
            for edge in graph.edges[vertex]
                .iter()
                .rev()
                .filter(|edge| Some(edge.to) != parent)
            {
                if std::mem::replace(&mut seen[edge.to], true) {
                    return None;
                }
                order.push((edge.to, Some(vertex), edge.weight));
            }
        }
    }
    Some(order)
}

struct Parts {
    all: Vec<Part>,
    entries: usize,
    /// The most hosts on one side.
    most: usize,
}

impl Parts {
    fn add(&mut self, costs: Vec<f32>, kind: Kind) -> usize {
        self.entries += costs.len();
        self.all.push(Part { costs, kind });
        self.all.len() - 1
    }

    /// The cost of putting `count` of a vertex's descendants opposite it.
    fn below(&self, children: Option<usize>, count: usize) -> f32 {
        children
            .map_or(&[0.0][..], |part| &self.all[part].costs)
            .get(count)
            .copied()
            .unwrap_or(f32::INFINITY)
    }

    fn subtree(
        &mut self,
        vertex: usize,
        load: usize,
        weight: f32,
        children: Option<usize>,
    ) -> usize {
        let hosts = load + children.map_or(0, |part| self.all[part].costs.len() - 1);
        let costs = (0..=hosts).map(|k| {
            self.below(children, k)
                .min(weight + self.below(children, hosts - k))
        });
        self.add(
            costs.collect(),
            Kind::Subtree {
                vertex,
                weight,
                children,
            },
        )
    }

    /// Unites siblings in pairs, round by round, which keeps the tables to n log n entries.
    fn unite(&mut self, mut siblings: Vec<usize>) -> Option<usize> {
        while siblings.len() > 1 {
            let united = siblings.chunks(2).map(|pair| match *pair {
                [a, b] => self.add(
                    convolve(&self.all[a].costs, &self.all[b].costs, self.most),
                    Kind::Union([a, b]),
                ),
                _ => pair[0],
            });
            siblings = united.collect();
        }
        siblings.pop()
    }

    /// Retraces the choices. Ties go to cutting high in the tree and to keeping neighbours together.
    fn sides(&self, whole: usize, count: usize, vertices: usize) -> Vec<bool> {
        let (mut sides, mut stack) = (vec![false; vertices], vec![(whole, count, false)]);
        while let Some((part, count, parent_side)) = stack.pop() {
            let Part { costs, kind } = &self.all[part];
            match *kind {
                Kind::Subtree {
                    vertex,
                    weight,
                    children,
                } => {
                    let rest = costs.len() - 1 - count;
                    let flips = weight + self.below(children, rest) == costs[count];
                    sides[vertex] = parent_side != flips;
                    stack.extend(
                        children
                            .map(|part| (part, if flips { rest } else { count }, sides[vertex])),
                    );
                }
                Kind::Union([a, b]) => {
                    let fits = |&first: &usize| {
                        self.below(Some(a), first) + self.below(Some(b), count - first)
                    };
                    let first = (0..=count)
                        .find(|first| fits(first) == costs[count])
                        .expect("the cost has a source");
                    stack.extend([(a, first, parent_side), (b, count - first, parent_side)]);
                }
            }
        }
        sides
    }
}

/// `out[k]` is the least `a[i] + b[k - i]`, wherever that leaves neither side with more than `most` hosts.
fn convolve(a: &[f32], b: &[f32], most: usize) -> Vec<f32> {
    // A block of the longer table, and the part of the result that it touches, stay in L1.
    const BLOCK: usize = 2048;
    let (short, long) = if a.len() < b.len() { (a, b) } else { (b, a) };
    let mut out = vec![f32::INFINITY; a.len() + b.len() - 1];
    let (fewest, end) = (
        (out.len() - 1).saturating_sub(most),
        out.len().min(most + 1),
    );
    for (start, block) in (0..).step_by(BLOCK).zip(long.chunks(BLOCK)) {
        for (offset, first) in (start..end).zip(short) {
            let block = block
                .get(fewest.saturating_sub(offset)..)
                .unwrap_or_default();
            for (least, second) in out[offset.max(fewest)..end].iter_mut().zip(block) {
                let cost = first + second;
                *least = if *least < cost { *least } else { cost };
            }
        }
    }
    out
}
