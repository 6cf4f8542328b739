//! The exact narrowest equal cut of a forest, by dynamic programming over subtrees.

use super::graph::Graph;

/// Costs are `f32` because every x86-64 and Arm core can vectorise its minimum. It is exact below
/// this.
const EXACT_BELOW: f32 = (1 << 24) as f32;
/// The tables' size and the square of the host count bound memory and time. Past these, the search
/// takes over.
const MAX_TABLE_ENTRIES: usize = 50_000_000;
const MAX_HOSTS: i64 = 250_000;

/// The index of a part in [`Parts::all`].
type PartId = usize;

/// Some subtrees of one parent. `costs[k]` is the least cut that puts `k` of their hosts opposite
/// that parent.
struct Part {
    costs: Vec<f32>,
    kind: Kind,
}

enum Kind {
    Subtree(Subtree),
    /// Two parts that have the same parent.
    Union(PartId, PartId),
}

/// A vertex and all that is below it.
#[derive(Clone, Copy)]
struct Subtree {
    vertex: usize,
    /// The weight of the vertex's edge to its parent.
    weight: f32,
    /// The part that holds all its children, if it has any.
    children: Option<PartId>,
}

/// A vertex's place in the forest.
#[derive(Clone, Copy)]
struct Branch {
    vertex: usize,
    parent: Option<usize>,
    /// The weight of the edge to the parent, which is 0 for a root.
    weight: i64,
}

/// Every vertex's side; `None` when the graph has a cycle or is beyond the limits.
pub fn bisect(graph: &Graph) -> Option<Vec<bool>> {
    if graph.total_load() > MAX_HOSTS {
        return None;
    }
    let hosts = graph.total_load() as usize;
    let mut parts = Parts {
        all: Vec::new(),
        entries: 0,
        most_on_a_side: hosts.div_ceil(2),
    };
    let mut children_of = vec![Vec::new(); graph.vertices()];
    let mut roots = Vec::new();
    for &Branch {
        vertex,
        parent,
        weight,
    } in parents_first(graph)?.iter().rev()
    {
        let children = parts.unite(std::mem::take(&mut children_of[vertex]));
        let subtree = Subtree {
            vertex,
            weight: weight as f32,
            children,
        };
        let part = parts.add_subtree(subtree, graph.loads[vertex] as usize);
        match parent {
            Some(parent) => children_of[parent].push(part),
            None => roots.push(part),
        }
        if parts.entries > MAX_TABLE_ENTRIES {
            return None;
        }
    }
    let whole = parts.unite(roots)?;
    if parts.all[whole].costs[hosts / 2] >= EXACT_BELOW {
        return None;
    }
    let mut sides = parts.retrace(whole, hosts / 2, graph.vertices());
    graph.settle_dead_ends(&mut sides);
    Some(sides)
}

/// Every vertex, after its parent; `None` when the graph has a cycle.
fn parents_first(graph: &Graph) -> Option<Vec<Branch>> {
    let mut seen = vec![false; graph.vertices()];
    let mut order = Vec::with_capacity(graph.vertices());
    for root in (0..graph.vertices()).rev() {
        if seen[root] {
            continue;
        }
        seen[root] = true;
        // The end of `order`, from `head` on, is the queue of a breadth-first search.
        let mut head = order.len();
        order.push(Branch {
            vertex: root,
            parent: None,
            weight: 0,
        });
        while let Some(&Branch { vertex, parent, .. }) = order.get(head) {
            head += 1;
            for edge in graph.edges[vertex].iter().rev() {
                if Some(edge.to) == parent {
                    continue;
                }
                if seen[edge.to] {
                    return None;
                }
                seen[edge.to] = true;
                order.push(Branch {
                    vertex: edge.to,
                    parent: Some(vertex),
                    weight: edge.weight,
                });
            }
        }
    }
    Some(order)
}

struct Parts {
    all: Vec<Part>,
    /// The total length of the parts' tables of costs.
    entries: usize,
    /// The most hosts that either side can have.
    most_on_a_side: usize,
}

/// A decision to put `count` of a part's hosts opposite its parent, which is on `parent_side`.
struct Decision {
    part: PartId,
    count: usize,
    parent_side: bool,
}

impl Parts {
    fn add(&mut self, costs: Vec<f32>, kind: Kind) -> PartId {
        self.entries += costs.len();
        self.all.push(Part { costs, kind });
        self.all.len() - 1
    }

