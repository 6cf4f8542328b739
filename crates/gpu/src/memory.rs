//! A device's memory.

use crate::{Error, Gpu, Result};
use bytemuck::Pod;
use memmap2::MmapMut;
use std::ffi::c_void;

/// An allocation on a device, or on the host for a device's use. It holds anything until it is written.
pub struct Memory {
    gpu: Gpu,
    address: *mut c_void,
    bytes: usize,
    /// For memory of the host: its pages, and whether they are pinned.
    host: Option<(MmapMut, bool)>,
}

impl Gpu {
    /// Allocates memory on the device. Too much is [`Error::Unavailable`].
    pub fn allocate(&self, bytes: usize) -> Result<Memory> {
        let address =
            self.runtime()?
                .allocate(bytes.max(1))
                .map_err(|error| match self.memory() {
                    Ok([free, _]) if free < bytes => Error::Unavailable(format!(
                        "{bytes} bytes do not fit the GPU, which has {free} free"
                    )),
                    _ => error,
                })?;
        Ok(Memory {
            gpu: self.clone(),
            address,
            bytes,
            host: None,
        })
    }

    /// Host memory, from the calling thread's NUMA nodes. Only pinned memory can be given to a kernel.
    pub fn allocate_on_host(&self, bytes: usize, is_pinned: bool) -> Result<Memory> {
        let failed = |error| Error::Failed(format!("cannot allocate {bytes} bytes: {error}"));
        let mut pages = MmapMut::map_anon(bytes.max(1)).map_err(failed)?;
        pages.fill(0x5a);
        let mut address = pages.as_mut_ptr().cast();
        if is_pinned {
            // SAFETY: the pages are unpinned before they are unmapped.
            address = unsafe { self.runtime()?.pin(address, pages.len())? };
        }
        Ok(Memory {
            gpu: self.clone(),
            address,
            bytes,
            host: Some((pages, is_pinned)),
        })
    }

    /// Lets this device use another's memory. False when it cannot.
    pub fn reach(&self, peer: &Self) -> Result<bool> {
        self.runtime()?.reach(self.index(), peer.index())
    }

    /// Queues a copy by this device's copy engines.
    ///
    /// # Safety
    /// Both allocations must stay live, and `to` be left alone, until this device has been synchronised.
    pub unsafe fn copy(&self, to: &Memory, from: &Memory) -> Result<()> {
        let bytes = to.bytes.min(from.bytes);
        // SAFETY: both hold that many bytes. The rest is the caller's concern.
        unsafe {
            self.runtime()?
                .copy(to.own_address(), from.own_address(), bytes, self.stream())
        }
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

    /// Its bytes, after the work that its device has queued, if it is on the host.
    pub fn on_host(&mut self) -> Result<Option<&mut [u8]>> {
        self.gpu.synchronize()?;
        Ok(self
            .host
            .as_mut()
            .map(|(pages, _)| &mut pages[..self.bytes]))
    }

    /// The address that copies take, which for host memory is the host's.
    fn own_address(&self) -> *mut c_void {
        self.host
            .as_ref()
            .map_or(self.address, |(pages, _)| pages.as_ptr().cast_mut().cast())
    }

    /// Queues the setting of every byte.
    pub fn fill(&mut self, byte: u8) -> Result<()> {
        if self.host.is_some() {
            return self
                .on_host()
                .map(|bytes| bytes.into_iter().for_each(|bytes| bytes.fill(byte)));
        }
        // SAFETY: the range is this allocation, whose `drop` waits for the stream.
        unsafe {
            self.gpu
                .runtime()?
                .fill(self.address, byte, self.bytes, self.gpu.stream())
        }
    }

    /// Overwrites its start, after the work that is queued, and waits.
    pub fn write<T: Pod>(&mut self, values: &[T]) -> Result<()> {
        self.transfer(
            self.own_address(),
            values.as_ptr().cast(),
            0,
            size_of_val(values),
        )
    }

    /// Reads from a byte offset, after the work that is queued.
    pub fn read<T: Pod>(&self, offset: usize, values: &mut [T]) -> Result<()> {
        self.transfer(
            values.as_mut_ptr().cast(),
            self.own_address().wrapping_byte_add(offset),
            offset,
            size_of_val(values),
        )
    }

    fn transfer(
        &self,
        to: *mut c_void,
        from: *const c_void,
        offset: usize,
        bytes: usize,
    ) -> Result<()> {
        assert!(
            offset <= self.bytes && bytes <= self.bytes - offset,
            "the transfer passes the allocation's end"
        );
        if bytes > 0 {
            // SAFETY: one end is in this allocation, and the other is a slice that is borrowed until the copy is done.
            unsafe {
                self.gpu
                    .runtime()?
                    .copy(to, from, bytes, self.gpu.stream())?
            };
        }
        self.gpu.synchronize()
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        let _ = self.gpu.synchronize();
        // SAFETY: no queued work uses the allocation.
        let _ = self.gpu.runtime().and_then(|runtime| unsafe {
            match self.host {
                None => runtime.free(self.address),
                Some((_, true)) => runtime.unpin(self.own_address()),
                Some(_) => Ok(()),
            }
        });
    }
}
