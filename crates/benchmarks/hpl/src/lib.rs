//! The parts of hpl that need no MPI job: what it is asked to solve.

#![allow(missing_docs, reason = "only the program and the fuzzer use it")]

pub mod declaration;
pub mod input;
pub mod problem;
