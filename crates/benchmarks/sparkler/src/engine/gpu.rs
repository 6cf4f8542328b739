//! The product on a GPU. Panels are made there, and C is checked and hashed there.

use super::{Checked, Content, Engine, POISON, Position, Result, Side};
use crate::problem::ClosedForm;
use crate::{PanelSize, Step};
use gpu::{
    Argument, Element, Error, Gemm, Gpu, Kernel, Launch, Memory, Module, Precision, Shape, Vendor,
};
use harness::gibibytes;
use std::cell::OnceCell;

/// The kernels that make panels and check C, for either vendor.
pub const PANELS_SOURCE: &str = include_str!("../../kernels/panels.cu");
/// The 1-bit product, for NVIDIA.
pub const B1_SOURCE: &str = include_str!("../../kernels/b1.cu");

/// In `b1.cu`, a block of so many threads computes a tile of C of this size.
const B1_THREADS: u32 = 256;
const B1_TILE_ROWS: usize = 128;
const B1_TILE_COLUMNS: usize = 256;
/// The block has four stages of 64 bytes for each row and column of its tile.
const B1_SHARED_BYTES: u32 = 4 * 64 * (B1_TILE_ROWS + B1_TILE_COLUMNS) as u32;
/// An entry of C is an `i32` or an `f32`.
const ENTRY_BYTES: usize = 4;
/// An `f32` holds every whole number up to this one.
const MOST_FP16_FIELDS: usize = 1 << 24;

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
        match self {
            Self::Int8 => "int8",
            Self::Fp16 => "fp16",
            Self::B1 => "b1",
        }
    }

    fn bits(self) -> usize {
        match self {
            Self::Int8 => 8,
            Self::Fp16 => 16,
            Self::B1 => 1,
        }
    }

    /// A panel's size with its padding of zeros, which is not counted as work.
    fn padded(self, size: PanelSize) -> PanelSize {
        let (row_unit, field_unit) = match self {
            Self::B1 => (B1_TILE_COLUMNS, 512),
            Self::Int8 | Self::Fp16 => (16, 128),
        };
        PanelSize {
            rows: size.rows.next_multiple_of(row_unit),
            fields: size.fields.next_multiple_of(field_unit),
        }
    }

    /// The bytes of both panels and of C.
    pub fn bytes_needed(self, size: PanelSize) -> u128 {
        let padded = self.padded(size);
        let rows = padded.rows as u128;
        let panel_bytes = rows * padded.fields as u128 * self.bits() as u128 / 8;
        2 * panel_bytes + ENTRY_BYTES as u128 * rows * rows
    }
}

/// A device with the kernels that every method uses.
pub struct GpuKernels {
    gpu: Gpu,
    panels: Module,
    /// The 1-bit product is compiled when it is first needed.
    b1: OnceCell<gpu::Result<Module>>,
}

impl GpuKernels {
    /// Compiles them.
    pub fn new(gpu: Gpu) -> gpu::Result<Self> {
        Ok(Self {
            panels: gpu.compile(PANELS_SOURCE)?,
            gpu,
            b1: OnceCell::new(),
        })
    }

    /// Says why a method cannot give exact counts at this size on this device, if it cannot.
    pub fn admit(&self, method: GpuMethod, size: PanelSize) -> gpu::Result<()> {
        let name = &self.gpu.properties().name;
        let [free, _total] = self.gpu.memory()?;
        if method == GpuMethod::Fp16 && size.fields > MOST_FP16_FIELDS {
            return Err(Error::Unavailable(format!(
                "fp16 sums in fp32, which counts exactly only to {MOST_FP16_FIELDS} fields"
            )));
        }
        let has_b1 =
            self.gpu.vendor() == Vendor::Nvidia && self.gpu.properties().capability >= [8, 0];
        if method == GpuMethod::B1 && !has_b1 {
            return Err(Error::Unavailable(format!(
                "b1 needs an NVIDIA GPU of compute capability 8.0 or later, and this is {name}"
            )));
        }
        let needed = method.bytes_needed(size) + self.gpu.gemm_workspace_bytes() as u128;
        if needed > free as u128 {
            return Err(Error::Unavailable(format!(
                "{} needs {} of GPU memory, and {name} has {} free; use more ranks or fewer \
                 vectors",
                method.name(),
                gibibytes(needed),
                gibibytes(free as u128)
            )));
        }
        Ok(())
    }

    /// An engine for panels of this size.
    pub fn engine(&self, method: GpuMethod, size: PanelSize) -> gpu::Result<GpuEngine> {
        self.admit(method, size)?;
        let padded = method.padded(size);
        let product = match method {
            GpuMethod::Int8 => self.library_product(padded, Element::I8, Element::I32)?,
            GpuMethod::Fp16 => self.library_product(padded, Element::F16, Element::F32)?,
            GpuMethod::B1 => self.b1_product(padded)?,
        };
        let gpu = &self.gpu;
        let panel_bytes = padded.rows * padded.fields * method.bits() / 8;
        Ok(GpuEngine {
            gpu: gpu.clone(),
            method,
            size,
            padded,
            product,
            generate: self.panels.striding_kernel(c"generate")?,
            check: self.panels.striding_kernel(c"check")?,
            left: gpu.allocate(panel_bytes)?,
            right: gpu.allocate(panel_bytes)?,
            counts: gpu.allocate(ENTRY_BYTES * padded.rows * padded.rows)?,
            closed_form: gpu.upload(ClosedForm::new(size.fields).table())?,
            totals: gpu.allocate(size_of_val(&INITIAL_TOTALS))?,
        })
    }

