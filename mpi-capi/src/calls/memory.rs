//! Memory for buffers and windows.

use core::ffi::c_void;
use std::alloc::{self, Layout};
use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use mpi_adi::{Result, error};
use mpi_core::Info;

use crate::edge::Slot;

const CACHE_LINE: usize = 64;
const PAGE: usize = 4096;

/// The layout of each block that the program holds, by its address.
fn blocks() -> MutexGuard<'static, BTreeMap<usize, Layout>> {
    static BLOCKS: Mutex<BTreeMap<usize, Layout>> = Mutex::new(BTreeMap::new());
    BLOCKS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn alloc_mem(size: isize, info: Info, baseptr: Slot<*mut c_void>) -> Result<()> {
    let size = usize::try_from(size).map_err(|_| error!(Arg, "the size {size} is negative"))?;
    let asked = info.get("mpi_minimum_memory_alignment").and_then(|text| text.trim().parse().ok());
    let asked = asked.filter(|alignment: &usize| alignment.is_power_of_two()).unwrap_or(1);
    let alignment = asked.max(if size < 4 * PAGE { CACHE_LINE } else { PAGE });
    let refused = || error!(NoMem, "there are no {size} bytes to be had");
    let layout = Layout::from_size_align(size.max(1), alignment).map_err(|_| refused())?;
    // SAFETY: the size is not zero.
    let base = unsafe { alloc::alloc(layout) };
    if base.is_null() {
        return Err(refused());
    }
    blocks().insert(base.addr(), layout);
    baseptr.store(base.cast());
    Ok(())
}

/// Other libraries return null for no bytes, so programs free that too.
pub fn free_mem(base: *mut c_void) -> Result<()> {
    let layout = blocks().remove(&base.addr());
    match layout {
        // SAFETY: `alloc_mem` made the block with this layout, and it has not been freed.
        Some(layout) => unsafe { alloc::dealloc(base.cast(), layout) },
        None if base.is_null() => {}
        None => return Err(error!(Base, "{base:p} is not a block from MPI_Alloc_mem")),
    }
    Ok(())
}
