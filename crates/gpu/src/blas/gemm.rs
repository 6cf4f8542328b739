//! A planned product.

use super::{Blas, Description, Heuristic, Matrix, Owned, Shape, Stored, Units, codes};
use crate::runtime::output;
use crate::{Element, Error, Gpu, Memory, Precision, Result, Vendor};
use cudarc::cublaslt::sys::{cublasLtMatmulMatrixScale_t as Scale, cudaDataType_t as Data};

/// The most of the library's suggestions that are kept.
const ALGORITHMS: usize = 8;
const FP4: Stored = Stored {
    code: Data::CUDA_R_4F_E2M1 as i32,
    bits: 4,
};

/// A product that is ready to run. It is in the TN layout, the one that tensor cores take for every
/// type.
pub struct Gemm {
    /// Fields are dropped in order. This is the first, because dropping it waits for the stream.
    workspace: Memory,
    /// The factors of the blocks of A and B, which only fp4 has.
    scales: Option<Memory>,
    gpu: Gpu,
    blas: &'static Blas,
    library: Owned,
    description: Owned,
    a: Matrix,
    b: Matrix,
    d: Matrix,
    /// The library's suggestions, best first.
    algorithms: Vec<Vec<u64>>,
    chosen: usize,
    /// The number 1 in the sums' type, which is the product's alpha.
    one: u64,
}

impl Gpu {
    /// The memory that a [`Gemm`] takes for itself.
    pub fn gemm_workspace_bytes(&self) -> usize {
        codes(self.vendor()).workspace_bytes
    }

    /// Plans one product on any of the device's units. [`Error::Unavailable`] means that the
    /// library has no way to.
    pub fn gemm(&self, shape: Shape, precision: Precision) -> Result<Gemm> {
        self.gemms(1, shape, precision, Units::Any)
    }

    /// The same for `batch` products, whose matrices lie one after another.
    pub fn gemms(
        &self,
        batch: usize,
        shape: Shape,
        precision: Precision,
        units: Units,
    ) -> Result<Gemm> {
        let inputs = precision.inputs().map(Stored::from);
        let gemm = self.describe(batch, shape, inputs, precision)?;
        gemm.with_algorithms(units, &format!("{:?}", precision.input))
    }

    /// Plans `batch` products of fp4 (e2m1, two to a byte, the first in the low bits), with fp32 sums
    /// and an fp16 result. The factor of every block is 1.
    pub fn fp4_gemms(&self, batch: usize, shape: Shape) -> Result<Gemm> {
        const ONE_IN_E4M3: u8 = 0x38;
        if self.vendor() != Vendor::Nvidia || self.properties().capability < [10, 0] {
            return Err(Error::Unavailable("this GPU has no fp4".to_owned()));
        }
        let sums_and_result = Precision {
            input: Element::F16,
            sum: Element::F32,
            output: Element::F16,
        };
        let mut gemm = self.describe(batch, shape, [FP4; 2], sums_and_result)?;

        // Sixteen elements of a run share a factor, and factors are stored in tiles for 128 runs by
        // 64 elements. All are equal, so one table that is large enough serves both matrices.
        let runs = shape.m.max(shape.n).next_multiple_of(128);
        let mut scales = self.allocate(batch * runs * shape.k.next_multiple_of(64) / 16)?;
        scales.fill(ONE_IN_E4M3)?;
        let mode = Scale::CUBLASLT_MATMUL_MATRIX_SCALE_VEC16_UE4M3 as i32;
        for (mode_attribute, table_attribute) in [
            (
                Description::CUBLASLT_MATMUL_DESC_A_SCALE_MODE,
                Description::CUBLASLT_MATMUL_DESC_A_SCALE_POINTER,
            ),
            (
                Description::CUBLASLT_MATMUL_DESC_B_SCALE_MODE,
                Description::CUBLASLT_MATMUL_DESC_B_SCALE_POINTER,
            ),
        ] {
            let setter = Blas::set_description;
            let table = scales.address();
            // SAFETY: the object is a description, and the table lives as long as it does.
            unsafe {
                gemm.blas
                    .set(setter, &gemm.description, mode_attribute as i32, mode)?;
                gemm.blas
                    .set(setter, &gemm.description, table_attribute as i32, table)?;
            }
        }
        gemm.scales = Some(scales);
        gemm.with_algorithms(Units::Any, "fp4")
    }

