//! Matrix products through cuBLASLt and hipBLASLt.

mod gemm;

pub use gemm::Gemm;

use crate::library::{Edition, table};
use crate::runtime::{Handle, output};
use crate::{Element, Error, Precision, Result, Vendor};
use cudarc::cublaslt::sys::{
    self, cublasLtMatmulDescAttributes_t as Description, cublasLtMatrixLayoutAttribute_t as Layout,
    cublasStatus_t as Status,
};
use std::ffi::c_void;
use std::ptr::from_ref;

table! {
    struct Blas;
    nvidia = Edition {
        file: |major| format!("libcublasLt.so.{major}"),
        prefix: "cublasLt",
    };
    amd = Edition {
        // ROCm 6 has its version 0, and ROCm 7 its version 1.
        file: |major| format!("libhipblaslt.so.{}", major - 6),
        prefix: "hipblasLt",
    };
    fn create = ["Create"] (library: *mut Handle);
    fn destroy = ["Destroy"] (library: Handle);
    fn create_layout = ["MatrixLayoutCreate"] (
        layout: *mut Handle, element: i32, rows: u64, columns: u64, leading: i64
    );
    fn set_layout = ["MatrixLayoutSetAttribute"] (
        layout: Handle, attribute: i32, value: *const c_void, bytes: usize
    );
    fn destroy_layout = ["MatrixLayoutDestroy"] (layout: Handle);
    fn create_description = ["MatmulDescCreate"] (
        description: *mut Handle, compute: i32, scale: i32
    );
    fn set_description = ["MatmulDescSetAttribute"] (
        description: Handle, attribute: i32, value: *const c_void, bytes: usize
    );
    fn destroy_description = ["MatmulDescDestroy"] (description: Handle);
    fn create_preference = ["MatmulPreferenceCreate"] (preference: *mut Handle);
    fn set_preference = ["MatmulPreferenceSetAttribute"] (
        preference: Handle, attribute: i32, value: *const c_void, bytes: usize
    );
    fn destroy_preference = ["MatmulPreferenceDestroy"] (preference: Handle);
    fn heuristic = ["MatmulAlgoGetHeuristic"] (
        library: Handle, description: Handle, a: Handle, b: Handle, c: Handle, d: Handle,
        preference: Handle, wanted: i32, results: *mut Heuristic, found: *mut i32
    );
    fn multiply = ["Matmul"] (
        library: Handle, description: Handle, alpha: *const u64, a: *const c_void, a_layout: Handle,
        b: *const c_void, b_layout: Handle, beta: *const u64, c: *const c_void, c_layout: Handle,
        d: *mut c_void, d_layout: Handle, algorithm: *const u64, workspace: *mut c_void,
        bytes: usize, stream: Handle
    );
}

/// Room for either vendor's heuristic result, which starts with the algorithm.
type Heuristic = [u64; 12];

/// This attribute of a preference has the same code at both vendors.
const MAX_WORKSPACE_BYTES: i32 = 1;
const IMPLEMENTATION_MASK: i32 =
    sys::cublasLtMatmulPreferenceAttributes_t::CUBLASLT_MATMUL_PREF_IMPL_MASK as i32;
const FAST_ACCUMULATION: i32 = Description::CUBLASLT_MATMUL_DESC_FAST_ACCUM as i32;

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
    /// The implementations that may be used, as `cublasLtNumericalImplFlags_t`.
    fn mask(self) -> Option<u64> {
        const PLAIN_MULTIPLY_ADD: u64 = 0x01;
        const TENSOR_CORES: u64 = 0xfe;
        match self {
            Self::Any => None,
            Self::Plain => Some(!TENSOR_CORES),
            Self::Tensor => Some(!PLAIN_MULTIPLY_ADD),
        }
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
    /// The size of a heuristic result, in 64-bit words.
    result_words: usize,
    /// The size of workspace that the vendor advises.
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
        // hipBLASLt turns "not implemented" into "internal error". From a product it is a real one.
        const HIPBLAS_STATUS_INTERNAL_ERROR: i32 = 6;
        let has_no_kernel = vendor == Vendor::Amd
            && status == HIPBLAS_STATUS_INTERNAL_ERROR
            && function.ends_with("GetHeuristic");
        if status == codes(vendor).not_supported || has_no_kernel {
            Error::Unavailable(format!("{function}: not supported on this GPU"))
        } else {
            Error::Failed(format!("{function}: status {status}"))
        }
    }
}

/// The sizes of `D = AᵀB`. A holds `m` runs of `k` elements, B holds `n` such runs, and D holds `n`
/// runs of `m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Shape {
    pub m: usize,
    pub n: usize,
    pub k: usize,
}

