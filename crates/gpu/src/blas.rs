//! Matrix products through cuBLASLt and hipBLASLt.

use crate::library::table;
use crate::runtime::{Handle, output};
use crate::{Element, Error, Gpu, Memory, Precision, Result, Vendor};
use cudarc::cublaslt::sys::{cublasLtMatmulDescAttributes_t as Description, cublasStatus_t as Status};
use std::ffi::c_void;
use std::ptr::from_ref;

table! {
    Blas,
    [&["libcublasLt.so", "libcublasLt.so.13", "libcublasLt.so.12"], &["libhipblaslt.so.1", "libhipblaslt.so.0"]],
    ["cublasLt", "hipblasLt"];
    fn create = ["Create"] (library: *mut Handle);
    fn destroy = ["Destroy"] (library: Handle);
    fn create_layout = ["MatrixLayoutCreate"] (layout: *mut Handle, element: i32, rows: u64, columns: u64, leading: i64);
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
        d: *mut c_void, d_layout: Handle, algorithm: *const Heuristic, workspace: *mut c_void, bytes: usize, stream: Handle
    );
}

/// Room for either vendor's heuristic result, which starts with the algorithm.
type Heuristic = [u64; 12];

const MAX_WORKSPACE_BYTES: i32 = 1;

/// Constants that differ between the vendors.
struct Codes {
    transpose_a: i32,
    transpose_b: i32,
    as_stored: i32,
    transposed: i32,
    not_supported: i32,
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
        workspace_bytes: 32 << 20,
    };
    let amd = Codes {
        transpose_a: 0,
        transpose_b: 1,
        as_stored: 111,
        transposed: 112,
        not_supported: 7,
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
    algorithm: Heuristic,
    one: u64,
}

impl Gpu {
    /// The memory that a [`Gemm`] takes for itself.
    pub fn gemm_workspace_bytes(&self) -> usize {
        codes(self.vendor()).workspace_bytes
    }

    /// Plans a product with the library's first choice of algorithm. [`Error::Unavailable`] means that it has none.
    pub fn gemm(&self, Shape { m, n, k }: Shape, precision: Precision) -> Result<Gemm> {
        let (blas, codes) = (Blas::load(self.vendor())?, codes(self.vendor()));
        let workspace = self.allocate(codes.workspace_bytes)?;
        let matrices = [(precision.input, k, m), (precision.input, k, n), (precision.output, m, n)];
        // SAFETY: each object is live while its `Owned` is, and each attribute comes with its own size.
        unsafe {
            let library = Owned(output(|made| blas.create(made))?, blas.destroy);
            let layout = |(element, rows, columns): (Element, usize, usize)| {
                let made =
                    output(|made| blas.create_layout(made, element.code(), rows as u64, columns as u64, rows as i64));
                made.map(|made| Owned(made, blas.destroy_layout))
            };
            let layouts = [layout(matrices[0])?, layout(matrices[1])?, layout(matrices[2])?];
            let (compute, scale) = (precision.compute_code(self.vendor()), precision.sum.code());
            let description =
                Owned(output(|made| blas.create_description(made, compute, scale))?, blas.destroy_description);
            for (attribute, value) in [(codes.transpose_a, codes.transposed), (codes.transpose_b, codes.as_stored)] {
                blas.describe(description.0, attribute, from_ref(&value).cast(), size_of_val(&value))?;
            }
            let preference = Owned(output(|made| blas.create_preference(made))?, blas.destroy_preference);
            blas.prefer(
                preference.0,
                MAX_WORKSPACE_BYTES,
                from_ref(&codes.workspace_bytes).cast(),
                size_of::<usize>(),
            )?;
            let ([a, b, d], mut algorithm) = (layouts.each_ref().map(|layout| layout.0), Heuristic::default());
            if output(|found| {
                blas.heuristic(library.0, description.0, a, b, d, d, preference.0, 1, &mut algorithm, found)
            })? < 1
            {
                return Err(Error::Unavailable(format!(
                    "the library has no {:?} product for this GPU",
                    precision.input
                )));
            }
            let bytes = matrices.map(|(element, rows, columns)| element.bytes() * rows * columns);
            Ok(Gemm {
                workspace,
                gpu: self.clone(),
                blas,
                library,
                description,
                layouts,
                bytes,
                algorithm,
                one: precision.one(),
            })
        }
    }
}

impl Gemm {
    /// Queues `d = aᵀb`.
    pub fn run(&self, a: &Memory, b: &Memory, d: &mut Memory) -> Result<()> {
        assert!(
            [a, b, d].iter().zip(self.bytes).all(|(matrix, bytes)| matrix.bytes() >= bytes),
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
                &self.algorithm,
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
    for (vendor, header, prefix) in
        [(Vendor::Nvidia, "cublasLt.h", "cublasLt"), (Vendor::Amd, "hipblaslt/hipblaslt.h", "hipblasLt")]
    {
        let result = format!("{prefix}MatmulHeuristicResult_t");
        let fits =
            format!("static_assert(sizeof({result}) <= {} && offsetof({result}, algo) == 0);", size_of::<Heuristic>());
        testkit::gpu::check_header(header, &(Blas::assertions(vendor) + &fits));
    }
}
