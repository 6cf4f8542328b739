//! Reads the figures of a summary, ours or SuperBench's, for a diagnosis.

use super::builder::Builder;
use super::{Figure, FigureId, Place, Results, Sample};
use indexmap::IndexSet;
use record::superbench::{self, Name, Summary};
use record::{Fields, Part, Subject, Tags};
use std::rc::Rc;

/// What a name stands for. A summary can have millions of names, so this is small.
#[derive(Clone, Copy)]
enum Meaning {
    /// Nothing that a part is judged by.
    Nothing,
    ReturnCode,
    Figure {
        /// Its number in the results.
        figure: u32,
        /// Its number among the different subjects.
        subject: u32,
    },
}

impl Results {
    /// The figures of a summary that parts can be judged by, and its return codes.
    pub fn from_summary(summary: &Summary) -> Self {
        let mut builder = Builder::default();
        builder.results.nodes = summary.nodes.clone();
        builder.results.conditions.insert(Vec::new());
        if let Some(notes) = &summary.notes {
            builder.results.kinds = notes.kinds.clone().into_iter().collect();
            builder.results.suspects = notes.suspects.clone();
            builder.results.excused = notes.skipped.clone();
        }
        let mut subjects = IndexSet::new();
        let meanings: Vec<Meaning> = summary
            .metrics
            .iter()
            .map(|name| meaning(summary, name, &mut subjects, &mut builder))
            .collect();

        for (node, row) in summary.nodes.iter().zip(&summary.rows) {
            for entry in row {
                let text = &summary.metrics[entry.metric];
                match meanings[entry.metric] {
                    Meaning::Nothing => {}
                    Meaning::ReturnCode => add_return_code(&mut builder, text, node, entry.value),
                    Meaning::Figure { figure, subject } => {
                        let place = place(
                            summary,
                            &Name::parse(text),
                            node,
                            &subjects[subject as usize],
                            &mut builder,
                        );
                        let sample = Sample {
                            started: 0,
                            place,
                            value: entry.value,
                            conditions: 0,
                            is_sound: true,
                            lacks_network: false,
                            extras: None,
                        };
                        builder.results.figures[figure as usize]
                            .samples
                            .push(sample);
                    }
                }
            }
        }
        builder.finish()
    }
}

fn meaning(
    summary: &Summary,
    text: &str,
    subjects: &mut IndexSet<Subject>,
    builder: &mut Builder,
) -> Meaning {
    let name = Name::parse(text);
    if name.is_return_code() {
        return Meaning::ReturnCode;
    }
    // A pair of hosts that the summary lacks says nothing of the node on whose line it stands.
    if let Some(pair) = name.pair
        && pair
            .split_hosts(|host| summary.nodes.contains(host))
            .is_none()
    {
        return Meaning::Nothing;
    }
    // Where there are notes, they list every figure.
    let (note, better) = match &summary.notes {
        Some(notes) => {
            let note = notes.of(text);
            (note, note.map(|note| note.better))
        }
        None => (None, superbench::guess_direction(&name)),
    };
    let Some(better) = better else {
        return Meaning::Nothing;
    };
    let mut tags = Tags::default();
    match note.and_then(|note| note.tags.clone()) {
        Some(noted) => {
            tags.role = noted.role;
            tags.subject = noted.of;
            tags.family = noted.family;
        }
        None => superbench::guess_tags(&name, &mut tags),
    }
    if !tags.role.is_compared() {
        return Meaning::Nothing;
    }

    let id = FigureId {
        benchmark: name.benchmark.to_owned(),
        case: name.metric.to_owned(),
        metric: String::new(),
        params: Fields::new(),
        unit: note.map(|note| note.unit.clone()).unwrap_or_default(),
    };
    let figure = builder.figure_number(id, |id| Figure {
        id,
        name: name.metric.to_owned(),
        better,
        role: tags.role,
        family: tags.family,
        sweep: None,
        samples: Vec::new(),
    });
    Meaning::Figure {
        figure: figure as u32,
        subject: subjects.insert_full(tags.subject).0 as u32,
    }
}

fn place(
    summary: &Summary,
    name: &Name,
    node: &str,
    subject: &Subject,
    builder: &mut Builder,
) -> Rc<Place> {
    if let Some(pair) = name.pair
        && let Some((from, to)) = pair.split_hosts(|host| summary.nodes.contains(host))
    {
        let part = Part::Pair {
            from: from.to_owned(),
            to: to.to_owned(),
            rank: name.rank,
        };
        return Rc::new(Place {
            label: String::new(),
            part,
        });
    }
    let process = match name.rank {
        Some(rank) => Part::Rank {
            host: node.to_owned(),
            rank,
        },
        None => Part::host(node),
    };
    let part = match subject {
        // Such a figure stands on the line of the node that it is of.
        Subject::Host(_) | Subject::Part(_) => process,
        _ => subject.part(&process, &Part::host(node)),
    };
    builder.share(Place {
        label: String::new(),
        part,
    })
}

fn add_return_code(builder: &mut Builder, text: &str, node: &str, code: f64) {
    let benchmark = Name::parse(text).benchmark;
    // A node that the benchmark blames has a code for that reason, and has not failed.
    let is_blamed = code != 0.0
        && builder.results.suspects.iter().any(|suspect| {
            suspect.benchmark.as_deref() == Some(benchmark) && suspect.part.node() == Some(node)
        });
    let failure = if code == 0.0 || is_blamed {
        None
    } else {
        Some(format!("{text} is {code}"))
    };
    builder.add_attempt(text, benchmark, node, failure);
}
