//! Regular networks of switches. Each function returns the switches that hosts attach to, in order.

use crate::error::refuse;
use crate::hostlist::MAX_NAMES;
use crate::{Builder, Result, Vertex};

/// The product of some dimensions, which must be within the limit on switches.
pub fn count(dimensions: &[usize]) -> Result<usize> {
    match dimensions
        .iter()
        .try_fold(1_usize, |product, &size| product.checked_mul(size))
    {
        Some(0) => refuse!("every dimension must be at least 1"),
        Some(product @ ..=MAX_NAMES) if dimensions.len() <= 32 => Ok(product),
        _ => refuse!(
            "the dimensions are past the limit of {MAX_NAMES} switches or hosts, in 32 dimensions"
        ),
    }
}

fn switches(
    builder: &mut Builder,
    count: usize,
    name: impl Fn(usize) -> String,
) -> Result<Vec<Vertex>> {
    (0..count)
        .map(|index| builder.switch(&name(index)))
        .collect()
}

/// A torus, or without `wrap` a mesh. The first dimension varies fastest, and one of size 2 has a single link.
pub fn torus(
    builder: &mut Builder,
    name: &str,
    sizes: &[usize],
    wrap: bool,
    rate: Option<u64>,
) -> Result<Vec<Vertex>> {
    let total = count(sizes)?;
    let axes: Vec<(usize, usize)> = (0..sizes.len())
        .map(|axis| (sizes[..axis].iter().product(), sizes[axis]))
        .collect();
    let routers = switches(builder, total, |index| {
        axes.iter().fold(name.to_owned(), |name, (stride, size)| {
            format!("{name}:{}", index / stride % size)
        })
    })?;
    for (index, &router) in routers.iter().enumerate() {
        for &(stride, size) in &axes {
            if index / stride % size + 1 < size {
                builder.link(router, routers[index + stride], rate)?;
            } else if wrap && size > 2 {
                builder.link(router, routers[index - (size - 1) * stride], rate)?;
            }
        }
    }
    Ok(routers)
}

/// Cables every two of these switches.
pub fn all_to_all(builder: &mut Builder, switches: &[Vertex], rate: Option<u64>) -> Result<()> {
    for (index, &a) in switches.iter().enumerate() {
        switches[..index]
            .iter()
            .try_for_each(|&b| builder.link(a, b, rate))?;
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
    let mut dealers: Vec<_> = groups
        .iter()
        .map(|group| group.iter().copied().cycle())
        .collect();
    for a in 0..groups.len() {
        for b in (a + 1..groups.len()).flat_map(|b| std::iter::repeat_n(b, cables)) {
            if let (Some(from), Some(to)) = (dealers[a].next(), dealers[b].next()) {
                builder.link(from, to, rate)?;
            }
        }
    }
    Ok(())
}

/// Groups whose switches are cabled all to all, as the groups are.
pub fn dragonfly(
    builder: &mut Builder,
    [groups, size]: [usize; 2],
    cables: usize,
    [local_rate, global_rate]: [Option<u64>; 2],
) -> Result<Vec<Vertex>> {
    let routers = switches(builder, count(&[groups, size, cables])? / cables, |i| {
        format!("g{}s{}", i / size, i % size)
    })?;
    let groups: Vec<&[Vertex]> = routers.chunks(size).collect();
    groups
        .iter()
        .try_for_each(|group| all_to_all(builder, group, local_rate))?;
    global_links(builder, &groups, cables, global_rate)?;
    Ok(routers)
}

/// A generalised fat tree. For each level above the leaves, a switch has `down` children, each with `up` parents.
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
    let leaves = switches(builder, count(down)?, |index| format!("leaf{index}"))?;
    // A level is a row of subtrees, each topped by `width` switches.
    let (mut lower, mut width) = (leaves.clone(), 1);
    for (level, (&down, &up)) in (2..).zip(down.iter().zip(up)) {
        let total = count(&[lower.len() / down, up, cables])? / cables;
        let upper = switches(builder, total, |index| format!("level{level}-{index}"))?;
        for (index, &child) in lower.iter().enumerate() {
            let first = (index / width / down * width + index % width) * up;
            for &parent in upper[first..first + up]
                .iter()
                .flat_map(|parent| std::iter::repeat_n(parent, cables))
            {
                builder.link(child, parent, rate)?;
            }
        }
        (lower, width) = (upper, width * up);
    }
    Ok(leaves)
}
