//! Segments of shared memory that last as long as some rank maps them.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use mpi_adi::{Result, Segment, SegmentId, error};

use crate::file::{GRAIN, Mapping};
use crate::layout::HostMemory;

/// A mapping of a segment, whose last word counts such mappings.
struct Held {
    mapping: Mapping,
    offset: u64,
    memory: Arc<HostMemory>,
}

fn holders(mapping: &Mapping) -> &AtomicU64 {
    // SAFETY: the word is mapped and aligned, and lies beyond the bytes that users get.
    unsafe { &*mapping.at(mapping.len - size_of::<AtomicU64>()) }
}

fn mapped_len(len: usize) -> usize {
    len.next_multiple_of(128) + 128
}

impl Drop for Held {
    fn drop(&mut self) {
        if holders(&self.mapping).fetch_sub(1, AcqRel) == 1 {
            self.memory.file.discard(self.offset, self.mapping.len.next_multiple_of(GRAIN));
        }
    }
}

pub fn create(memory: &Arc<HostMemory>, len: usize) -> Result<Segment> {
    // A sparse file would promise any amount, and the program would be killed on touching it.
    // SAFETY: `sysinfo` fills in a plain C struct.
    let system = unsafe {
        let mut system = std::mem::zeroed();
        libc::sysinfo(&mut system);
        system
    };
    let total = (system.totalram + system.totalswap) as usize * system.mem_unit as usize;
    if len > total {
        return Err(error!(NoMem, "{len} bytes of shared memory are more than the host's {total}"));
    }
    let id = SegmentId { key: memory.allocate(mapped_len(len)), len: len as u64 };
    hold(memory, id, |_| Some(1))
}

pub fn attach(memory: &Arc<HostMemory>, id: SegmentId) -> Result<Segment> {
    hold(memory, id, |holders| (holders > 0).then_some(holders + 1))
}

fn hold(memory: &Arc<HostMemory>, id: SegmentId, count: fn(u64) -> Option<u64>) -> Result<Segment> {
    let mapping = memory.file.map(id.key, mapped_len(id.len as usize))?;
    if holders(&mapping).fetch_update(AcqRel, Acquire, count).is_err() {
        return Err(error!(Other, "a shared segment was freed before this rank attached it"));
    }
    let base = mapping.base;
    let held = Box::new(Held { mapping, offset: id.key, memory: memory.clone() });
    // SAFETY: `held` keeps more than `id.len` bytes mapped.
    Ok(unsafe { Segment::new(base, id, held) })
}
