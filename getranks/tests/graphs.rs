//! Cuts and distances against brute force and the textbook.

use getranks::{Builder, Fabric, Rates, Vertex, cut, distance, topology};
use itertools::Itertools;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng, rngs::StdRng};

/// A random tree of switches, with `extra` more links between switches and `rails` more from hosts.
fn random(rng: &mut StdRng, hosts: usize, extra: usize, rails: usize) -> Fabric {
    let mut builder = Builder::default();
    let switches = (0..rng.random_range(1..=6))
        .map(|number| builder.switch(&format!("s{number}")).unwrap())
        .collect_vec();
    let greatest_rate = [1, 9][rng.random_range(0..2)];
    let any_rate = |rng: &mut StdRng| Some(rng.random_range(1..=greatest_rate));
    let any_of = |rng: &mut StdRng, some: &[Vertex]| some[rng.random_range(0..some.len())];
    for index in 1..switches.len() {
        // Now and then a link is left out, which makes a forest.
        if rng.random_bool(0.95) {
            let parent = any_of(rng, &switches[..index]);
            builder
                .link(switches[index], parent, any_rate(rng))
                .unwrap();
        }
    }
    for _ in 0..extra {
        let a = any_of(rng, &switches);
        let b = any_of(rng, &switches);
        builder.link(a, b, any_rate(rng)).unwrap();
    }
    for host in (0..hosts).chain(0..rails.min(hosts)) {
        let switch = any_of(rng, &switches);
        builder
            .attach(&format!("h{host}"), switch, any_rate(rng))
            .unwrap();
    }
    builder.finish(Rates::Megabits).unwrap()
}

/// The narrowest equal cut, by trying every side for every switch, and every host as the spare.
fn brute_force(fabric: &Fabric) -> u64 {
    let mut least = u64::MAX;
    for mask in 0..1 << fabric.switches() {
        if fabric.hosts().is_multiple_of(2) {
            least = least.min(least_given_switches(fabric, mask, None));
        } else {
            for spare in 0..fabric.hosts() {
                least = least.min(least_given_switches(fabric, mask, Some(spare)));
            }
        }
    }
    least
}

/// What a host's links add to the cut, for each side that it could be on.
#[derive(Clone, Default)]
struct HostCost {
    on_first: u64,
    on_second: u64,
}

/// The least equal cut that has the switches with a bit in `mask` on the second side. The best
/// hosts for each side follow by sorting.
fn least_given_switches(fabric: &Fabric, mask: usize, spare: Option<usize>) -> u64 {
    let hosts = fabric.hosts();
    let is_on_second = |switch: usize| (mask >> (switch - hosts)) & 1 == 1;
    let mut capacity = 0;
    let mut costs = vec![HostCost::default(); hosts];
    for link in fabric.links() {
        // A host is always the first end of its links.
        let [a, b] = link.ends;
        if a >= hosts {
            if is_on_second(a) != is_on_second(b) {
                capacity += link.rate;
            }
        } else if is_on_second(b) {
            costs[a].on_first += link.rate;
        } else {
            costs[a].on_second += link.rate;
        }
    }
    if let Some(spare) = spare {
        costs.remove(spare);
    }
    costs.sort_by_key(|cost| cost.on_first as i64 - cost.on_second as i64);
    let (first, second) = costs.split_at(hosts / 2);
    capacity += first.iter().map(|cost| cost.on_first).sum::<u64>();
    capacity += second.iter().map(|cost| cost.on_second).sum::<u64>();
    capacity
}

fn assert_is_a_true_cut(fabric: &Fabric, cut: &cut::Cut) {
    for half in &cut.halves {
        assert_eq!(half.len(), fabric.hosts() / 2);
    }
    assert_eq!(cut.spare.is_some(), fabric.hosts() % 2 == 1);
    assert_eq!(
        cut::between(fabric, &cut.halves[0], cut.spare).capacity,
        cut.capacity
    );
}

#[test]
fn cuts_of_trees_equal_brute_force() {
    let mut rng = StdRng::seed_from_u64(1);
    for round in 0..600 {
        let fabric = random(&mut rng, 2 + round % 40, 0, 0);
        let found = cut::narrowest(&fabric);
        assert!(found.exact);
        assert_eq!(found.cut.capacity, brute_force(&fabric), "{fabric:?}");
        assert_is_a_true_cut(&fabric, &found.cut);
    }
}

#[test]
fn cuts_of_small_graphs_equal_brute_force() {
    let mut rng = StdRng::seed_from_u64(2);
    for round in 0..150 {
        let fabric = random(&mut rng, 2 + round % 15, 1 + round % 7, round % 4 * 3);
        let found = cut::narrowest(&fabric);
        assert!(found.exact);
        assert_eq!(found.cut.capacity, brute_force(&fabric), "{fabric:?}");
        assert_is_a_true_cut(&fabric, &found.cut);
    }
}

#[test]
fn the_search_alone_equals_brute_force() {
    let mut rng = StdRng::seed_from_u64(3);
    for round in 0..200 {
        let rails = if round % 2 == 0 { round % 5 * 4 } else { 0 };
        let fabric = random(&mut rng, 2 + round % 40, 1 + round % 7, rails);
        let found = cut::searched(&fabric);
        assert_eq!(found.capacity, brute_force(&fabric), "{round}: {fabric:?}");
        assert_is_a_true_cut(&fabric, &found);
    }
}

