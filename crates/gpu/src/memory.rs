//! A device's memory.

use crate::{Error, Gpu, Result};
use bytemuck::Pod;
use std::ffi::c_void;

/// An allocation on a device. It holds anything until it is written.
pub struct Memory {
    gpu: Gpu,
    address: *mut c_void,
    bytes: usize,
}

impl Gpu {
    /// Allocates memory on the device. Too much is [`Error::Unavailable`].
    pub fn allocate(&self, bytes: usize) -> Result<Memory> {
        let address = self.runtime()?.allocate(bytes.max(1)).map_err(|error| match self.memory() {
            Ok([free, _]) if free < bytes => {
                Error::Unavailable(format!("{bytes} bytes do not fit the GPU, which has {free} free"))
            }
            _ => error,
        })?;
        Ok(Memory { gpu: self.clone(), address, bytes })
    }

    /// A copy of `values` on the device.
    pub fn upload<T: Pod>(&self, values: &[T]) -> Result<Memory> {
        let mut memory = self.allocate(size_of_val(values))?;
        memory.write(values).map(|()| memory)
    }
}

impl Memory {
    /// Its length.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Its address on the device, which the host cannot read through.
    pub fn address(&self) -> *mut c_void {
        self.address
    }

    /// Queues the setting of every byte.
    pub fn fill(&mut self, byte: u8) -> Result<()> {
        // SAFETY: the range is this allocation, whose `drop` waits for the stream.
        unsafe { self.gpu.runtime()?.fill(self.address, byte, self.bytes, self.gpu.stream()) }
    }

    /// Overwrites its start, after the work that is queued, and waits.
    pub fn write<T: Pod>(&mut self, values: &[T]) -> Result<()> {
        self.transfer(self.address, values.as_ptr().cast(), 0, size_of_val(values))
    }

    /// Reads from a byte offset, after the work that is queued.
    pub fn read<T: Pod>(&self, offset: usize, values: &mut [T]) -> Result<()> {
        self.transfer(values.as_mut_ptr().cast(), self.address.wrapping_byte_add(offset), offset, size_of_val(values))
    }

    fn transfer(&self, to: *mut c_void, from: *const c_void, offset: usize, bytes: usize) -> Result<()> {
        assert!(offset <= self.bytes && bytes <= self.bytes - offset, "the transfer passes the allocation's end");
        if bytes > 0 {
            // SAFETY: one end is in this allocation, and the other is a slice that is borrowed until the copy is done.
            unsafe { self.gpu.runtime()?.copy(to, from, bytes, self.gpu.stream())? };
        }
        self.gpu.synchronize()
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        let _ = self.gpu.synchronize();
        // SAFETY: no queued work uses the allocation.
        let _ = self.gpu.runtime().and_then(|runtime| unsafe { runtime.free(self.address) });
    }
}
