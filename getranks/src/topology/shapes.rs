//! Regular networks of switches. Each function returns the switches that hosts attach to, in order.

use crate::hostlist::MAX_NAMES;
use crate::{Builder, Result, Vertex};
use base::refuse;

const MAX_DIMENSIONS: usize = 32;

/// The product of some dimensions, which must be within the limit on switches.
pub fn count(dimensions: &[usize]) -> Result<usize> {
    let product = dimensions
        .iter()
        .try_fold(1_usize, |product, &size| product.checked_mul(size));
    match product {
        Some(0) => refuse!("every dimension must be at least 1"),
        Some(product) if product <= MAX_NAMES && dimensions.len() <= MAX_DIMENSIONS => Ok(product),
        _ => refuse!(
            "the dimensions are past the limit of {MAX_NAMES} switches or hosts, in \
             {MAX_DIMENSIONS} dimensions"
        ),
    }
}

fn add_switches(
    builder: &mut Builder,
    count: usize,
    name: impl Fn(usize) -> String,
) -> Result<Vec<Vertex>> {
    let mut switches = Vec::with_capacity(count);
    for index in 0..count {
        switches.push(builder.switch(&name(index))?);
    }
    Ok(switches)
}

/// One dimension of a torus.
struct Axis {
    size: usize,
    /// The difference between the indices of two routers that are next to each other along it.
    stride: usize,
}

impl Axis {
    fn coordinate(&self, router: usize) -> usize {
        router / self.stride % self.size
    }
}

/// A torus, or without `wrap` a mesh. The first dimension varies fastest, and one of size 2 has a
/// single link.
pub fn torus(
    builder: &mut Builder,
    name: &str,
    sizes: &[usize],
    wrap: bool,
    rate: Option<u64>,
) -> Result<Vec<Vertex>> {
    let total = count(sizes)?;
    let mut axes = Vec::new();
    let mut stride = 1;
    for &size in sizes {
        axes.push(Axis { size, stride });
        stride *= size;
    }
    let routers = add_switches(builder, total, |index| {
        let coordinates = axes
            .iter()
            .map(|axis| format!(":{}", axis.coordinate(index)));
        name.to_owned() + &coordinates.collect::<String>()
    })?;
    for (index, &router) in routers.iter().enumerate() {
        for axis in &axes {
            let last = axis.size - 1;
            if axis.coordinate(index) < last {
                builder.link(router, routers[index + axis.stride], rate)?;
            } else if wrap && axis.size > 2 {
                builder.link(router, routers[index - last * axis.stride], rate)?;
            }
        }
    }
    Ok(routers)
}

/// Cables every two of these switches.
pub fn all_to_all(builder: &mut Builder, switches: &[Vertex], rate: Option<u64>) -> Result<()> {
    for (index, &a) in switches.iter().enumerate() {
        for &b in &switches[..index] {
            builder.link(a, b, rate)?;
        }
    }
    Ok(())
}

/// Lays `cables` between every two groups. Each group deals its cables to its switches in turn.
pub fn global_links(
    builder: &mut Builder,
    groups: &[&[Vertex]],
    cables: usize,
    rate: Option<u64>,
) -> Result<()> {
    let mut cables_dealt = vec![0; groups.len()];
    let mut next_switch = |group: usize| {
        let switch = groups[group][cables_dealt[group] % groups[group].len()];
        cables_dealt[group] += 1;
        switch
    };
    for a in 0..groups.len() {
        for b in a + 1..groups.len() {
            for _ in 0..cables {
                builder.link(next_switch(a), next_switch(b), rate)?;
            }
        }
    }
    Ok(())
}

/// Groups whose switches are cabled all to all, as the groups are.
pub struct Dragonfly {
    pub groups: usize,
    pub switches_per_group: usize,
    /// The number of cables between every two groups.
    pub global_links: usize,
    pub local_rate: Option<u64>,
    pub global_rate: Option<u64>,
}

pub fn dragonfly(builder: &mut Builder, shape: &Dragonfly) -> Result<Vec<Vertex>> {
    let size = shape.switches_per_group;
    // The cables count as a dimension, so that they too are held to the limits.
    count(&[shape.groups, size, shape.global_links])?;
    let name = |index| format!("g{}s{}", index / size, index % size);
    let routers = add_switches(builder, shape.groups * size, name)?;
    let groups: Vec<&[Vertex]> = routers.chunks(size).collect();
    for group in &groups {
        all_to_all(builder, group, shape.local_rate)?;
    }
    global_links(builder, &groups, shape.global_links, shape.global_rate)?;
    Ok(routers)
}

/// A generalised fat tree. For each level above the leaves, a switch has `down` children, each with
/// `up` parents.
pub fn fat_tree(
    builder: &mut Builder,
    down: &[usize],
    up: &[usize],
    cables: usize,
    rate: Option<u64>,
) -> Result<Vec<Vertex>> {
    if down.len() != up.len() {
        refuse!("`down` and `up` must each have one number for every level above the leaves");
    }
    let leaves = add_switches(builder, count(down)?, |index| format!("leaf{index}"))?;
    // A level is a row of subtrees, each topped by `width` switches. The leaves are level 1.
    let mut lower = leaves.clone();
    let mut width = 1;
    for (level, (&down, &up)) in (2..).zip(down.iter().zip(up)) {
        // The cables count as a dimension, so that they too are held to the limits.
        count(&[lower.len() / down, up, cables])?;
        let name = |index| format!("level{level}-{index}");
        let upper = add_switches(builder, lower.len() / down * up, name)?;
        for (index, &child) in lower.iter().enumerate() {
            // `down` subtrees join in one, and the switches at one place in each share parents.
            let joined_subtree = index / width / down;
            let place = index % width;
            let first_parent = (joined_subtree * width + place) * up;
            for &parent in &upper[first_parent..first_parent + up] {
                for _ in 0..cables {
                    builder.link(child, parent, rate)?;
                }
            }
        }
        lower = upper;
        width *= up;
    }
    Ok(leaves)
}