/// An object of the library's, with the function that destroys it.
struct Owned {
    handle: Handle,
    destroy: unsafe extern "C" fn(Handle) -> i32,
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: nothing else holds the object.
        unsafe { (self.destroy)(self.handle) };
    }
}

/// The layout of one of a product's three matrices.
struct Matrix {
    layout: Owned,
    /// The memory that it takes for the whole batch.
    bytes: usize,
}

/// How a matrix's elements are stored. It also covers fp4, which is no [`Element`] because it is not
/// a whole number of bytes.
#[derive(Clone, Copy)]
struct Stored {
    code: i32,
    bits: usize,
}

impl From<Element> for Stored {
    fn from(element: Element) -> Self {
        Self {
            code: element.code(),
            bits: 8 * element.bytes(),
        }
    }
}

/// One of the three functions that set an attribute, each of its own kind of object.
type Setter = unsafe fn(&Blas, Handle, i32, *const c_void, usize) -> Result<()>;

impl Blas {
    /// Sets an attribute of an object.
    ///
    /// # Safety
    /// The object must be of the setter's kind.
    unsafe fn set<T>(
        &self,
        setter: Setter,
        object: &Owned,
        attribute: i32,
        value: T,
    ) -> Result<()> {
        let address = from_ref(&value).cast();
        // SAFETY: the object is live while its `Owned` is, and the value comes with its own size.
        unsafe { setter(self, object.handle, attribute, address, size_of::<T>()) }
    }

    fn new_library(&self) -> Result<Owned> {
        // SAFETY: it only writes the handle.
        let handle = output(|made| unsafe { self.create(made) })?;
        Ok(Owned {
            handle,
            destroy: self.destroy,
        })
    }

    /// The layout of `batch` matrices that lie one after another, each stored by columns.
    fn new_matrix(
        &self,
        element: Stored,
        rows: usize,
        columns: usize,
        batch: usize,
    ) -> Result<Matrix> {
        // SAFETY: it only writes the handle.
        let handle = output(|made| unsafe {
            self.create_layout(made, element.code, rows as u64, columns as u64, rows as i64)
        })?;
        let layout = Owned {
            handle,
            destroy: self.destroy_layout,
        };
        if batch > 1 {
            let codes = codes(self.vendor);
            // SAFETY: the object is a layout.
            unsafe {
                self.set(Self::set_layout, &layout, codes.batch_count, batch as i32)?;
                self.set(
                    Self::set_layout,
                    &layout,
                    codes.batch_stride,
                    (rows * columns) as i64,
                )?;
            }
        }
        Ok(Matrix {
            layout,
            bytes: (element.bits * rows * columns * batch).div_ceil(8),
        })
    }

    /// The description of `D = AᵀB` in this precision.
    fn new_description(&self, precision: Precision) -> Result<Owned> {
        let compute = precision.compute_code(self.vendor);
        let scale = precision.sum.code();
        // SAFETY: it only writes the handle.
        let handle = output(|made| unsafe { self.create_description(made, compute, scale) })?;
        let description = Owned {
            handle,
            destroy: self.destroy_description,
        };
        let codes = codes(self.vendor);
        // SAFETY: the object is a description.
        unsafe {
            self.set(
                Self::set_description,
                &description,
                codes.transpose_a,
                codes.transposed,
            )?;
            self.set(
                Self::set_description,
                &description,
                codes.transpose_b,
                codes.as_stored,
            )?;
        }
        // As in SuperBench, sums of fp8 stay in the tensor cores, and are not promoted on the way.
        let is_fp8 = matches!(precision.input, Element::E4m3 | Element::E5m2);
        if self.vendor == Vendor::Nvidia && is_fp8 {
            // SAFETY: the object is a description.
            unsafe {
                self.set(Self::set_description, &description, FAST_ACCUMULATION, 1_i8)?;
            }
        }
        Ok(description)
    }

    /// The limits within which the library is to suggest algorithms.
    fn new_preference(&self, units: Units) -> Result<Owned> {
        // SAFETY: it only writes the handle.
        let handle = output(|made| unsafe { self.create_preference(made) })?;
        let preference = Owned {
            handle,
            destroy: self.destroy_preference,
        };
        let workspace_bytes = codes(self.vendor).workspace_bytes as u64;
        // SAFETY: the object is a preference.
        unsafe {
            self.set(
                Self::set_preference,
                &preference,
                MAX_WORKSPACE_BYTES,
                workspace_bytes,
            )?;
        }
        if self.vendor == Vendor::Nvidia
            && let Some(mask) = units.mask()
        {
            // SAFETY: the object is a preference.
            unsafe {
                self.set(Self::set_preference, &preference, IMPLEMENTATION_MASK, mask)?;
            }
        }
        Ok(preference)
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
