//! Matrix products through cuBLASLt and hipBLASLt.

use crate::library::table;
use crate::runtime::{Handle, output};
use crate::{Element, Error, Gpu, Memory, Precision, Result, Vendor};
use cudarc::cublaslt::sys::{
    self, cublasLtMatmulDescAttributes_t as Description, cublasLtMatrixLayoutAttribute_t as Layout,
    cublasStatus_t as Status,
};
use std::ffi::c_void;
use std::ptr::from_ref;

table! {
    Blas,
    [&["libcublasLt.so", "libcublasLt.so.13", "libcublasLt.so.12"], &["libhipblaslt.so.1", "libhipblaslt.so.0"]],
    ["cublasLt", "hipblasLt"];
    fn create = ["Create"] (library: *mut Handle);
    fn destroy = ["Destroy"] (library: Handle);
    fn create_layout = ["MatrixLayoutCreate"] (layout: *mut Handle, element: i32, rows: u64, columns: u64, leading: i64);
    fn arrange = ["MatrixLayoutSetAttribute"] (layout: Handle, attribute: i32, value: *const c_void, bytes: usize);
    fn destroy_layout = ["MatrixLayoutDestroy"] (layout: Handle);
    fn create_description = ["MatmulDescCreate"] (description: *mut Handle, compute: i32, scale: i32);
    fn describe = ["MatmulDescSetAttribute"] (description: Handle, attribute: i32, value: *const c_void, bytes: usize);
    fn destroy_description = ["MatmulDescDestroy"] (description: Handle);
    fn create_preference = ["MatmulPreferenceCreate"] (preference: *mut Handle);
    fn prefer = ["MatmulPreferenceSetAttribute"] (preference: Handle, attribute: i32, value: *const c_void, bytes: usize);
    fn destroy_preference = ["MatmulPreferenceDestroy"] (preference: Handle);
    fn heuristic = ["MatmulAlgoGetHeuristic"] (
        library: Handle, description: Handle, a: Handle, b: Handle, c: Handle, d: Handle,
        preference: Handle, wanted: i32, results: *mut Heuristic, found: *mut i32
    );
    fn multiply = ["Matmul"] (
        library: Handle, description: Handle, alpha: *const u64, a: *const c_void, a_layout: Handle,
        b: *const c_void, b_layout: Handle, beta: *const u64, c: *const c_void, c_layout: Handle,
        d: *mut c_void, d_layout: Handle, algorithm: *const u64, workspace: *mut c_void, bytes: usize, stream: Handle
    );
}

/// Room for either vendor's heuristic result, which starts with the algorithm.
type Heuristic = [u64; 12];

const MAX_WORKSPACE_BYTES: i32 = 1;
const IMPLEMENTATION_MASK: i32 =
    sys::cublasLtMatmulPreferenceAttributes_t::CUBLASLT_MATMUL_PREF_IMPL_MASK as i32;
/// The most of the library's suggestions that are kept.
const ALGORITHMS: usize = 8;

/// The units that may do a product. Only NVIDIA's library can be told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Units {
    /// Whichever are fastest.
    Any,
    /// The ordinary cores.
    Plain,
    /// The tensor cores.
    Tensor,
}

impl Units {
    /// The low byte of `cublasLtNumericalImplFlags_t` has a bit for plain multiply-adds, and seven for tensor cores.
    fn mask(self) -> Option<u64> {
        [None, Some(!0xfe), Some(!0x01)][self as usize]
    }
}

/// Constants that differ between the vendors.
struct Codes {
    transpose_a: i32,
    transpose_b: i32,
    as_stored: i32,
    transposed: i32,
    not_supported: i32,
    batch_count: i32,
    batch_stride: i32,
    /// The size of a heuristic result.
    result_words: usize,
    /// What each vendor advises.
    workspace_bytes: usize,
}

