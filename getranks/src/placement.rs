//! `placement.toml`: an offeror's choices, as written. `plan` holds them to the rules.

use crate::error::refuse;
use crate::names::Directory;
use crate::{Error, Layout, Rank, Result, hostlist, text};
use serde::Deserialize;
use std::path::{Path, PathBuf};
use toml::{Spanned, Value};

/// The placement file to use when none is named: `$SHAKEDOWN_PLACEMENT`, then `./placement.toml` if it is there.
pub fn default_path() -> Option<PathBuf> {
    let named = std::env::var_os("SHAKEDOWN_PLACEMENT")
        .filter(|path| !path.is_empty())
        .map(PathBuf::from);
    named.or_else(|| {
        Some(PathBuf::from("placement.toml")).filter(|path| path.symlink_metadata().is_ok())
    })
}

/// A rank, a host list, or an array of those.
pub type Choice = Spanned<Value>;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Choices {
    topology: Option<PathBuf>,
    pub pingpong: PairChoices,
    pub mmps: StarChoices,
    pub aggregate: StarChoices,
    pub bisection: HalfChoice,
    pub collectives: HalfChoice,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct PairChoices {
    pub intranode: Option<Choice>,
    pub nearest: Option<Choice>,
    pub farthest: Option<Choice>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct StarChoices {
    pub reference: Option<Choice>,
    #[serde(alias = "neighbours")]
    pub neighbors: Option<Choice>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct HalfChoice {
    pub half: Option<Choice>,
}

/// One item of a choice, found in the job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Member {
    Rank(Rank),
    Node(usize),
}

impl Member {
    pub fn ranks(self, layout: &Layout) -> Vec<Rank> {
        match self {
            Self::Rank(rank) => vec![rank],
            Self::Node(node) => layout.ranks_on(node).to_vec(),
        }
    }
}

#[derive(Debug, Default)]
pub struct Placement {
    pub path: PathBuf,
    text: String,
    pub choices: Choices,
}

impl Placement {
    pub fn read(path: &Path) -> Result<Self> {
        let text = text::read(path)?;
        let choices = text::toml(&text).map_err(|error| error.in_file(path))?;
        let placement = Self {
            path: path.to_owned(),
            text,
            choices,
        };
        let Choices {
            pingpong,
            mmps,
            aggregate,
            bisection,
            collectives,
            ..
        } = &placement.choices;
        let stars = [
            &mmps.reference,
            &mmps.neighbors,
            &aggregate.reference,
            &aggregate.neighbors,
        ];
        let others = [
            &pingpong.intranode,
            &pingpong.nearest,
            &pingpong.farthest,
            &bisection.half,
            &collectives.half,
        ];
        for choice in stars.into_iter().chain(others).flatten() {
            items(choice.get_ref()).map_err(|error| placement.locate(error, choice))?;
        }
        Ok(placement)
    }

    /// The topology file that it names, which is relative to itself.
    pub fn topology(&self) -> Option<PathBuf> {
        Some(self.path.parent()?.join(self.choices.topology.as_ref()?))
    }

    /// Finds a choice's members in the job and hands them to `rule`. A refusal gets the choice's file and line.
    pub fn apply<T>(
        &self,
        choice: &Option<Choice>,
        layout: &Layout,
        rule: impl FnOnce(Vec<Member>) -> Result<T>,
    ) -> Result<Option<T>> {
        let apply = |choice: &Choice| {
            members(choice, layout)
                .and_then(rule)
                .map_err(|e| self.locate(e, choice))
        };
        choice.as_ref().map(apply).transpose()
    }

    fn locate(&self, error: Error, choice: &Choice) -> Error {
        error
            .at(text::line_of(&self.text, choice.span().start))
            .in_file(&self.path)
    }
}

enum Item {
    Rank(Rank),
    Host(String),
}

fn items(value: &Value) -> Result<Vec<Item>> {
    let mut items = Vec::new();
    for value in value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
    {
        match value {
            Value::Integer(rank @ 0..) => items.push(Item::Rank(*rank as Rank)),
            Value::Integer(rank) => refuse!("{rank} is not a rank: they count from 0"),
            Value::String(list) => {
                items.extend(hostlist::expand(list)?.into_iter().map(Item::Host))
            }
            other => refuse!(
                "expected a rank (a number) or hosts (a string), found {}",
                other.type_str()
            ),
        }
        if items.len() > hostlist::MAX_NAMES {
            refuse!(
                "the list is longer than the limit of {}",
                hostlist::MAX_NAMES
            );
        }
    }
    if items.is_empty() {
        refuse!("the list is empty; leave the key out to have it derived");
    }
    Ok(items)
}

fn members(choice: &Choice, layout: &Layout) -> Result<Vec<Member>> {
    let directory = Directory::new(layout.hosts());
    let find = |item| match item {
        Item::Rank(rank) if rank < layout.size() => Ok(Member::Rank(rank)),
        Item::Rank(rank) => refuse!(
            "rank {rank} is outside the job, which has ranks 0 to {}",
            layout.size() - 1
        ),
        Item::Host(host) => match directory.find(&host)? {
            Some(node) => Ok(Member::Node(node)),
            None => refuse!(
                "host {host} is outside the job, which runs on {}",
                hostlist::brief(layout.hosts())
            ),
        },
    };
    items(choice.get_ref())?.into_iter().map(find).collect()
}

/// The members' ranks, of which none may come twice.
pub fn distinct_ranks(members: &[Member], layout: &Layout) -> Result<Vec<Rank>> {
    let (mut seen, mut all) = (vec![false; layout.size()], Vec::new());
    for rank in members.iter().flat_map(|member| member.ranks(layout)) {
        if std::mem::replace(&mut seen[rank], true) {
            refuse!("rank {rank}, on {}, is named twice", layout.host_of(rank));
        }
        all.push(rank);
    }
    Ok(all)
}
