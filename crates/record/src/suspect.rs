//! A finding about a part, whichever benchmark, reading or comparison it comes from.

use crate::{Part, format1};
use serde::{Deserialize, Serialize};

/// A line names so many of the parts that are like the suspect.
const ALTERNATIVES_SHOWN: usize = 3;

/// What is wrong with a suspect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Fault {
    /// The part itself is slow or broken.
    InPart,
    /// The part works, and is plugged in elsewhere than the topology says.
    Miscabled,
    /// A pair of nodes is slow or broken, and no one part between them explains that.
    Unexplained,
}

/// A finding about a part. It is no failure of the run that found it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
#[non_exhaustive]
pub struct Suspect {
    /// The part.
    pub part: Part,
    /// What is wrong with it.
    pub fault: Fault,
    /// What was measured.
    pub evidence: String,
    /// The parts that no measurement tells from it, each as its kind and name.
    pub or: Vec<String>,
    /// The benchmark that named it. It is `None` in that benchmark's own record, and for a part
    /// that was found by comparison with its peers.
    pub benchmark: Option<String>,
}

impl Suspect {
    /// A part that is itself at fault, and that no other part is like.
    pub fn new(part: Part, evidence: String) -> Self {
        Self {
            part,
            fault: Fault::InPart,
            evidence,
            or: Vec::new(),
            benchmark: None,
        }
    }

    /// The same suspect with another fault.
    pub fn with_fault(self, fault: Fault) -> Self {
        Self { fault, ..self }
    }

    /// The word that follows `SUSPECT`.
    pub fn kind(&self) -> &str {
        match self.fault {
            Fault::InPart => self.part.kind(),
            Fault::Miscabled => "miscabled",
            Fault::Unexplained => "pair",
        }
    }

    /// Its kind and name, such as `host n3`.
    pub fn title(&self) -> String {
        format!("{} {}", self.kind(), self.part.name())
    }

    /// The node to keep jobs off, if there is one.
    pub fn node_to_exclude(&self) -> Option<&str> {
        match self.fault {
            Fault::InPart => self.part.node(),
            _ => None,
        }
    }

    /// The line that the benchmark which found it prints.
    pub fn line(&self) -> String {
        let mut line = format!("SUSPECT {}", self.title());
        for other in self.or.iter().take(ALTERNATIVES_SHOWN) {
            line += &format!(" or {other}");
        }
        if self.or.len() > ALTERNATIVES_SHOWN {
            line += &format!(" or {} more alike", self.or.len() - ALTERNATIVES_SHOWN);
        }
        format!("{line}: {}", self.evidence)
    }

    /// Its evidence as it stands beside that of other benchmarks.
    pub fn full_evidence(&self) -> String {
        let mut text = match &self.benchmark {
            Some(benchmark) => format!("{benchmark}: {}", self.evidence),
            None => self.evidence.clone(),
        };
        for other in self.or.iter().take(ALTERNATIVES_SHOWN) {
            text += &format!(", or {other}");
        }
        text
    }
}

/// The JSON form. Scripts read `kind` and `name`; the first releases wrote no `part`.
#[derive(Clone, Serialize, Deserialize)]
struct Stored {
    kind: String,
    name: String,
    evidence: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    or: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    benchmark: Option<String>,
    #[serde(default)]
    part: Option<Part>,
}

impl From<Suspect> for Stored {
    fn from(suspect: Suspect) -> Self {
        Self {
            kind: suspect.kind().to_owned(),
            name: suspect.part.name(),
            evidence: suspect.evidence,
            or: suspect.or,
            benchmark: suspect.benchmark,
            part: Some(suspect.part),
        }
    }
}

impl From<Stored> for Suspect {
    fn from(stored: Stored) -> Self {
        let fault = match stored.kind.as_str() {
            "miscabled" => Fault::Miscabled,
            "pair" => Fault::Unexplained,
            _ => Fault::InPart,
        };
        let part = match stored.part {
            Some(part) => part,
            None => format1::suspect_part(&stored.kind, &stored.name),
        };
        Self {
            part,
            fault,
            evidence: stored.evidence,
            or: stored.or,
            benchmark: stored.benchmark,
        }
    }
}
