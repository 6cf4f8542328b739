//! Cuts and distances against brute force and the textbook.

use getranks::{Builder, Fabric, Rates, cut, distance, topology};
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng, rngs::StdRng};

/// A random tree of switches, with `extra` more links between switches and `rails` more from hosts.
fn random(rng: &mut StdRng, hosts: usize, extra: usize, rails: usize) -> Fabric {
    let mut builder = Builder::default();
    let switches: Vec<_> = (0..rng.random_range(1..=6))
        .map(|s| builder.switch(&format!("s{s}")).unwrap())
        .collect();
    let most = [1, 9][rng.random_range(0..2)];
    for (index, &switch) in switches.iter().enumerate().skip(1) {
        if rng.random_bool(0.95) {
            builder
                .link(
                    switch,
                    switches[rng.random_range(0..index)],
                    Some(rng.random_range(1..=most)),
                )
                .unwrap();
        }
    }
    for _ in 0..extra {
        let [a, b] = [0, 1].map(|_| switches[rng.random_range(0..switches.len())]);
        builder
            .link(a, b, Some(rng.random_range(1..=most)))
            .unwrap();
    }
    for host in (0..hosts).chain(0..rails.min(hosts)) {
        let switch = switches[rng.random_range(0..switches.len())];
        builder
            .attach(
                &format!("h{host}"),
                switch,
                Some(rng.random_range(1..=most)),
            )
            .unwrap();
    }
    builder.finish(Rates::Megabits).unwrap()
}

/// Tries every side for every switch. Given those, the best hosts for each side follow by sorting.
fn brute_force(fabric: &Fabric) -> u64 {
    let hosts = fabric.hosts();
    let spares: Vec<_> = if hosts % 2 == 1 {
        (0..hosts).map(Some).collect()
    } else {
        vec![None]
    };
    let least = |mask: usize, spare: Option<usize>| {
        let side = |switch: usize| mask >> (switch - hosts) & 1;
        let (mut between_switches, mut costs) = (0, vec![[0, 0]; hosts]);
        for link in fabric.links() {
            match link.ends {
                [host, switch] if host < hosts => costs[host][1 - side(switch)] += link.rate as i64,
                [a, b] => between_switches += link.rate as i64 * i64::from(side(a) != side(b)),
            }
        }
        spare.map(|spare| costs.remove(spare));
        costs.sort_by_key(|cost| cost[0] - cost[1]);
        between_switches
            + costs
                .iter()
                .enumerate()
                .map(|(i, cost)| cost[usize::from(i >= hosts / 2)])
                .sum::<i64>()
    };
    let all =
        (0..1 << fabric.switches()).flat_map(|mask| spares.iter().map(move |&spare| (mask, spare)));
    all.map(|(mask, spare)| least(mask, spare)).min().unwrap() as u64
}

fn assert_is_a_true_cut(fabric: &Fabric, cut: &cut::Cut) {
    assert_eq!(cut.halves.each_ref().map(Vec::len), [fabric.hosts() / 2; 2]);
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
        let fabric = random(
            &mut rng,
            2 + round % 40,
            1 + round % 7,
            if round % 2 == 0 { round % 5 * 4 } else { 0 },
        );
        let found = cut::searched(&fabric);
        assert_eq!(found.capacity, brute_force(&fabric), "{round}: {fabric:?}");
        assert_is_a_true_cut(&fabric, &found);
    }
}

/// The same graph with its hosts, switches and links in random order.
fn shuffled(fabric: &Fabric) -> Fabric {
    let (mut rng, mut builder) = (StdRng::seed_from_u64(4), Builder::default());
    let mut links = fabric.links().to_vec();
    links.shuffle(&mut rng);
    for link in links {
        let [a, b] = link.ends.map(|v| {
            if v < fabric.hosts() {
                builder.host(&fabric.names()[v])
            } else {
                builder.switch(&fabric.names()[v])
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
        let fabric = shuffled(
            &topology::parse(&format!("hosts = \"n[1-{hosts}]\"\n{shape}"))
                .unwrap()
                .fabric,
        );
        let found = cut::narrowest(&fabric).cut;
        assert_eq!(
            (found.links.len(), distance::farthest(&fabric).unwrap().hops),
            (links, hops),
            "{shape}"
        );
        assert_is_a_true_cut(&fabric, &found);
    }
}

#[test]
fn of_equal_cuts_the_one_that_keeps_leaves_whole_is_taken() {
    let text = "hosts = \"n[1-64]\"\n[fat_tree]\nhosts_per_switch = 8\ndown = [8]\nup = [8]";
    let fabric = shuffled(&topology::parse(text).unwrap().fabric);
    let [first, second] = cut::narrowest(&fabric).cut.halves;
    assert!(first.iter().all(|&a| {
        second
            .iter()
            .all(|&b| distance::hops_from(&fabric, a)[b] == Some(3))
    }));
}

#[test]
fn nearest_and_farthest_equal_the_extremes_of_all_pairs() {
    let mut rng = StdRng::seed_from_u64(5);
    for round in 0..2000 {
        let fabric = random(&mut rng, 2 + round % 9, round % 3, round % 5 / 3 * 3);
        let all: Vec<_> = (0..fabric.hosts())
            .map(|host| distance::hops_from(&fabric, host))
            .collect();
        let hops = || all.iter().flatten().flatten().copied();
        for (found, expected) in [
            (distance::nearest(&fabric), hops().min()),
            (distance::farthest(&fabric), hops().max()),
        ] {
            assert_eq!(found.map(|span| span.hops), expected, "{fabric:?}");
            assert_eq!(
                found.and_then(|span| all[span.hosts[0]][span.hosts[1]]),
                expected
            );
        }
        assert_eq!(
            distance::unconnected(&fabric).is_none(),
            hops().count() == fabric.hosts() * (fabric.hosts() - 1)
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