fn codes(vendor: Vendor) -> Codes {
    let nvidia = Codes {
        transpose_a: Description::CUBLASLT_MATMUL_DESC_TRANSA as i32,
        transpose_b: Description::CUBLASLT_MATMUL_DESC_TRANSB as i32,
        as_stored: 0,
        transposed: 1,
        not_supported: Status::CUBLAS_STATUS_NOT_SUPPORTED as i32,
        batch_count: Layout::CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT as i32,
        batch_stride: Layout::CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET as i32,
        result_words: 12,
        workspace_bytes: 32 << 20,
    };
    let amd = Codes {
        transpose_a: 0,
        transpose_b: 1,
        as_stored: 111,
        transposed: 112,
        not_supported: 7,
        batch_count: 0,
        batch_stride: 1,
        result_words: 7,
        workspace_bytes: 128 << 20,
    };
    vendor.pick(nvidia, amd)
}

impl Blas {
    fn error(vendor: Vendor, function: String, status: i32) -> Error {
        match status == codes(vendor).not_supported {
            true => Error::Unavailable(format!("{function}: not supported on this GPU")),
            false => Error::Failed(format!("{function}: status {status}")),
        }
    }
}

/// The sizes of `D = AᵀB`. A holds `m` runs of `k` elements, B holds `n` such runs, and D holds `n` runs of `m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Shape {
    pub m: usize,
    pub n: usize,
    pub k: usize,
}

/// An object of the library's, with the function that destroys it.
struct Owned(Handle, unsafe extern "C" fn(Handle) -> i32);

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: nothing else holds the object.
        unsafe { self.1(self.0) };
    }
}

/// A product that is ready to run. It is in the TN layout, the one that tensor cores take for every type.
pub struct Gemm {
    /// First, because dropping it waits for the stream.
    workspace: Memory,
    gpu: Gpu,
    blas: &'static Blas,
    library: Owned,
    description: Owned,
    layouts: [Owned; 3],
    bytes: [usize; 3],
    /// The library's suggestions, best first.
    algorithms: Vec<Vec<u64>>,
    chosen: usize,
    one: u64,
}

impl Gpu {
    /// The memory that a [`Gemm`] takes for itself.
    pub fn gemm_workspace_bytes(&self) -> usize {
        codes(self.vendor()).workspace_bytes
    }

    /// Plans one product on any of the device's units. [`Error::Unavailable`] means that the library has no way to.
    pub fn gemm(&self, shape: Shape, precision: Precision) -> Result<Gemm> {
        self.gemms(1, shape, precision, Units::Any)
    }

