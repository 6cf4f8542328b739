//! The classic cuBLAS functions that SuperBench times by name.

use crate::library::{Edition, table};
use crate::runtime::{Handle, output};
use crate::{Element, Error, Gpu, Memory, Result, Shape, Vendor};
use cudarc::cublaslt::sys::{cublasComputeType_t as Compute, cublasStatus_t as Status};
use std::ffi::c_void;

const EDITION: Edition = Edition {
    file: |major| format!("libcublas.so.{major}"),
    prefix: "cublas",
};

table! {
    struct Library;
    nvidia = EDITION;
    amd = EDITION;
    fn create = ["Create_v2"] (library: *mut Handle);
    fn destroy = ["Destroy_v2"] (library: Handle);
    fn set_stream = ["SetStream_v2"] (library: Handle, stream: Handle);
    fn sgemm = ["Sgemm_v2"] (
        library: Handle, transpose_a: i32, transpose_b: i32, m: i32, n: i32, k: i32,
        alpha: *const Scalar, a: *const c_void, lda: i32, b: *const c_void, ldb: i32,
        beta: *const Scalar, c: *mut c_void, ldc: i32
    );
    fn cgemm = ["Cgemm_v2"] (
        library: Handle, transpose_a: i32, transpose_b: i32, m: i32, n: i32, k: i32,
        alpha: *const Scalar, a: *const c_void, lda: i32, b: *const c_void, ldb: i32,
        beta: *const Scalar, c: *mut c_void, ldc: i32
    );
    fn sgemm_batched = ["SgemmStridedBatched"] (
        library: Handle, transpose_a: i32, transpose_b: i32, m: i32, n: i32, k: i32,
        alpha: *const Scalar, a: *const c_void, lda: i32, a_stride: i64,
        b: *const c_void, ldb: i32, b_stride: i64,
        beta: *const Scalar, c: *mut c_void, ldc: i32, c_stride: i64, batch: i32
    );
    fn cgemm_3m_batched = ["Cgemm3mStridedBatched"] (
        library: Handle, transpose_a: i32, transpose_b: i32, m: i32, n: i32, k: i32,
        alpha: *const Scalar, a: *const c_void, lda: i32, a_stride: i64,
        b: *const c_void, ldb: i32, b_stride: i64,
        beta: *const Scalar, c: *mut c_void, ldc: i32, c_stride: i64, batch: i32
    );
    fn gemm_ex = ["GemmEx"] (
        library: Handle, transpose_a: i32, transpose_b: i32, m: i32, n: i32, k: i32,
        alpha: *const Scalar, a: *const c_void, a_type: i32, lda: i32,
        b: *const c_void, b_type: i32, ldb: i32,
        beta: *const Scalar, c: *mut c_void, c_type: i32, ldc: i32, compute: i32, algorithm: i32
    );
    fn gemm_ex_batched = ["GemmStridedBatchedEx"] (
        library: Handle, transpose_a: i32, transpose_b: i32, m: i32, n: i32, k: i32,
        alpha: *const Scalar, a: *const c_void, a_type: i32, lda: i32, a_stride: i64,
        b: *const c_void, b_type: i32, ldb: i32, b_stride: i64,
        beta: *const Scalar, c: *mut c_void, c_type: i32, ldc: i32, c_stride: i64, batch: i32,
        compute: i32, algorithm: i32
    );
}

impl Library {
    fn error(_: Vendor, function: String, status: i32) -> Error {
        if status == Status::CUBLAS_STATUS_NOT_SUPPORTED as i32 {
            Error::Unavailable(format!("{function}: not supported on this GPU"))
        } else {
            Error::Failed(format!("{function}: status {status}"))
        }
    }
}

/// A `cuComplex`, whose start is also a `float`.
#[repr(C, align(8))]
struct Scalar {
    real: f32,
    imaginary: f32,
}

/// `CUBLAS_GEMM_DEFAULT` and `CUBLAS_GEMM_DEFAULT_TENSOR_OP`.
const DEFAULT_ALGORITHM: i32 = -1;
const TENSOR_ALGORITHM: i32 = 99;

/// One of the library's functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Function {
    Sgemm,
    Cgemm,
    GemmEx,
    SgemmStridedBatched,
    Cgemm3mStridedBatched,
    GemmStridedBatchedEx,
}

/// The arguments of `C = op(A) op(B) + beta C`. Matrices are stored by columns, with no padding.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    /// What to call.
    pub function: Function,
    /// C is `m` by `n`, and each entry has `k` terms.
    pub shape: Shape,
    /// The number of products, which is 1 unless the function is a batched one.
    pub batch: usize,
    /// Whether A is stored transposed.
    pub transposes_a: bool,
    /// Whether B is.
    pub transposes_b: bool,
    /// The factor of C's old value.
    pub beta: f32,
    /// The type of the numbers. It is `F32` but for the two `Ex` functions, which also take `F16`.
    pub element: Element,
    /// Whether the `Ex` functions are asked to use tensor cores.
    pub uses_tensor_cores: bool,
}

impl Call {
    /// The numbers in an entry: two if it is complex, and else one.
    pub fn parts(&self) -> usize {
        match self.function {
            Function::Cgemm | Function::Cgemm3mStridedBatched => 2,
            _ => 1,
        }
    }

