//! Memory whose lack is an error that a call can return.

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;

/// An empty vector with room for `len` bytes, if there is so much.
///
/// A long one is tried on the system first, since a global allocator may end the process rather
/// than refuse.
pub fn room_for(len: usize) -> Option<Vec<u8>> {
    if len > 1 << 20 {
        let layout = Layout::array::<u8>(len).ok()?;
        // SAFETY: the layout is not empty, and the memory goes back with it.
        unsafe {
            let trial = std::ptr::NonNull::new(black_box(System.alloc(layout)))?;
            System.dealloc(trial.as_ptr(), layout);
        }
    }
    let mut room = Vec::new();
    room.try_reserve_exact(len).ok().map(|()| room)
}
