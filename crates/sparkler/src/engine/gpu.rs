//! The product on a GPU. Panels are made there, and C is checked and hashed there.

use super::{Checked, Content, Engine, POISON, Result, Side};
use crate::Step;
use crate::problem::ClosedForm;
use gpu::{Element, Error, Gemm, Gpu, Kernel, Launch, Memory, Module, Precision, Shape, Vendor};
use harness::gibibytes;

/// The kernels that make panels and check C, for either vendor.
pub const PANELS_SOURCE: &str = include_str!("../../kernels/panels.cu");
/// The 1-bit product, for NVIDIA.
pub const B1_SOURCE: &str = include_str!("../../kernels/b1.cu");

/// A block's tile of C in `b1.cu`, its threads, and its four stages of 64 bytes for each row and column.
const B1_TILE: [usize; 2] = [128, 256];
const B1_THREADS: u32 = 256;
const B1_SHARED_BYTES: u32 = 4 * 64 * (128 + 256);

/// The element type of the panels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GpuMethod {
    /// The vendor's product of bytes, with 32-bit sums.
    Int8,
    /// The vendor's product of halves, with fp32 sums: the original's method.
    Fp16,
    /// Our own product of bits on tensor cores.
    B1,
}

impl GpuMethod {
    /// Every method.
    pub const ALL: [Self; 3] = [Self::Int8, Self::Fp16, Self::B1];

    /// The name that `--method` takes.
    pub fn name(self) -> &'static str {
        ["int8", "fp16", "b1"][self as usize]
    }

    fn bits(self) -> usize {
        [8, 16, 1][self as usize]
    }

    /// Rows and fields with their padding of zeros, which is not counted as work.
    fn padded(self, [rows, fields]: [usize; 2]) -> [usize; 2] {
        let [row_unit, field_unit] = if self == Self::B1 {
            [B1_TILE[1], 512]
        } else {
            [16, 128]
        };
        [
            rows.next_multiple_of(row_unit),
            fields.next_multiple_of(field_unit),
        ]
    }

    /// The bytes of both panels and of C.
    pub fn bytes_needed(self, size: [usize; 2]) -> u128 {
        let [rows, fields] = self.padded(size).map(|length| length as u128);
        2 * rows * fields * self.bits() as u128 / 8 + 4 * rows * rows
    }
}

/// A device with the kernels that every method uses.
pub struct GpuKernels {
    gpu: Gpu,
    panels: Module,
    b1: std::cell::OnceCell<gpu::Result<Module>>,
}

impl GpuKernels {
    /// Compiles them.
    pub fn new(gpu: Gpu) -> gpu::Result<Self> {
        Ok(Self {
            panels: gpu.compile(PANELS_SOURCE)?,
            gpu,
            b1: Default::default(),
        })
    }

    /// Says why a method cannot give exact counts at this size on this device, if it cannot.
    pub fn admit(&self, method: GpuMethod, size @ [_, fields]: [usize; 2]) -> gpu::Result<()> {
        let (name, [free, _]) = (&self.gpu.properties().name, self.gpu.memory()?);
        let needed = method.bytes_needed(size) + self.gpu.gemm_workspace_bytes() as u128;
        let refusal = if method == GpuMethod::Fp16 && fields > 1 << 24 {
            "fp16 sums in fp32, which counts exactly only to 16777216 fields".to_owned()
        } else if method == GpuMethod::B1
            && (self.gpu.vendor() != Vendor::Nvidia || self.gpu.properties().capability < [8, 0])
        {
            format!("b1 needs an NVIDIA GPU of compute capability 8.0 or later, and this is {name}")
        } else if needed > free as u128 {
            let (needed, free) = (gibibytes(needed), gibibytes(free as u128));
            format!(
                "{} needs {needed} of GPU memory, and {name} has {free} free; use more ranks or fewer vectors",
                method.name()
            )
        } else {
            return Ok(());
        };
        Err(Error::Unavailable(refusal))
    }

    /// An engine for panels of this many rows and fields.
    pub fn engine(&self, method: GpuMethod, size: [usize; 2]) -> gpu::Result<GpuEngine> {
        self.admit(method, size)?;
        let (gpu, padded @ [rows, fields]) = (&self.gpu, method.padded(size));
        let library = |input, sum| {
            gpu.gemm(
                Shape {
                    m: rows,
                    n: rows,
                    k: fields,
                },
                Precision {
                    input,
                    sum,
                    output: sum,
                },
            )
        };
        let product = match method {
            GpuMethod::Int8 => Product::Library(Box::new(library(Element::I8, Element::I32)?)),
            GpuMethod::Fp16 => Product::Library(Box::new(library(Element::F16, Element::F32)?)),
            GpuMethod::B1 => {
                let module = self
                    .b1
                    .get_or_init(|| gpu.compile(B1_SOURCE))
                    .as_ref()
                    .map_err(Clone::clone)?;
                let blocks = (rows / B1_TILE[0] * (rows / B1_TILE[1])) as u32;
                Product::Own(module.kernel(
                    c"multiply_b1",
                    Launch {
                        blocks,
                        threads: B1_THREADS,
                        shared_bytes: B1_SHARED_BYTES,
                    },
                )?)
            }
        };
        let panel = || gpu.allocate(rows * fields * method.bits() / 8);
        Ok(GpuEngine {
            gpu: gpu.clone(),
            method,
            size,
            padded,
            product,
            generate: self.panels.striding_kernel(c"generate")?,
            check: self.panels.striding_kernel(c"check")?,
            panels: [panel()?, panel()?],
            counts: gpu.allocate(4 * rows * rows)?,
            closed_form: gpu.upload(ClosedForm::new(size[1]).table())?,
            totals: gpu.allocate(size_of::<[u64; 3]>())?,
        })
    }
}