    /// A part's costs. Where there is no part, there are no hosts to place and nothing to cut.
    fn costs(&self, part: Option<PartId>) -> &[f32] {
        match part {
            Some(part) => &self.all[part].costs,
            None => &[0.0],
        }
    }

    /// The cost of putting `count` of a part's hosts opposite its parent, which is infinite if it
    /// has fewer.
    fn cost(&self, part: Option<PartId>, count: usize) -> f32 {
        self.costs(part)
            .get(count)
            .copied()
            .unwrap_or(f32::INFINITY)
    }

    /// Adds the part for a subtree, whose top vertex stands for `load` hosts.
    fn add_subtree(&mut self, subtree: Subtree, load: usize) -> PartId {
        let Subtree {
            weight, children, ..
        } = subtree;
        let hosts = load + self.costs(children).len() - 1;
        let costs = (0..=hosts).map(|count| {
            let beside_parent = self.cost(children, count);
            let opposite_parent = weight + self.cost(children, hosts - count);
            beside_parent.min(opposite_parent)
        });
        self.add(costs.collect(), Kind::Subtree(subtree))
    }

    /// Unites siblings in pairs, round by round, which keeps the tables to n log n entries.
    fn unite(&mut self, mut siblings: Vec<PartId>) -> Option<PartId> {
        while siblings.len() > 1 {
            let mut united = Vec::new();
            for pair in siblings.chunks(2) {
                if let &[a, b] = pair {
                    let costs =
                        convolve(&self.all[a].costs, &self.all[b].costs, self.most_on_a_side);
                    united.push(self.add(costs, Kind::Union(a, b)));
                } else {
                    united.push(pair[0]);
                }
            }
            siblings = united;
        }
        siblings.pop()
    }

    /// Every vertex's side, from the choices that put `count` hosts on side `true` at least cost.
    /// Ties go to cutting high in the tree and to keeping neighbours together.
    fn retrace(&self, whole: PartId, count: usize, vertices: usize) -> Vec<bool> {
        let mut sides = vec![false; vertices];
        let mut stack = vec![Decision {
            part: whole,
            count,
            parent_side: false,
        }];
        while let Some(Decision {
            part,
            count,
            parent_side,
        }) = stack.pop()
        {
            let Part { costs, kind } = &self.all[part];
            match *kind {
                Kind::Subtree(Subtree {
                    vertex,
                    weight,
                    children,
                }) => {
                    let hosts = costs.len() - 1;
                    let is_cut = weight + self.cost(children, hosts - count) == costs[count];
                    sides[vertex] = if is_cut { !parent_side } else { parent_side };
                    if let Some(children) = children {
                        stack.push(Decision {
                            part: children,
                            count: if is_cut { hosts - count } else { count },
                            parent_side: sides[vertex],
                        });
                    }
                }
                Kind::Union(a, b) => {
                    let cost_with =
                        |from_a| self.cost(Some(a), from_a) + self.cost(Some(b), count - from_a);
                    let from_a = (0..=count)
                        .find(|&from_a| cost_with(from_a) == costs[count])
                        .expect("the cost has a source");
                    stack.push(Decision {
                        part: a,
                        count: from_a,
                        parent_side,
                    });
                    stack.push(Decision {
                        part: b,
                        count: count - from_a,
                        parent_side,
                    });
                }
            }
        }
        sides
    }
}

/// `out[k]` is the least `a[i] + b[k - i]`, wherever that leaves neither side with more than `most`
/// hosts.
fn convolve(a: &[f32], b: &[f32], most: usize) -> Vec<f32> {
    // A block of the longer table, and the part of the result that it touches, stay in L1.
    const BLOCK: usize = 2048;
    let (short, long) = if a.len() < b.len() { (a, b) } else { (b, a) };
    let mut out = vec![f32::INFINITY; a.len() + b.len() - 1];
    // Only `out[fewest..end]` is computed.
    let fewest = (out.len() - 1).saturating_sub(most);
    let end = out.len().min(most + 1);
    for (start, block) in (0..).step_by(BLOCK).zip(long.chunks(BLOCK)) {
        for (offset, first) in (start..end).zip(short) {
            let skipped = fewest.saturating_sub(offset);
            let block = block.get(skipped..).unwrap_or_default();
            for (least, second) in out[offset.max(fewest)..end].iter_mut().zip(block) {
                let cost = first + second;
                // Unlike `f32::min`, this form has no rule for NaN, and is one instruction.
                *least = if *least < cost { *least } else { cost };
            }
        }
    }
    out
}