    fn library_product(
        &self,
        padded: PanelSize,
        input: Element,
        sum: Element,
    ) -> gpu::Result<Product> {
        let shape = Shape {
            m: padded.rows,
            n: padded.rows,
            k: padded.fields,
        };
        let precision = Precision {
            input,
            sum,
            output: sum,
        };
        let gemm = self.gpu.gemm(shape, precision)?;
        Ok(Product::Library(Box::new(gemm)))
    }

    fn b1_product(&self, padded: PanelSize) -> gpu::Result<Product> {
        let module = match self.b1.get_or_init(|| self.gpu.compile(B1_SOURCE)) {
            Ok(module) => module,
            Err(error) => return Err(error.clone()),
        };
        let tiles = (padded.rows / B1_TILE_ROWS) * (padded.rows / B1_TILE_COLUMNS);
        let launch = Launch {
            blocks: tiles as u32,
            threads: B1_THREADS,
            shared_bytes: B1_SHARED_BYTES,
        };
        Ok(Product::Own(module.kernel(c"multiply_b1", launch)?))
    }
}

enum Product {
    Library(Box<Gemm>),
    Own(Kernel),
}

/// What the kernel `check` starts from: the hash, the number of wrong entries, and the least of
/// their places as `row << 32 | column`.
const INITIAL_TOTALS: [u64; 3] = [0, 0, u64::MAX];

/// A truth value as a kernel takes it.
fn flag(value: bool) -> Argument {
    usize::from(value).into()
}

/// Panels and C in a GPU's memory, row by row.
pub struct GpuEngine {
    gpu: Gpu,
    method: GpuMethod,
    size: PanelSize,
    padded: PanelSize,
    product: Product,
    generate: Kernel,
    check: Kernel,
    left: Memory,
    right: Memory,
    counts: Memory,
    closed_form: Memory,
    totals: Memory,
}

impl GpuEngine {
    /// Whether the entries of C are `f32`, and not `i32`.
    fn counts_are_floats(&self) -> bool {
        self.method == GpuMethod::Fp16
    }
}

impl Engine for GpuEngine {
    fn size(&self) -> PanelSize {
        self.size
    }

    fn generate(&mut self, side: Side, content: Content) -> Result<()> {
        let panel = match side {
            Side::Left => &self.left,
            Side::Right => &self.right,
        };
        let (is_random, first_or_seed) = match content {
            Content::Strides(first) => (false, first),
            Content::Random(seed) => (true, seed),
        };
        let arguments = [
            panel.into(),
            self.method.bits().into(),
            self.size.rows.into(),
            self.size.fields.into(),
            self.padded.rows.into(),
            self.padded.fields.into(),
            flag(is_random),
            first_or_seed.into(),
        ];
        // SAFETY: the panel was allocated for the padded sizes and these bits.
        unsafe { self.generate.launch(arguments)? };
        Ok(self.gpu.synchronize()?)
    }

    fn poison(&mut self) -> Result<()> {
        self.counts.fill(POISON)?;
        Ok(self.gpu.synchronize()?)
    }

    fn multiply(&mut self) -> Result<()> {
        match &self.product {
            // The library's matrices are stored by columns, so its first factor gives C's columns.
            Product::Library(gemm) => gemm.run(&self.right, &self.left, &mut self.counts)?,
            Product::Own(kernel) => {
                let row_bytes = self.padded.fields / 8;
                let arguments = [
                    Argument::from(&self.left),
                    Argument::from(&self.right),
                    Argument::from(&self.counts),
                    self.padded.rows.into(),
                    row_bytes.into(),
                ];
                // SAFETY: the panels and C have these sizes, which are whole tiles.
                unsafe { kernel.launch(arguments)? };
            }
        }
        Ok(self.gpu.synchronize()?)
    }

    fn check(&mut self, step: &Step) -> Result<Checked> {
        let mut totals = INITIAL_TOTALS;
        self.totals.write(&totals)?;
        let pitch = self.padded.rows;
        let arguments = [
            Argument::from(&self.counts),
            flag(self.counts_are_floats()),
            self.size.rows.into(),
            pitch.into(),
            Argument::from(&self.closed_form),
            step.left.first.into(),
            step.right.first.into(),
            step.left.count.into(),
            step.right.count.into(),
            flag(step.own),
            Argument::from(&self.totals),
        ];
        // SAFETY: C has `pitch` rows of `pitch` entries, the table is whole, and there are three
        // totals.
        unsafe { self.check.launch(arguments)? };
        self.totals.read(0, &mut totals)?;

        let [hash, wrong, least_place] = totals;
        let first_wrong = match wrong {
            0 => None,
            _ => Some(Position {
                row: (least_place >> 32) as usize,
                column: (least_place & 0xffff_ffff) as usize,
            }),
        };
        Ok(Checked {
            hash,
            wrong,
            first_wrong,
        })
    }

    fn row(&self, row: usize) -> Result<Vec<f64>> {
        let mut entries = vec![0_u32; self.size.rows];
        self.counts
            .read(ENTRY_BYTES * row * self.padded.rows, &mut entries)?;
        let value = |bits| {
            if self.counts_are_floats() {
                f64::from(f32::from_bits(bits))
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
    for method in GpuMethod::ALL {
        assert!(method.bytes_needed(problem.panel_size()) < 8_000_000_000);
    }
    // Each panel has 18,000 rows of 90,112 halves, and C has 18,000 rows of as many floats.
    assert_eq!(
        GpuMethod::Fp16.bytes_needed(problem.panel_size()),
        7_784_064_000
    );
}
