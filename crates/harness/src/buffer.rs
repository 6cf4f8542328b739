//! Message buffers.

use crate::Pattern;
use memmap2::MmapMut;
use mpi::datatype::{AsDatatype, Collection, Equivalence, Pointer, PointerMut, SystemDatatype};
use std::ffi::c_void;

/// A new buffer holds this in every byte.
const FILLER: u8 = 0x5a;

/// A message's memory, which MPI sees as bytes or as doubles. Every page has been written, so none
/// is the kernel's shared page of zeros.
pub struct Buffer {
    place: Place,
    /// The start of the memory.
    address: *mut c_void,
    /// The length in use, which is at most the memory's and fits an `i32`.
    bytes: usize,
    /// The same length in elements of `datatype`.
    count: i32,
    datatype: SystemDatatype,
}

enum Place {
    /// A mapping of its own, so that it starts on a page.
    Host(MmapMut),
    Gpu(gpu::Memory),
}

impl Buffer {
    pub(crate) fn new(bytes: usize, gpu: Option<&gpu::Gpu>) -> Result<Self, String> {
        let count = i32::try_from(bytes)
            .map_err(|_| format!("{bytes} bytes are beyond what MPI can count"))?;
        let (address, place) = match gpu {
            Some(gpu) => {
                let mut memory = gpu.allocate(bytes.max(1))?;
                memory.fill(FILLER)?;
                gpu.synchronize()?;
                (memory.address(), Place::Gpu(memory))
            }
            None => {
                let mut memory = MmapMut::map_anon(bytes.max(1))
                    .map_err(|e| format!("cannot allocate {bytes} bytes: {e}"))?;
                memory.fill(FILLER);
                (memory.as_mut_ptr().cast(), Place::Host(memory))
            }
        };
        Ok(Self {
            place,
            address,
            bytes,
            count,
            datatype: u8::equivalent_datatype(),
        })
    }

    /// The same memory, as doubles.
    pub fn into_doubles(self) -> Self {
        Self {
            count: (self.bytes / size_of::<f64>()) as i32,
            datatype: f64::equivalent_datatype(),
            ..self
        }
    }

    /// Its length.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Whether it is in a GPU's memory.
    pub fn is_on_gpu(&self) -> bool {
        matches!(self.place, Place::Gpu(_))
    }

    /// Replaces the contents. `write` must set every byte.
    pub fn write(&mut self, write: impl FnOnce(&mut [u8])) {
        match &mut self.place {
            Place::Host(memory) => write(&mut memory[..self.bytes]),
            Place::Gpu(memory) => {
                let mut staged = vec![0; self.bytes];
                write(&mut staged);
                memory.write(&staged).expect("the GPU takes a copy");
            }
        }
    }

    /// Looks at the contents.
    pub fn read<R>(&self, read: impl FnOnce(&[u8]) -> R) -> R {
        match &self.place {
            Place::Host(memory) => read(&memory[..self.bytes]),
            Place::Gpu(memory) => {
                let mut staged = vec![0; self.bytes];
                memory.read(0, &mut staged).expect("the GPU gives a copy");
                read(&staged)
            }
        }
    }

    /// Prepares to send `pattern`.
    pub fn fill(&mut self, pattern: Pattern) {
        self.write(|bytes| pattern.write(bytes));
    }

    /// Prepares to receive `pattern`, by holding something else in every byte.
    pub fn expect(&mut self, pattern: Pattern) {
        self.write(|bytes| pattern.write_opposite(bytes));
    }

    /// How the message from rank `sender` differs from `pattern`, if it does.
    pub fn verify(&self, pattern: Pattern, sender: usize) -> Option<String> {
        let offset = self.read(|bytes| pattern.first_difference(bytes))?;
        Some(format!(
            "byte {offset} of the {} from rank {sender} is wrong",
            self.bytes
        ))
    }
}

// SAFETY: the pointer is to live memory that holds `count` elements, aligned for any of them. It is
// a GPU's only where the MPI takes that.
unsafe impl Pointer for Buffer {
    #[inline]
    fn pointer(&self) -> *const c_void {
        self.address
    }
}

// SAFETY: as for `Pointer`. The memory is this buffer's alone, and is only ever read as bytes.
unsafe impl PointerMut for Buffer {
    #[inline]
    fn pointer_mut(&mut self) -> *mut c_void {
        self.address
    }
}

// SAFETY: that many whole elements fit the memory.
unsafe impl Collection for Buffer {
    #[inline]
    fn count(&self) -> i32 {
        self.count
    }
}

// SAFETY: the datatype is the element's own.
unsafe impl AsDatatype for Buffer {
    type Out = SystemDatatype;

    #[inline]
    fn as_datatype(&self) -> SystemDatatype {
        self.datatype
    }
}

// SAFETY: pointer, count and datatype agree, as above.
unsafe impl mpi::datatype::Buffer for Buffer {}
// SAFETY: likewise.
unsafe impl mpi::datatype::BufferMut for Buffer {}

#[cfg(test)]
#[test]
fn every_page_of_a_new_buffer_has_been_written() {
    Buffer::new(3 * 4096 + 1, None)
        .unwrap()
        .write(|bytes| assert!(bytes.len() > 3 * 4096 && !bytes.contains(&0)));
}
