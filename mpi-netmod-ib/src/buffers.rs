//! Pools of registered buffers, which grow to a bound.

use std::io;
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::atomic::AtomicU64;

use mpi_adi::Span;

use crate::fabric::{Fabric, Region, Remote, Rights};

/// Anonymous pages that a child of `fork` does not inherit, so that neither side copies them.
pub struct Pages(pub Span);

impl Pages {
    pub fn new(len: usize) -> io::Result<Self> {
        let (rights, flags) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: a new mapping disturbs no other, and the advice is about that mapping.
        unsafe {
            let start = libc::mmap(ptr::null_mut(), len, rights, flags, -1, 0);
            if start == libc::MAP_FAILED {
                return Err(io::Error::last_os_error());
            }
            libc::madvise(start, len, libc::MADV_DONTFORK);
            Ok(Self(Span { address: start.expose_provenance(), len }))
        }
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: `new` mapped them, and what was cut from them is out of use.
        unsafe { libc::munmap(ptr::with_exposed_provenance_mut(self.0.address), self.0.len) };
    }
}

/// One buffer, which its holder alone may use. It must not outlive its pool.
pub struct Vbuf {
    pub memory: Span,
    pub key: u32,
    remote_key: u32,
}

impl Vbuf {
    pub fn room(&mut self, len: usize) -> &mut [MaybeUninit<u8>] {
        let start = ptr::with_exposed_provenance_mut(self.memory.address);
        // SAFETY: the memory is this buffer's, and the adapter has none that is held.
        &mut (unsafe { std::slice::from_raw_parts_mut(start, self.memory.len) })[..len]
    }

    pub fn bytes(&self, len: usize) -> &[u8] {
        let start = ptr::with_exposed_provenance(self.memory.address);
        // SAFETY: as for `room`, and the pages started as zeros.
        &(unsafe { std::slice::from_raw_parts(start, self.memory.len) })[..len]
    }

    /// For a buffer that a peer writes at any time.
    pub fn words(&self) -> &[AtomicU64] {
        let start = ptr::with_exposed_provenance(self.memory.address);
        // SAFETY: the memory is this buffer's, and starts at a cache line.
        unsafe { std::slice::from_raw_parts(start, self.memory.len / 8) }
    }

    pub fn remote(&self) -> Remote {
        Remote { address: self.memory.address as u64, key: self.remote_key }
    }
}

/// Buffers of one size.
pub struct Pool {
    free: Vec<Vbuf>,
    /// Each region ends before its pages do.
    blocks: Vec<(Region, Pages)>,
    size: usize,
    rights: Rights,
    count: usize,
    bound: usize,
}

impl Pool {
    /// An empty pool for at most `bound` buffers.
    pub fn new(size: usize, bound: usize, rights: Rights) -> Self {
        let size = size.next_multiple_of(64);
        Self { free: Vec::new(), blocks: Vec::new(), size, rights, count: 0, bound }
    }

    /// Doubles the pool, within its bound.
    #[cold]
    pub fn grow(&mut self, fabric: &mut dyn Fabric) -> io::Result<()> {
        let more = self.count.max(4).min(self.bound - self.count);
        let pages = Pages::new(more * self.size)?;
        // SAFETY: the pages are the pool's, and outlive the region.
        let region = unsafe { fabric.register(pages.0, self.rights) }?;
        self.free.extend((0..more).rev().map(|index| Vbuf {
            memory: Span { address: pages.0.address + index * self.size, len: self.size },
            key: region.local,
            remote_key: region.remote,
        }));
        self.blocks.push((region, pages));
        self.count += more;
        Ok(())
    }

    /// Whether so many buffers are free, if need be after growing. A pool that fails to grow has
    /// reached its bound.
    #[inline]
    pub fn has(&mut self, wanted: usize, fabric: &mut dyn Fabric) -> bool {
        while self.free.len() < wanted && self.count < self.bound {
            if self.grow(fabric).is_err() {
                self.bound = self.count;
            }
        }
        self.free.len() >= wanted
    }

    #[inline]
    pub fn take(&mut self, fabric: &mut dyn Fabric) -> Option<Vbuf> {
        self.has(1, fabric);
        self.free.pop()
    }

    #[inline]
    pub fn give_back(&mut self, vbuf: Vbuf) {
        self.free.push(vbuf);
    }

    pub fn in_use(&self) -> usize {
        self.count - self.free.len()
    }
}
