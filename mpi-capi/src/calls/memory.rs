//! Memory for buffers and windows.

use core::ffi::c_void;
use std::alloc::{GlobalAlloc, Layout, System};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use mpi_adi::{Device, Lease, Purpose, Result, Segment, Span, error};
use mpi_core::Info;
use mpi_handles::locked;

use crate::edge::Slot;
use crate::state;

const CACHE_LINE: usize = 64;
const PAGE: usize = 4096;

/// Each segment is a mapping, of which a process may have only so many.
const MAX_SEGMENTS: usize = 1024;

/// The blocks that the program holds, by their addresses.
struct Blocks {
    /// A window on one of these is reached by loads and stores.
    shared: BTreeMap<usize, Arc<Segment>>,
    private: BTreeMap<usize, Layout>,
    /// Let the network keep blocks registered.
    leases: BTreeMap<usize, Lease>,
}

impl Blocks {
    /// Notes a new block of `len` bytes.
    fn lease(&mut self, base: *mut u8, len: usize) {
        let memory = Span { address: base.expose_provenance(), len };
        if let Some(lease) = state::process().ok().and_then(|it| it.device().lease(memory)) {
            // SAFETY: `free_mem` ends the lease before it frees the block.
            unsafe { lease.devote(Purpose::Messages) };
            self.leases.insert(memory.address, lease);
        }
    }
}

fn blocks() -> MutexGuard<'static, Blocks> {
    static BLOCKS: Mutex<Blocks> = Mutex::new(Blocks {
        shared: BTreeMap::new(),
        private: BTreeMap::new(),
        leases: BTreeMap::new(),
    });
    locked(&BLOCKS)
}

/// The only shared block that `address` can be in.
pub fn segment_around(address: *const c_void) -> Option<Arc<Segment>> {
    blocks().shared.range(..=address.addr()).next_back().map(|(_, segment)| segment.clone())
}

pub fn alloc_mem(size: isize, info: Info, baseptr: Slot<*mut c_void>) -> Result<()> {
    let size = usize::try_from(size).map_err(|_| error!(Arg, "the size {size} is negative"))?;
    let alignment =
        mpi_rma::minimum_alignment(&info).max(if size < 4 * PAGE { CACHE_LINE } else { PAGE });
    let mut blocks = blocks();
    if size > 0
        && alignment <= PAGE
        && blocks.shared.len() < MAX_SEGMENTS
        && let Ok(segment) = state::process()?.device().create_segment(size)
    {
        baseptr.store(segment.as_ptr().cast());
        blocks.lease(segment.as_ptr(), size);
        blocks.shared.insert(segment.as_ptr().addr(), segment.into());
        return Ok(());
    }
    let refused = || error!(NoMem, "there are no {size} bytes to be had");
    let layout = Layout::from_size_align(size.max(1), alignment).map_err(|_| refused())?;
    // SAFETY: the size is not zero.
    let base = unsafe { System.alloc(layout) };
    if base.is_null() {
        return Err(refused());
    }
    blocks.lease(base, size);
    blocks.private.insert(base.addr(), layout);
    baseptr.store(base.cast());
    Ok(())
}

/// Other libraries return null for no bytes, so programs free that too.
pub fn free_mem(base: *mut c_void) -> Result<()> {
    let mut blocks = blocks();
    blocks.leases.remove(&base.addr());
    if let Some(layout) = blocks.private.remove(&base.addr()) {
        // SAFETY: `alloc_mem` made the block with this layout, and it has not been freed.
        unsafe { System.dealloc(base.cast(), layout) };
    } else if blocks.shared.remove(&base.addr()).is_none() && !base.is_null() {
        return Err(error!(Base, "{base:p} is not a block from MPI_Alloc_mem"));
    }
    Ok(())
}
