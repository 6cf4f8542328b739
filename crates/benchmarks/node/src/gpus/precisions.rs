//! The types of a product's inputs, sums and result that the benchmarks use.

use gpu::Element::{self, Bf16, E4m3, E4m3Fnuz, E5m2, F16, F32, F64, I8, I32, Tf32};
use gpu::Precision;

const fn precision(input: Element, sum: Element, output: Element) -> Precision {
    Precision { input, sum, output }
}

pub const FP64: Precision = precision(F64, F64, F64);
pub const FP32: Precision = precision(F32, F32, F32);
pub const TF32: Precision = precision(Tf32, F32, F32);
pub const FP16: Precision = precision(F16, F32, F16);
pub const FP16_WITH_FP16_SUMS: Precision = precision(F16, F16, F16);
pub const FP16_WITH_FP32_RESULT: Precision = precision(F16, F32, F32);
pub const BF16: Precision = precision(Bf16, F32, Bf16);
pub const FP8_E4M3: Precision = precision(E4m3, F32, F16);
pub const FP8_E4M3_FNUZ: Precision = precision(E4m3Fnuz, F32, F16);
pub const FP8_E5M2: Precision = precision(E5m2, F32, F16);
pub const INT8: Precision = precision(I8, I32, I32);
