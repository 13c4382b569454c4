//! Turns running out of memory into an MPI error.
//!
//! The library holds some memory that it never touches. When an allocation fails, it spends that,
//! so that the call can finish; from then on no call makes an object until the reserve is back.
//! Code that can report a failure itself goes to [`System`].

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicPtr};

use mpi_adi::{Result, error};

use crate::abi;

const RESERVE: Layout = Layout::new::<[u8; 8 << 20]>();

static HELD: AtomicPtr<u8> = AtomicPtr::new(std::ptr::null_mut());
static SPENT: AtomicBool = AtomicBool::new(false);

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

struct Allocator;

// SAFETY: all memory is the system's, and nothing here unwinds.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        insist(layout.size(), move || unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        insist(layout.size(), move || unsafe { System.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, old: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise; a failure leaves the old memory as it was.
        insist(size, move || unsafe { System.realloc(old, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[inline(always)]
fn insist(size: usize, attempt: impl Fn() -> *mut u8) -> *mut u8 {
    let memory = attempt();
    if memory.is_null() { retry(size, attempt) } else { memory }
}

#[cold]
#[inline(never)]
fn retry(size: usize, attempt: impl Fn() -> *mut u8) -> *mut u8 {
    static GIVING_UP: AtomicBool = AtomicBool::new(false);
    SPENT.store(true, Relaxed);
    hold(std::ptr::null_mut());
    let memory = attempt();
    // The message needs a little memory too.
    if memory.is_null() && !GIVING_UP.swap(true, Relaxed) {
        let cause = error!(NoMem, "out of memory: the library needs {size} more bytes to go on");
        super::abort(abi::MPI_ERR_NO_MEM, &cause.to_string());
    }
    memory
}

/// Frees the reserve, and puts another or null in its place.
fn hold(new: *mut u8) {
    let old = HELD.swap(new, AcqRel);
    if !old.is_null() {
        // SAFETY: it came from `refill`, and the swap has made it ours alone.
        unsafe { System.dealloc(old, RESERVE) };
    }
}

#[cold]
pub(super) fn refill() -> Result<()> {
    // SAFETY: the layout is not empty.
    let reserve = unsafe { System.alloc(RESERVE) };
    if reserve.is_null() {
        return Err(error!(NoMem, "the process is out of memory: free some, or raise its limit"));
    }
    hold(reserve);
    SPENT.store(false, Relaxed);
    Ok(())
}

/// Fails while the library lives on its reserve.
#[inline(always)]
pub fn require_memory() -> Result<()> {
    if SPENT.load(Relaxed) { refill() } else { Ok(()) }
}
