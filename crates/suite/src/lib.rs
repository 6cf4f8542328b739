//! From a config to a plan, launched processes and collected records.
//!
//! [`config`] and [`hosts`] read the input, and [`plan`] turns it into commands without touching anything. [`execute`]
//! then sends each node's commands through the [`fleet`] to an [`agent`], and keeps what comes back in a [`folder`].

pub mod agent;
pub mod catalog;
pub mod config;
pub mod execute;
pub mod fleet;
pub mod folder;
pub mod hosts;
pub mod outcome;
pub mod plan;
mod programs;
mod progress;
pub mod summary;

/// Text as one word of a shell.
fn quote(text: &str) -> String {
    shlex::try_quote(text)
        .expect("no input may hold a NUL")
        .into_owned()
}