    /// The bytes of A, B and C.
    pub fn bytes(&self) -> [usize; 3] {
        let Shape { m, n, k } = self.shape;
        let entry_bytes = self.parts() * self.element.bytes();
        [m * k, k * n, m * n].map(|entries| entries * self.batch * entry_bytes)
    }
}

/// A handle of the library's, on one GPU's stream.
pub struct Cublas {
    gpu: Gpu,
    library: &'static Library,
    handle: Handle,
}

impl Cublas {
    /// Loads the library.
    pub fn new(gpu: &Gpu) -> Result<Self> {
        if gpu.vendor() != Vendor::Nvidia {
            return Err(Error::Unavailable("needs an NVIDIA GPU".to_owned()));
        }
        let library = Library::load(Vendor::Nvidia)?;
        gpu.make_current()?;
        let cublas = Self {
            gpu: gpu.clone(),
            library,
            // SAFETY: it only writes the handle.
            handle: output(|made| unsafe { library.create(made) })?,
        };
        // SAFETY: the handle is live, and holds a clone of the stream's `Gpu`.
        unsafe { library.set_stream(cublas.handle, gpu.stream())? };
        Ok(cublas)
    }

    /// Queues a call.
    ///
    /// # Panics
    /// When a matrix is too small, a size is beyond 32 bits, or the function lacks the type.
    #[rustfmt::skip] // An argument to a line would hide how the six calls differ.
    pub fn queue(&self, call: &Call, a: &Memory, b: &Memory, c: &mut Memory) -> Result<()> {
        let [a_bytes, b_bytes, c_bytes] = call.bytes();
        assert!(a.bytes() >= a_bytes && b.bytes() >= b_bytes && c.bytes() >= c_bytes);
        let takes_types = matches!(call.function, Function::GemmEx | Function::GemmStridedBatchedEx);
        assert!(call.batch > 0 && (takes_types || call.element == Element::F32));
        let sizes = [call.shape.m, call.shape.n, call.shape.k, call.batch];
        let [m, n, k, batch] = sizes.map(|size| i32::try_from(size).expect("a size fits 32 bits"));

        // `CUBLAS_OP_N` is 0, and `CUBLAS_OP_T` is 1.
        let op_a = i32::from(call.transposes_a);
        let op_b = i32::from(call.transposes_b);
        let lda = if call.transposes_a { k } else { m };
        let ldb = if call.transposes_b { n } else { k };
        let a_stride = i64::from(m) * i64::from(k);
        let b_stride = i64::from(k) * i64::from(n);
        let c_stride = i64::from(m) * i64::from(n);
        let alpha = &Scalar { real: 1.0, imaginary: 0.0 };
        let beta = &Scalar { real: call.beta, imaginary: 0.0 };
        let kind = call.element.code();
        let compute = Compute::CUBLAS_COMPUTE_32F as i32;
        let algorithm = if call.uses_tensor_cores { TENSOR_ALGORITHM } else { DEFAULT_ALGORITHM };
        let [a, b, c] = [a.address(), b.address(), c.address()];
        let Self { library, handle, .. } = *self;

        self.gpu.make_current()?;
        // SAFETY: the matrices are large enough, and dropping any of them waits for the stream.
        unsafe {
            match call.function {
                Function::Sgemm => library.sgemm(
                    handle, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, m,
                ),
                Function::Cgemm => library.cgemm(
                    handle, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, m,
                ),
                Function::SgemmStridedBatched => library.sgemm_batched(
                    handle, op_a, op_b, m, n, k, alpha, a, lda, a_stride, b, ldb, b_stride,
                    beta, c, m, c_stride, batch,
                ),
                Function::Cgemm3mStridedBatched => library.cgemm_3m_batched(
                    handle, op_a, op_b, m, n, k, alpha, a, lda, a_stride, b, ldb, b_stride,
                    beta, c, m, c_stride, batch,
                ),
                Function::GemmEx => library.gemm_ex(
                    handle, op_a, op_b, m, n, k, alpha, a, kind, lda, b, kind, ldb,
                    beta, c, kind, m, compute, algorithm,
                ),
                Function::GemmStridedBatchedEx => library.gemm_ex_batched(
                    handle, op_a, op_b, m, n, k, alpha, a, kind, lda, a_stride, b, kind, ldb, b_stride,
                    beta, c, kind, m, c_stride, batch, compute, algorithm,
                ),
            }
        }
    }
}

impl Drop for Cublas {
    fn drop(&mut self) {
        if self.gpu.synchronize().is_ok() {
            // SAFETY: nothing else holds the handle, and its work is done.
            let _ = unsafe { self.library.destroy(self.handle) };
        }
    }
}

#[cfg(test)]
#[test]
fn signatures_are_the_headers() {
    // For C++ the header overloads the `Ex` functions, whose names then stand for no one type. The
    // stand-in defines them against the header instead.
    let all = Library::assertions(Vendor::Nvidia);
    let plain: Vec<&str> = all.lines().filter(|line| !line.contains("Ex,")).collect();
    testkit::gpu::check_header("cublas_v2.h", &plain.join("\n"));
}