    /// The same for `batch` products, whose matrices lie one after another.
    pub fn gemms(
        &self,
        batch: usize,
        Shape { m, n, k }: Shape,
        precision: Precision,
        units: Units,
    ) -> Result<Gemm> {
        let (blas, codes, [first, second]) = (
            Blas::load(self.vendor())?,
            codes(self.vendor()),
            precision.inputs(),
        );
        let workspace = self.allocate(codes.workspace_bytes)?;
        let matrices = [(first, k, m), (second, k, n), (precision.output, m, n)];
        // SAFETY: each object is live while its `Owned` is, each attribute comes with its own size, and `results` has
        // room for as many results as are asked for.
        unsafe {
            let library = Owned(output(|made| blas.create(made))?, blas.destroy);
            let layout = |(element, rows, columns): (Element, usize, usize)| {
                let made = output(|made| {
                    blas.create_layout(
                        made,
                        element.code(),
                        rows as u64,
                        columns as u64,
                        rows as i64,
                    )
                });
                let (layout, count, stride) = (
                    Owned(made?, blas.destroy_layout),
                    batch as i32,
                    (rows * columns) as i64,
                );
                if batch > 1 {
                    blas.arrange(
                        layout.0,
                        codes.batch_count,
                        from_ref(&count).cast(),
                        size_of_val(&count),
                    )?;
                    blas.arrange(
                        layout.0,
                        codes.batch_stride,
                        from_ref(&stride).cast(),
                        size_of_val(&stride),
                    )?;
                }
                Ok::<_, Error>(layout)
            };
            let layouts = [
                layout(matrices[0])?,
                layout(matrices[1])?,
                layout(matrices[2])?,
            ];
            let (compute, scale) = (precision.compute_code(self.vendor()), precision.sum.code());
            let description = Owned(
                output(|made| blas.create_description(made, compute, scale))?,
                blas.destroy_description,
            );
            for (attribute, value) in [
                (codes.transpose_a, codes.transposed),
                (codes.transpose_b, codes.as_stored),
            ] {
                blas.describe(
                    description.0,
                    attribute,
                    from_ref(&value).cast(),
                    size_of_val(&value),
                )?;
            }
            // As in SuperBench, sums of fp8 stay in the tensor cores, and are not promoted on the way.
            if self.vendor() == Vendor::Nvidia && matches!(first, Element::E4m3 | Element::E5m2) {
                blas.describe(
                    description.0,
                    Description::CUBLASLT_MATMUL_DESC_FAST_ACCUM as i32,
                    from_ref(&1_i8).cast(),
                    1,
                )?;
            }
            let preference = Owned(
                output(|made| blas.create_preference(made))?,
                blas.destroy_preference,
            );
            let mask = units
                .mask()
                .filter(|_| self.vendor() == Vendor::Nvidia)
                .map(|mask| (IMPLEMENTATION_MASK, mask));
            for (attribute, value) in [(MAX_WORKSPACE_BYTES, codes.workspace_bytes as u64)]
                .into_iter()
                .chain(mask)
            {
                blas.prefer(
                    preference.0,
                    attribute,
                    from_ref(&value).cast(),
                    size_of_val(&value),
                )?;
            }
            let ([a, b, d], mut results) = (
                layouts.each_ref().map(|layout| layout.0),
                [Heuristic::default(); ALGORITHMS],
            );
            let (wanted, room) = (ALGORITHMS as i32, results.as_mut_ptr());
            let found = output(|found| {
                blas.heuristic(
                    library.0,
                    description.0,
                    a,
                    b,
                    d,
                    d,
                    preference.0,
                    wanted,
                    room,
                    found,
                )
            })?;
            if found < 1 {
                return Err(Error::Unavailable(format!(
                    "the library has no {:?} product for this GPU",
                    precision.input
                )));
            }
            let algorithms = results
                .as_flattened()
                .chunks(codes.result_words)
                .take(found as usize)
                .map(<[u64]>::to_vec)
                .collect();
            let bytes =
                matrices.map(|(element, rows, columns)| element.bytes() * rows * columns * batch);
            Ok(Gemm {
                workspace,
                gpu: self.clone(),
                blas,
                library,
                description,
                layouts,
                bytes,
                algorithms,
                chosen: 0,
                one: precision.one(),
            })
        }
    }
}

impl Gemm {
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
            [a, b, d]
                .iter()
                .zip(self.bytes)
                .all(|(matrix, bytes)| matrix.bytes() >= bytes),
            "a matrix is too small"
        );
        self.gpu.runtime()?;
        let [a_layout, b_layout, d_layout] = self.layouts.each_ref().map(|layout| layout.0);
        let (a, b, d, workspace) = (a.address(), b.address(), d.address(), &self.workspace);
        // SAFETY: the matrices are as large as their layouts, and dropping any of them waits for the stream.
        unsafe {
            self.blas.multiply(
                self.library.0,
                self.description.0,
                &self.one,
                a,
                a_layout,
                b,
                b_layout,
                &0,
                d,
                d_layout,
                d,
                d_layout,
                self.algorithms[self.chosen].as_ptr(),
                workspace.address(),
                workspace.bytes(),
                self.gpu.stream(),
            )
        }
    }
}

#[cfg(test)]
#[test]
fn signatures_are_the_headers() {
    for (vendor, header, prefix) in [
        (Vendor::Nvidia, "cublasLt.h", "cublasLt"),
        (Vendor::Amd, "hipblaslt/hipblaslt.h", "hipblasLt"),
    ] {
        let result = format!("{prefix}MatmulHeuristicResult_t");
        let fits = format!(
            "static_assert(sizeof({result}) == {} && offsetof({result}, algo) == 0);",
            8 * codes(vendor).result_words
        );
        testkit::gpu::check_header(header, &(Blas::assertions(vendor) + &fits));
    }
}
