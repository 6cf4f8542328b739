//! A device's memory.

use crate::{Error, Gpu, Result};
use bytemuck::Pod;
use memmap2::MmapMut;
use std::ffi::c_void;

/// An allocation on a device, or on the host for a device's use. It holds anything until it is
/// written.
pub struct Memory {
    gpu: Gpu,
    address: *mut c_void,
    bytes: usize,
    /// This is `None` for memory on the device.
    host: Option<HostPages>,
}

struct HostPages {
    pages: MmapMut,
    is_pinned: bool,
}

impl Gpu {
    /// Allocates memory on the device. Too much is [`Error::Unavailable`].
    pub fn allocate(&self, bytes: usize) -> Result<Memory> {
        let address = match self.runtime()?.allocate(bytes.max(1)) {
            Ok(address) => address,
            Err(error) => {
                if let Ok([free, _total]) = self.memory()
                    && free < bytes
                {
                    let cause = format!("{bytes} bytes do not fit the GPU, which has {free} free");
                    return Err(Error::Unavailable(cause));
                }
                return Err(error);
            }
        };
        Ok(Memory {
            gpu: self.clone(),
            address,
            bytes,
            host: None,
        })
    }

    /// Host memory, from the calling thread's NUMA nodes. Only pinned memory can be given to a
    /// kernel.
    pub fn allocate_on_host(&self, bytes: usize, is_pinned: bool) -> Result<Memory> {
        let failed = |error| Error::Failed(format!("cannot allocate {bytes} bytes: {error}"));
        let mut pages = MmapMut::map_anon(bytes.max(1)).map_err(failed)?;
        // Linux places a page when it is first written.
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
            host: Some(HostPages { pages, is_pinned }),
        })
    }

    /// Lets this device use another's memory. False when it cannot.
    pub fn reach(&self, peer: &Self) -> Result<bool> {
        self.runtime()?.reach(self.index(), peer.index())
    }

    /// Queues a copy by this device's copy engines.
    ///
    /// # Safety
    /// Both allocations must stay live, and `to` be left alone, until this device has been
    /// synchronised.
    pub unsafe fn copy(&self, to: &Memory, from: &Memory) -> Result<()> {
        let bytes = to.bytes.min(from.bytes);
        let runtime = self.runtime()?;
        // SAFETY: both hold that many bytes. The rest is the caller's concern.
        unsafe { runtime.copy(to.copy_address(), from.copy_address(), bytes, self.stream()) }
    }

    /// A copy of `values` on the device.
    pub fn upload<T: Pod>(&self, values: &[T]) -> Result<Memory> {
        let mut memory = self.allocate(size_of_val(values))?;
        memory.write(values)?;
        Ok(memory)
    }
}

impl Memory {
    /// The size of the allocation.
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
        match &mut self.host {
            Some(host) => Ok(Some(&mut host.pages[..self.bytes])),
            None => Ok(None),
        }
    }

    /// The address that copies take, which for host memory is the host's.
    fn copy_address(&self) -> *mut c_void {
        match &self.host {
            Some(host) => host.pages.as_ptr().cast_mut().cast(),
            None => self.address,
        }
    }

    /// Queues the setting of every byte.
    pub fn fill(&mut self, byte: u8) -> Result<()> {
        if let Some(host) = &mut self.host {
            self.gpu.synchronize()?;
            host.pages[..self.bytes].fill(byte);
            return Ok(());
        }
        let runtime = self.gpu.runtime()?;
        // SAFETY: the range is this allocation, whose `drop` waits for the stream.
        unsafe { runtime.fill(self.address, byte, self.bytes, self.gpu.stream()) }
    }

    /// Overwrites its start, after the work that is queued, and waits.
    pub fn write<T: Pod>(&mut self, values: &[T]) -> Result<()> {
        let from = values.as_ptr().cast();
        self.transfer(self.copy_address(), from, 0, size_of_val(values))
    }

    /// Reads from a byte offset, after the work that is queued.
    pub fn read<T: Pod>(&self, offset: usize, values: &mut [T]) -> Result<()> {
        let from = self.copy_address().wrapping_byte_add(offset);
        self.transfer(
            values.as_mut_ptr().cast(),
            from,
            offset,
            size_of_val(values),
        )
    }

    /// Copies between a slice and this allocation, and waits. The end that is in this allocation is
    /// `offset` bytes into it.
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
            let runtime = self.gpu.runtime()?;
            // A copy with ordinary memory waits for the work before it.
            // SAFETY: one end is in this allocation, and the other is a slice that is borrowed
            // until the copy is done.
            crate::watch::waiting(|| unsafe { runtime.copy(to, from, bytes, self.gpu.stream()) })?;
        }
        self.gpu.synchronize()
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        let _ = self.gpu.synchronize();
        let Ok(runtime) = self.gpu.runtime() else {
            return;
        };
        // SAFETY: no queued work uses the allocation.
        let _ = unsafe {
            match &self.host {
                None => runtime.free(self.address),
                Some(host) if host.is_pinned => runtime.unpin(self.copy_address()),
                Some(_) => Ok(()),
            }
        };
    }
}
