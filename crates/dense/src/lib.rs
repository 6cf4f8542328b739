//! Dense matrices, and their products through the BLAS that a node has.
//!
//! A matrix is stored column by column, as the BLAS has it. Each product runs on the thread that
//! calls it, so that the caller decides what each core does.

#[allow(unsafe_code)]
mod blas;
#[allow(unsafe_code)]
mod library;
#[allow(unsafe_code)]
mod matrix;

pub use blas::{Blas, Real};
pub use matrix::{Block, BlockMut, Storage};
