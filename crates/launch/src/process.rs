//! A command that the driver builds, and that an agent on a node starts.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

/// A command.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Process {
    /// Its own variables.
    pub environment: BTreeMap<String, String>,
    /// Shell text that stands before it. No shell reads anything else.
    pub prefix: String,
    /// The program and its arguments.
    pub words: Vec<Word>,
    /// How it stands to the Slurm step that the agent runs in.
    pub step: StepUse,
}

/// How a process stands to the Slurm step that starts it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum StepUse {
    /// It keeps the step's variables, if there is a step.
    #[default]
    Stays,
    /// It is an srun, which must not take the step for its limits.
    StartsAnother,
    /// It is an MPI job within its node, which must not take the step's tasks for its ranks.
    Ignores,
}

/// A word of a command. Only the node knows the paths in it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Word {
    /// Plain text.
    Text(String),
    /// The path of one of Shakedown's programs.
    Program(String),
    /// The path of a file that the driver sent along.
    Input {
        /// The text before the path.
        before: String,
        /// The file's name.
        name: String,
    },
    /// A path in the process's own folder, whose files go back to the driver.
    Output {
        /// The text before the path.
        before: String,
        /// The file's name.
        name: String,
    },
}

/// Text as one word of a shell.
pub fn quote(text: &str) -> String {
    shlex::try_quote(text)
        .expect("no input may hold a NUL")
        .into_owned()
}

impl Word {
    /// The word as the program gets it, given the node's folders.
    pub fn resolve(&self, programs: &Path, inputs: &Path, outputs: &Path) -> OsString {
        let (before, path) = match self {
            Self::Text(text) => return text.into(),
            Self::Program(name) => ("", programs.join(name)),
            Self::Input { before, name } => (before.as_str(), inputs.join(name)),
            Self::Output { before, name } => (before.as_str(), outputs.join(name)),
        };
        let mut word = OsString::from(before);
        word.push(path);
        word
    }

    fn display(&self, programs: &Path) -> String {
        match self {
            Self::Text(text) => match text.split_once('=') {
                Some((key, value)) if quote(key) == key => format!("{key}={}", quote(value)),
                _ => quote(text),
            },
            Self::Program(name) => quote(&programs.join(name).to_string_lossy()),
            Self::Input { before, name } => format!("{before}$IN/{name}"),
            Self::Output { before, name } => format!("{before}$OUT/{name}"),
        }
    }
}

impl Process {
    /// Adds a word of plain text.
    pub fn arg(&mut self, word: impl Into<String>) {
        self.words.push(Word::Text(word.into()));
    }

    /// Adds several words of plain text.
    pub fn args<'a>(&mut self, words: impl IntoIterator<Item = &'a str>) {
        for word in words {
            self.arg(word);
        }
    }

    /// Adds the path of a file that the driver sends along, after some text.
    pub fn input(&mut self, before: &str, name: &str) {
        self.words.push(Word::Input {
            before: before.to_owned(),
            name: name.to_owned(),
        });
    }

    /// Adds the path of a file that goes back to the driver, after some text.
    pub fn output(&mut self, before: &str, name: &str) {
        self.words.push(Word::Output {
            before: before.to_owned(),
            name: name.to_owned(),
        });
    }

    /// The command as a shell would take it. `$IN` and `$OUT` stand for temporary folders.
    pub fn display(&self, programs: &Path) -> String {
        let mut words = Vec::new();
        for (name, value) in &self.environment {
            words.push(format!("{name}={}", quote(value)));
        }
        if !self.prefix.is_empty() {
            words.push(self.prefix.clone());
        }
        for word in &self.words {
            words.push(word.display(programs));
        }
        words.join(" ")
    }
}
