//! The number types of matrices and messages, and the vendors' codes for them.

use crate::Vendor;
use cudarc::cublaslt::sys::{cublasComputeType_t as Compute, cudaDataType_t as Data};

/// An element's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Element {
    F64,
    F32,
    /// An `F32` of which a product uses 11 bits.
    Tf32,
    F16,
    Bf16,
    E4m3,
    E5m2,
    /// gfx94x's form, whose exponent's bias is one more.
    E4m3Fnuz,
    I8,
    U8,
    I32,
    I64,
}

impl Element {
    /// The size of one element.
    pub fn bytes(self) -> usize {
        match self {
            Self::F64 | Self::I64 => 8,
            Self::F32 | Self::Tf32 | Self::I32 => 4,
            Self::F16 | Self::Bf16 => 2,
            Self::E4m3 | Self::E5m2 | Self::E4m3Fnuz | Self::I8 | Self::U8 => 1,
        }
    }

    /// Its `cudaDataType_t` or `hipDataType`, which agree.
    pub(crate) fn code(self) -> i32 {
        const HIP_R_8F_E4M3_FNUZ: i32 = 1000;
        let code = match self {
            Self::F64 => Data::CUDA_R_64F,
            Self::F32 | Self::Tf32 => Data::CUDA_R_32F,
            Self::F16 => Data::CUDA_R_16F,
            Self::Bf16 => Data::CUDA_R_16BF,
            Self::E4m3 => Data::CUDA_R_8F_E4M3,
            Self::E5m2 => Data::CUDA_R_8F_E5M2,
            Self::E4m3Fnuz => return HIP_R_8F_E4M3_FNUZ,
            Self::I8 => Data::CUDA_R_8I,
            Self::U8 => Data::CUDA_R_8U,
            Self::I32 => Data::CUDA_R_32I,
            Self::I64 => Data::CUDA_R_64I,
        };
        code as i32
    }
}

/// The types of a product's inputs, sums and result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Precision {
    /// The type of A, and as a rule of B.
    pub input: Element,
    /// The type of the running sums.
    pub sum: Element,
    /// The type of the result.
    pub output: Element,
}

impl Precision {
    /// The types of A and B. No library multiplies two `E5m2`.
    pub fn inputs(self) -> [Element; 2] {
        match self.input {
            Element::E5m2 => [Element::E5m2, Element::E4m3],
            input => [input, input],
        }
    }

    /// Its `cublasComputeType_t` or `hipblasComputeType_t`.
    pub(crate) fn compute_code(self, vendor: Vendor) -> i32 {
        const HIPBLAS_COMPUTE_16F: i32 = 0;
        const HIPBLAS_COMPUTE_32F: i32 = 2;
        const HIPBLAS_COMPUTE_32F_FAST_TF32: i32 = 6;
        const HIPBLAS_COMPUTE_64F: i32 = 7;
        const HIPBLAS_COMPUTE_32I: i32 = 9;
        let (nvidia, amd) = match (self.input, self.sum) {
            (Element::Tf32, _) => (
                Compute::CUBLAS_COMPUTE_32F_FAST_TF32,
                HIPBLAS_COMPUTE_32F_FAST_TF32,
            ),
            (_, Element::F16) => (Compute::CUBLAS_COMPUTE_16F, HIPBLAS_COMPUTE_16F),
            (_, Element::F64) => (Compute::CUBLAS_COMPUTE_64F, HIPBLAS_COMPUTE_64F),
            (_, Element::I32) => (Compute::CUBLAS_COMPUTE_32I, HIPBLAS_COMPUTE_32I),
            _ => (Compute::CUBLAS_COMPUTE_32F, HIPBLAS_COMPUTE_32F),
        };
        vendor.pick(nvidia as i32, amd)
    }

    /// The bytes of the number 1 in the sums' type.
    pub(crate) fn one(self) -> u64 {
        const ONE_IN_F16: u64 = 0x3c00;
        match self.sum {
            Element::I32 => 1,
            Element::F16 => ONE_IN_F16,
            Element::F64 => 1_f64.to_bits(),
            _ => 1_f32.to_bits().into(),
        }
    }
}
