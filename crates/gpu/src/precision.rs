//! The number types of a matrix product, and the vendors' codes for them.

use crate::Vendor;
use cudarc::cublaslt::sys::{cublasComputeType_t as Compute, cudaDataType_t as Data};

/// A matrix element's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Element {
    F32,
    F16,
    I8,
    I32,
}

impl Element {
    /// Its size.
    pub fn bytes(self) -> usize {
        match self {
            Self::F32 | Self::I32 => 4,
            Self::F16 => 2,
            Self::I8 => 1,
        }
    }

    /// Its `cudaDataType_t` or `hipDataType`, which agree.
    pub(crate) fn code(self) -> i32 {
        (match self {
            Self::F32 => Data::CUDA_R_32F,
            Self::F16 => Data::CUDA_R_16F,
            Self::I8 => Data::CUDA_R_8I,
            Self::I32 => Data::CUDA_R_32I,
        }) as i32
    }
}

/// The types of a product's inputs, sums and result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Precision {
    /// A and B.
    pub input: Element,
    /// The running sums.
    pub sum: Element,
    /// The result.
    pub output: Element,
}

impl Precision {
    /// Its `cublasComputeType_t` or `hipblasComputeType_t`.
    pub(crate) fn compute_code(self, vendor: Vendor) -> i32 {
        match self.sum {
            Element::I32 => vendor.pick(Compute::CUBLAS_COMPUTE_32I as i32, 9),
            _ => vendor.pick(Compute::CUBLAS_COMPUTE_32F as i32, 2),
        }
    }

    /// The bytes of the number 1 in the sums' type.
    pub(crate) fn one(self) -> u64 {
        if self.sum == Element::I32 { 1 } else { 1_f32.to_bits().into() }
    }
}