enum Product {
    Library(Box<Gemm>),
    Own(Kernel),
}

/// Panels and C in a GPU's memory, row by row.
pub struct GpuEngine {
    gpu: Gpu,
    method: GpuMethod,
    size: [usize; 2],
    padded: [usize; 2],
    product: Product,
    generate: Kernel,
    check: Kernel,
    panels: [Memory; 2],
    counts: Memory,
    closed_form: Memory,
    totals: Memory,
}

impl Engine for GpuEngine {
    fn size(&self) -> [usize; 2] {
        self.size
    }

    fn generate(&mut self, side: Side, content: Content) -> Result<()> {
        let (random, first) = match content {
            Content::Strides(first) => (0, first),
            Content::Random(seed) => (1, seed),
        };
        let [bits, rows, fields, all_rows, all_fields, random, first] = [
            self.method.bits(),
            self.size[0],
            self.size[1],
            self.padded[0],
            self.padded[1],
            random,
            first,
        ]
        .map(Into::into);
        let panel = (&self.panels[side as usize]).into();
        // SAFETY: the panel was allocated for the padded sizes and these bits.
        unsafe {
            self.generate.launch([
                panel, bits, rows, fields, all_rows, all_fields, random, first,
            ])?
        };
        Ok(self.gpu.synchronize()?)
    }

    fn poison(&mut self) -> Result<()> {
        self.counts.fill(POISON)?;
        Ok(self.gpu.synchronize()?)
    }

    fn multiply(&mut self) -> Result<()> {
        let ([left, right], [rows, fields]) = (&self.panels, self.padded);
        match &self.product {
            // The library's matrices are stored by columns, so its first factor gives C's columns.
            Product::Library(gemm) => gemm.run(right, left, &mut self.counts)?,
            // SAFETY: the panels and C have these sizes, which are whole tiles.
            Product::Own(kernel) => unsafe {
                kernel.launch([
                    left.into(),
                    right.into(),
                    (&self.counts).into(),
                    rows.into(),
                    (fields / 8).into(),
                ])?;
            },
        }
        Ok(self.gpu.synchronize()?)
    }

    fn check(&mut self, step: &Step) -> Result<Checked> {
        let mut totals = [0, 0, u64::MAX];
        self.totals.write(&totals)?;
        let [counts, table, sums] = [&self.counts, &self.closed_form, &self.totals].map(Into::into);
        let [floats, own] =
            [self.method == GpuMethod::Fp16, step.own].map(|flag| usize::from(flag).into());
        let ([left, right], [rows_owned, columns_owned]) =
            (step.first.map(Into::into), step.count.map(Into::into));
        let (rows, pitch) = (self.size[0].into(), self.padded[0].into());
        // SAFETY: C has `pitch` rows of `pitch` entries, the table is whole, and there are three totals.
        unsafe {
            self.check.launch([
                counts,
                floats,
                rows,
                pitch,
                table,
                left,
                right,
                rows_owned,
                columns_owned,
                own,
                sums,
            ])?
        };
        self.totals.read(0, &mut totals)?;
        let [hash, wrong, first] = totals;
        Ok(Checked {
            hash,
            wrong,
            first_wrong: (wrong > 0).then_some([(first >> 32) as usize, first as u32 as usize]),
        })
    }

    fn row(&self, row: usize) -> Result<Vec<f64>> {
        let mut entries = vec![0_u32; self.size[0]];
        self.counts.read(4 * row * self.padded[0], &mut entries)?;
        let value = |bits| {
            if self.method == GpuMethod::Fp16 {
                f32::from_bits(bits).into()
            } else {
                f64::from(bits)
            }
        };
        Ok(entries.into_iter().map(value).collect())
    }
}

#[cfg(test)]
#[test]
fn case_4_fits_half_of_a_16_gb_gpu() {
    let problem = crate::Problem {
        vectors: 54_000,
        fields: 90_000,
        iterations: 1,
        ranks: 6,
    };
    assert!(
        GpuMethod::ALL
            .iter()
            .all(|method| method.bytes_needed([problem.rows(), problem.fields]) < 8_000_000_000)
    );
}
