//! Lists the queues of a rank that a debugger has stopped.

use mpi_handles::Stopped;

use crate::survey::list;
use crate::{Ch3, Waiting};

impl Ch3 {
    /// [`inspect_queues`](Self::inspect_queues) for the device at `address` in another process.
    /// Gives the size of its job, or `None` if its memory cannot be read.
    ///
    /// # Safety
    /// That process must run this same build, and have a device there.
    pub unsafe fn inspect_stopped(
        address: *const Self,
        memory: Stopped,
        mut each: impl FnMut(Waiting),
    ) -> Option<u32> {
        // SAFETY: the caller's promise. `list` follows no pointer.
        unsafe {
            let mut device = memory.copy(address, 1)?;
            for lane in &mut device[0].lanes {
                let protocol = &lane.0.get_mut().protocol;
                let (posted, unexpected) = protocol.matcher.copy_from(memory)?;
                let operations = protocol.operations.copy_from(memory)?;
                list(
                    posted.iter().filter_map(|(key, slot)| {
                        Some((*key, operations.get(slot.as_ref()?.0 as usize)?))
                    }),
                    operations.iter(),
                    unexpected.iter().filter_map(|(key, arrival)| Some((*key, arrival.as_ref()?))),
                    &mut each,
                );
            }
            Some(memory.copy(std::sync::Arc::as_ptr(&device[0].peers), 1)?[0].hosts.len() as u32)
        }
    }
}