    /// A product that has no algorithm yet.
    fn describe(
        &self,
        batch: usize,
        Shape { m, n, k }: Shape,
        [a_element, b_element]: [Stored; 2],
        precision: Precision,
    ) -> Result<Gemm> {
        let blas = Blas::load(self.vendor())?;
        Ok(Gemm {
            workspace: self.allocate(self.gemm_workspace_bytes())?,
            scales: None,
            gpu: self.clone(),
            blas,
            library: blas.new_library()?,
            a: blas.new_matrix(a_element, k, m, batch)?,
            b: blas.new_matrix(b_element, k, n, batch)?,
            d: blas.new_matrix(precision.output.into(), m, n, batch)?,
            description: blas.new_description(precision)?,
            algorithms: Vec::new(),
            chosen: 0,
            one: precision.one(),
        })
    }
}

impl Gemm {
    fn with_algorithms(mut self, units: Units, input_name: &str) -> Result<Self> {
        self.algorithms = self.suggestions(units)?;
        if self.algorithms.is_empty() {
            return Err(Error::Unavailable(format!(
                "the library has no {input_name} product for this GPU"
            )));
        }
        Ok(self)
    }

    /// Asks the library for its algorithms for this product, best first.
    fn suggestions(&self, units: Units) -> Result<Vec<Vec<u64>>> {
        let preference = self.blas.new_preference(units)?;
        let mut results = [Heuristic::default(); ALGORITHMS];
        // SAFETY: each object is live while its `Owned` is, and `results` has room for as many
        // results as are asked for.
        let found = output(|found| unsafe {
            self.blas.heuristic(
                self.library.handle,
                self.description.handle,
                self.a.layout.handle,
                self.b.layout.handle,
                self.d.layout.handle,
                self.d.layout.handle,
                preference.handle,
                ALGORITHMS as i32,
                results.as_mut_ptr(),
                found,
            )
        })?;
        // The library packs the results at its own size, which may be less than `Heuristic`'s.
        let result_words = codes(self.blas.vendor).result_words;
        let packed = results.as_flattened().chunks(result_words);
        Ok(packed
            .take(found.max(0) as usize)
            .map(|result| result.to_vec())
            .collect())
    }

    /// The number of algorithms that the library suggests.
    pub fn algorithms(&self) -> usize {
        self.algorithms.len()
    }

    /// Takes another of them than the first.
    pub fn choose(&mut self, algorithm: usize) {
        self.chosen = algorithm;
    }

    /// Queues `d = aᵀb`.
    pub fn run(&self, a: &Memory, b: &Memory, d: &mut Memory) -> Result<()> {
        assert!(
            a.bytes() >= self.a.bytes && b.bytes() >= self.b.bytes && d.bytes() >= self.d.bytes,
            "a matrix is too small"
        );
        self.gpu.make_current()?;
        // The library computes D = alpha AᵀB + beta C. With a beta of 0, D can stand in for C.
        let alpha = &self.one;
        let beta = &0;
        // SAFETY: the matrices are as large as their layouts, and dropping any of them waits for
        // the stream.
        unsafe {
            self.blas.multiply(
                self.library.handle,
                self.description.handle,
                alpha,
                a.address(),
                self.a.layout.handle,
                b.address(),
                self.b.layout.handle,
                beta,
                d.address(),
                self.d.layout.handle,
                d.address(),
                self.d.layout.handle,
                self.algorithms[self.chosen].as_ptr(),
                self.workspace.address(),
                self.workspace.bytes(),
                self.gpu.stream(),
            )
        }
    }
}