/// The same graph with its hosts, switches and links in random order.
fn shuffled(fabric: &Fabric) -> Fabric {
    let mut rng = StdRng::seed_from_u64(4);
    let mut builder = Builder::default();
    let mut links = fabric.links().to_vec();
    links.shuffle(&mut rng);
    for link in links {
        let [a, b] = link.ends.map(|end| {
            if end < fabric.hosts() {
                builder.host(&fabric.names()[end])
            } else {
                builder.switch(&fabric.names()[end])
            }
        });
        builder.link(a.unwrap(), b.unwrap(), None).unwrap();
    }
    builder.finish(Rates::Unknown).unwrap()
}

#[test]
fn regular_networks_give_the_textbook_cut_and_diameter() {
    for (hosts, shape, links, hops) in [
        (1000, "[torus]\ndimensions = [10, 10, 10]", 200, 16),
        (1024, "[torus]\ndimensions = [32, 32]", 64, 33),
        (1536, "[torus]\ndimensions = [8, 24, 8]", 128, 21),
        (4096, "[torus]\ndimensions = [16, 16, 16]", 512, 25),
        (
            2048,
            "[torus]\ndimensions = [8, 8, 8]\nhosts_per_switch = 4",
            128,
            13,
        ),
        (1296, "[torus]\ndimensions = [6, 6, 6, 6]", 432, 13),
        (1024, "[torus]\ndimensions = [32, 32]\nwrap = false", 32, 63),
        (
            1024,
            "[torus]\ndimensions = [2, 2, 2, 2, 2, 2, 2, 2, 2, 2]",
            512,
            11,
        ),
        (
            2048,
            "[torus]\ndimensions = [2, 2, 2, 2, 2, 2, 2, 2, 2]\nhosts_per_switch = 4",
            256,
            10,
        ),
        (
            1024,
            "[fat_tree]\nhosts_per_switch = 8\ndown = [8, 16]\nup = [8, 8]",
            512,
            5,
        ),
        (
            1024,
            "[fat_tree]\nhosts_per_switch = 32\ndown = [32]\nup = [8]",
            128,
            3,
        ),
        (
            1024,
            "[fat_tree]\nhosts_per_switch = 16\ndown = [8, 8]\nup = [8, 2]",
            64,
            5,
        ),
        (
            1024,
            "[dragonfly]\ngroups = 16\nswitches_per_group = 16\nhosts_per_switch = 4",
            64,
            4,
        ),
    ] {
        let text = format!("hosts = \"n[1-{hosts}]\"\n{shape}");
        let fabric = shuffled(&topology::parse(&text).unwrap().fabric);
        let found = cut::narrowest(&fabric).cut;
        assert_eq!(found.links.len(), links, "{shape}");
        assert_eq!(distance::farthest(&fabric).unwrap().hops, hops, "{shape}");
        assert_is_a_true_cut(&fabric, &found);
    }
}

#[test]
fn of_equal_cuts_the_one_that_keeps_leaves_whole_is_taken() {
    let text = "hosts = \"n[1-64]\"\n[fat_tree]\nhosts_per_switch = 8\ndown = [8]\nup = [8]";
    let fabric = shuffled(&topology::parse(text).unwrap().fabric);
    let [first, second] = cut::narrowest(&fabric).cut.halves;
    assert_eq!([first.len(), second.len()], [32, 32]);
    for a in first {
        let hops = distance::hops_from(&fabric, a);
        for &b in &second {
            assert_eq!(hops[b], Some(3), "{a} and {b} share a leaf");
        }
    }
}

#[test]
fn nearest_and_farthest_equal_the_extremes_of_all_pairs() {
    let mut rng = StdRng::seed_from_u64(5);
    for round in 0..2000 {
        let fabric = random(&mut rng, 2 + round % 9, round % 3, round % 5 / 3 * 3);
        let all: Vec<_> = (0..fabric.hosts())
            .map(|host| distance::hops_from(&fabric, host))
            .collect();
        let paths = all.iter().flatten().flatten().copied().collect_vec();
        for (found, expected) in [
            (distance::nearest(&fabric), paths.iter().copied().min()),
            (distance::farthest(&fabric), paths.iter().copied().max()),
        ] {
            assert_eq!(found.map(|span| span.hops), expected, "{fabric:?}");
            if let Some(span) = found {
                let [a, b] = span.hosts;
                assert_eq!(all[a][b], expected);
            }
        }
        let every_pair_has_a_path = paths.len() == fabric.hosts() * (fabric.hosts() - 1);
        assert_eq!(
            distance::unconnected(&fabric).is_none(),
            every_pair_has_a_path
        );
    }
}

#[test]
fn hosts_do_not_forward() {
    let text = "SwitchName=a Nodes=n1,n2\nSwitchName=b Nodes=n2,n3";
    assert_eq!(
        distance::hops_from(&topology::parse(text).unwrap().fabric, 0),
        [None, Some(1), None]
    );
}
