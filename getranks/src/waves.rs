//! Groups of nodes that can be measured at the same time, because they share no node and no uplink.

use crate::Fabric;

/// What a group needs for itself: its nodes, and their switches if its traffic passes between them.
fn vertices(fabric: &Fabric, nodes: &[usize]) -> Vec<usize> {
    let switches_of = |node: usize| fabric.neighbors(node).filter(|&next| !fabric.is_host(next));
    let mut vertices = nodes.to_vec();
    let is_on_one_switch = nodes
        .windows(2)
        .all(|pair| switches_of(pair[0]).eq(switches_of(pair[1])));
    if !is_on_one_switch {
        vertices.extend(nodes.iter().flat_map(|&node| switches_of(node)));
    }
    vertices
}

/// Deals groups of nodes into waves, and gives the groups' numbers in each. Up to `few` groups go one
/// at a time. More take that many waves, or as many as keep them apart.
pub fn deal(fabric: &Fabric, groups: &[Vec<usize>], few: usize) -> Vec<Vec<usize>> {
    let needs: Vec<Vec<usize>> = groups.iter().map(|nodes| vertices(fabric, nodes)).collect();
    let most_at_once = groups.len().div_ceil(few);
    // Groups that are `few` apart come together, so that a wave is spread over the machine.
    let mut waiting: Vec<usize> = (0..groups.len()).collect();
    waiting.sort_by_key(|&group| group % few);

    let mut waves = Vec::new();
    while !waiting.is_empty() {
        let mut is_taken = vec![false; fabric.names().len()];
        let mut wave = Vec::new();
        let mut later = Vec::new();
        for group in waiting {
            if wave.len() == most_at_once || needs[group].iter().any(|&vertex| is_taken[vertex]) {
                later.push(group);
                continue;
            }
            for &vertex in &needs[group] {
                is_taken[vertex] = true;
            }
            wave.push(group);
        }
        waves.push(wave);
        waiting = later;
    }
    waves
}

#[cfg(test)]
mod tests {
    use super::*;
    use itertools::Itertools;

    /// Each node of a tree with the four after it, which may be on the next leaf.
    fn waves(leaves: usize, per_leaf: usize) -> (Vec<Vec<usize>>, Vec<Vec<usize>>) {
        let nodes = leaves * per_leaf;
        let text = format!(
            "hosts = \"n[1-{nodes}]\"\n\
             [fat_tree]\nhosts_per_switch = {per_leaf}\ndown = [{leaves}]\nup = [2]"
        );
        let fabric = crate::topology::parse(&text).unwrap().fabric;
        let group = |node: usize| (node..node + 5).map(|other| other % nodes).collect();
        let groups: Vec<Vec<usize>> = (0..nodes).map(group).collect();
        (deal(&fabric, &groups, 32), groups)
    }

    #[test]
    fn every_group_runs_once_and_shares_no_node_or_uplink() {
        for (leaves, per_leaf) in [(500, 20), (1000, 2), (3, 40)] {
            let (waves, groups) = waves(leaves, per_leaf);
            assert!(waves.concat().into_iter().sorted().eq(0..groups.len()));
            assert!(waves.len() <= 40, "{}", waves.len());
            for wave in waves {
                assert!(wave.iter().flat_map(|&group| &groups[group]).all_unique());
                let mut crossed = Vec::new();
                for group in wave {
                    let own = groups[group].iter().map(|node| node / per_leaf).unique();
                    if own.clone().count() > 1 {
                        crossed.extend(own);
                    }
                }
                assert!(crossed.iter().all_unique());
            }
        }
    }

    #[test]
    fn a_few_groups_go_one_at_a_time_in_order() {
        let (waves, _) = waves(4, 8);
        assert!(waves.into_iter().eq((0..32).map(|group| vec![group])));
    }
}
