//! Hosts that behave unlike their declared place.

use super::{Alone, Suspect};
use crate::Groups;
use crate::routes::Routes;
use crate::scan::steps;
use std::collections::BTreeMap;

/// The partners on each side that a host is measured with again.
const PARTNERS: usize = 3;

fn commonest(values: impl Iterator<Item = usize>) -> Option<(usize, usize)> {
    let mut counts = BTreeMap::<usize, usize>::new();
    values.for_each(|value| *counts.entry(value).or_default() += 1);
    counts.into_iter().max_by_key(|&(_, count)| count)
}

/// Names the hosts that are in another group than most of their switch's, and moves each to where it behaves.
pub fn correct(
    routes: &mut Routes,
    groups: &Groups,
    hosts: &[String],
    tolerance: f64,
    alone: Alone,
) -> Vec<Suspect> {
    let mut members = vec![Vec::new(); routes.sites()];
    routes
        .site_of
        .iter()
        .enumerate()
        .for_each(|(host, &site)| members[site].push(host));
    let home = |members: &Vec<usize>| {
        commonest(members.iter().filter_map(|&host| groups.of_node[host]))
            .filter(|(_, count)| 2 * count > members.len())
            .map(|(group, _)| group)
    };
    let (homes, declared) = (
        Vec::from_iter(members.iter().map(home)),
        routes.site_of.clone(),
    );
    let settled = |group: usize| {
        let (homes, declared) = (&homes, &declared);
        (0..hosts.len()).filter(move |&host| {
            groups.of_node[host] == Some(group) && homes[declared[host]] == Some(group)
        })
    };

    let mut suspects = Vec::new();
    for (host, &site) in declared.iter().enumerate() {
        let (Some(found), Some(expected)) = (groups.of_node[host], homes[site]) else {
            continue;
        };
        let Some((true_site, _)) = (found != expected)
            .then(|| commonest(settled(found).map(|other| declared[other])))
            .flatten()
        else {
            continue;
        };
        let [near, far] = [found, expected].map(|group| {
            let levels = settled(group)
                .take(PARTNERS)
                .filter_map(|other| alone([host, other]));
            Vec::from_iter(levels.map(|figures| f64::from(groups.metric.of(&figures))))
        });
        if near
            .iter()
            .all(|near| far.iter().all(|far| far - near < steps(1.0 - tolerance)))
        {
            let evidence = format!(
                "it is declared on {}, and behaves as on {}",
                routes.site_name(site),
                routes.site_name(true_site)
            );
            suspects.push(Suspect::new("miscabled", &hosts[host], evidence));
            routes.site_of[host] = true_site;
        }
    }
    suspects
}
