//! Each site's hosts, dealt out in turn.

use crate::network::Network;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;

/// Static routes go by destination, so a site's hosts between them use all of its uplinks.
pub struct Pool {
    /// By site.
    decks: Vec<Deck>,
}

struct Deck {
    hosts: Vec<usize>,
    dealt: usize,
}

impl Pool {
    /// A host in doubt would hide the cables behind it, so it is left out.
    pub fn new(network: &Network, is_in_doubt: &[bool]) -> Self {
        let mut decks = Vec::new();
        for site in &network.sites {
            let mut hosts = site.hosts.clone();
            hosts.retain(|&host| !is_in_doubt[host]);
            let dealt = hosts.len();
            decks.push(Deck { hosts, dealt });
        }
        Self { decks }
    }

    pub fn hosts(&self, site: usize) -> &[usize] {
        &self.decks[site].hosts
    }

    /// The next of a site's hosts that is free.
    pub fn deal(
        &mut self,
        site: usize,
        rng: &mut StdRng,
        is_free: impl Fn(usize) -> bool,
    ) -> Option<usize> {
        let deck = &mut self.decks[site];
        // The rest of this deal and the whole of the next hold every host.
        for _ in 0..2 * deck.hosts.len() {
            if deck.dealt == deck.hosts.len() {
                deck.hosts.shuffle(rng);
                deck.dealt = 0;
            }
            let host = deck.hosts[deck.dealt];
            deck.dealt += 1;
            if is_free(host) {
                return Some(host);
            }
        }
        None
    }
}
