//! `placement.toml`: an offeror's choices, as written. `plan` holds them to the rules.

use crate::names::Directory;
use crate::{Error, Layout, Rank, Result, hostlist, text};
use base::refuse;
use serde::Deserialize;
use std::path::{Path, PathBuf};
use toml::{Spanned, Value};

/// The placement file to use when none is named: `$SHAKEDOWN_PLACEMENT`, then `./placement.toml` if
/// it is there.
pub fn default_path() -> Option<PathBuf> {
    if let Some(named) = std::env::var_os("SHAKEDOWN_PLACEMENT")
        && !named.is_empty()
    {
        return Some(named.into());
    }
    // A link that leads nowhere counts as there, so that it is refused and not passed over.
    let local = PathBuf::from("placement.toml");
    match local.symlink_metadata() {
        Ok(_) => Some(local),
        Err(_) => None,
    }
}

/// A rank, a host list, or an array of those.
pub type Choice = Spanned<Value>;

/// The whole file, with a table for each benchmark.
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

impl Choices {
    /// Every choice that the file makes.
    fn all(&self) -> impl Iterator<Item = &Choice> {
        let keys = [
            &self.mmps.reference,
            &self.mmps.neighbors,
            &self.aggregate.reference,
            &self.aggregate.neighbors,
            &self.pingpong.intranode,
            &self.pingpong.nearest,
            &self.pingpong.farthest,
            &self.bisection.half,
            &self.collectives.half,
        ];
        keys.into_iter().flatten()
    }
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
    pub fn first_rank(self, layout: &Layout) -> Rank {
        match self {
            Self::Rank(rank) => rank,
            Self::Node(node) => layout.ranks_on(node)[0],
        }
    }

    pub fn ranks(self, layout: &Layout) -> Vec<Rank> {
        match self {
            Self::Rank(rank) => vec![rank],
            Self::Node(node) => layout.ranks_on(node).to_vec(),
        }
    }
}

/// A placement file. The default stands for no file: it has an empty path and makes no choices.
#[derive(Debug, Default)]
pub struct Placement {
    pub path: PathBuf,
    /// The text is kept to find the line of a choice that is refused.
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
        // A malformed choice is refused at once, even if it is for another benchmark.
        for choice in placement.choices.all() {
            items(choice.get_ref()).map_err(|error| placement.locate(error, choice))?;
        }
        Ok(placement)
    }

    /// Whether a choice is of ranks or adapters, and not of whole hosts.
    pub fn names_ranks(&self) -> bool {
        let mut all = self
            .choices
            .all()
            .flat_map(|choice| items(choice.get_ref()))
            .flatten();
        all.any(|item| match item {
            Item::Rank(_) => true,
            Item::Host(host) => host.contains(':'),
        })
    }

    /// The topology file that it names, which is relative to itself.
    pub fn topology(&self) -> Option<PathBuf> {
        let named = self.choices.topology.as_ref()?;
        let folder = self.path.parent()?;
        Some(folder.join(named))
    }

    /// Says where a refused topology came from: a placement file may be read without being asked
    /// for.
    pub(crate) fn with_origin(&self, error: Error) -> Error {
        error.with_remark(format_args!("{} names that topology", self.path.display()))
    }

    /// Finds a choice's members in the job and hands them to `rule`. A refusal gets the choice's
    /// file and line. The result is `None` when the file does not make the choice.
    pub fn apply<T>(
        &self,
        choice: &Option<Choice>,
        layout: &Layout,
        rule: impl FnOnce(&[Member]) -> Result<T>,
    ) -> Result<Option<T>> {
        let Some(choice) = choice else {
            return Ok(None);
        };
        match members(choice, layout).and_then(|members| rule(&members)) {
            Ok(chosen) => Ok(Some(chosen)),
            Err(error) => Err(self.locate(error, choice)),
        }
    }

    fn locate(&self, error: Error, choice: &Choice) -> Error {
        error
            .at(text::line_of(&self.text, choice.span().start))
            .in_file(&self.path)
    }
}

/// One item of a choice, as written.
enum Item {
    Rank(Rank),
    Host(String),
}

fn items(value: &Value) -> Result<Vec<Item>> {
    let values = match value {
        Value::Array(values) => values.as_slice(),
        single => std::slice::from_ref(single),
    };
    let mut items = Vec::new();
    for value in values {
        match value {
            Value::Integer(rank) if *rank >= 0 => items.push(Item::Rank(*rank as Rank)),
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

/// The rank that is kept to an adapter such as `n5:mlx5_3`.
fn rank_of_adapter(name: &str, directory: &Directory, layout: &Layout) -> Result<Member> {
    if let Some((host, adapter)) = name.rsplit_once(':')
        && let Some(node) = directory.find(host)?
        && let Some(rank) = layout.rank_at(node, adapter)
    {
        return Ok(Member::Rank(rank));
    }
    refuse!(
        "no rank is kept to the adapter {name}; start one for each with `shakedown bind --adapters all`"
    )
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
            None if host.contains(':') => rank_of_adapter(&host, &directory, layout),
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
    let mut seen = vec![false; layout.size()];
    let mut all = Vec::new();
    for rank in members.iter().flat_map(|member| member.ranks(layout)) {
        if seen[rank] {
            refuse!("rank {rank}, on {}, is named twice", layout.host_of(rank));
        }
        seen[rank] = true;
        all.push(rank);
    }
    Ok(all)
}
