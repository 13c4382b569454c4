//! Reads a stopped rank's communicators and queues, in the interface's terms.

use core::ffi::{CStr, c_int, c_long};

use mpi_adi::{Endpoint, Rank};
use mpi_core::Portrait;
use mpi_device_ch3::{Queue, Waiting};
use mpi_handles::{Pool, Stopped};

use super::interface::*;
use crate::state::{COMMS, CommObject, Device};

pub const ANCHOR_NAME: &CStr = c"MPIR_Ferry_queues";

/// Where a debugger starts. The distances from it to these two also tell one build from another.
#[repr(C)]
struct Anchor {
    comms: &'static Pool<CommObject>,
    code: unsafe fn(usize, Stopped) -> Result<Snapshot, Trouble>,
}

#[unsafe(export_name = "MPIR_Ferry_queues")]
static ANCHOR: Anchor = Anchor { comms: &COMMS, code: Snapshot::take };

#[derive(Clone, Copy)]
#[repr(i32)]
pub enum Trouble {
    NoFerry = FIRST_USER_CODE,
    OtherBuild,
    Unreadable,
    NoCommunicator,
}

impl Trouble {
    pub const ALL: [Self; 4] =
        [Self::NoFerry, Self::OtherBuild, Self::Unreadable, Self::NoCommunicator];

    pub fn text(self) -> &'static CStr {
        match self {
            Self::NoFerry => c"the process has not loaded Ferry's libmpi",
            Self::OtherBuild => {
                c"the process runs another build of libmpi than the debugger has loaded"
            }
            Self::Unreadable => c"the process's memory cannot be read",
            Self::NoCommunicator => c"there is no current communicator",
        }
    }
}

#[derive(Default)]
pub struct Snapshot {
    pub comms: Vec<Portrait<Device>>,
    pub queues: Vec<Waiting>,
    job_size: u32,
}

/// The address of a process's communicators, if it runs this build.
pub fn find_comms(anchor: usize, memory: Stopped) -> Result<usize, Trouble> {
    // SAFETY: any bytes are numbers.
    let theirs = unsafe { memory.copy(anchor as *const usize, 2) }.ok_or(Trouble::Unreadable)?;
    // Read from memory, as theirs is: the compiler may give one function two addresses.
    let ours = std::hint::black_box(&ANCHOR);
    let shift = anchor.wrapping_sub(std::ptr::from_ref(ours).addr());
    let expected = [std::ptr::from_ref(ours.comms).addr(), ours.code as usize];
    let is_same = *theirs == expected.map(|address| address.wrapping_add(shift));
    if is_same { Ok(theirs[0]) } else { Err(Trouble::OtherBuild) }
}

impl Snapshot {
    /// # Safety
    /// `anchor` must be the address of [`ANCHOR_NAME`] in the process.
    pub unsafe fn take(anchor: usize, memory: Stopped) -> Result<Self, Trouble> {
        let (pool, mut snapshot) =
            (find_comms(anchor, memory)? as *const Pool<CommObject>, Self::default());
        // SAFETY: the process runs this build, and has its pool there.
        unsafe {
            let portray = |comm: &CommObject| snapshot.comms.extend(comm.portrait(memory));
            Pool::inspect_stopped(pool, memory, portray).ok_or(Trouble::Unreadable)?;
            if let Some(comm) = snapshot.comms.first() {
                let job_size = Device::inspect_stopped(comm.device, memory, |entry| {
                    snapshot.queues.push(entry)
                });
                snapshot.job_size = job_size.ok_or(Trouble::Unreadable)?;
            }
        }
        Ok(snapshot)
    }

    /// The rank in `MPI_COMM_WORLD`, or -1 for any rank or for one of another job.
    fn global(&self, peer: Option<Endpoint>) -> c_int {
        peer.filter(|peer| peer.0 < self.job_size).map_or(-1, |peer| peer.0 as c_int)
    }

    pub fn members(&self, comm: &Portrait<Device>) -> impl Iterator<Item = c_int> {
        (0..comm.group.size()).map(|rank| self.global(Some(comm.group.endpoint(Rank(rank)))))
    }

    pub fn operation(&self, comm: &Portrait<Device>, entry: &Waiting) -> PendingOperation {
        // A send's envelope names the sender.
        let rank = match entry.queue {
            Queue::Sends => entry.peer.and_then(|peer| comm.peers.rank_of(peer)),
            Queue::Posted | Queue::Unexpected => entry.pattern.source(),
        };
        let (local, global) =
            (rank.map_or(-1, |rank| rank.0.into()), self.global(entry.peer).into());
        let (tag, length) =
            (entry.pattern.tag().map_or(-1, |tag| tag.0.into()), entry.bytes as c_long);
        let has_arrived = entry.queue == Queue::Unexpected;
        PendingOperation {
            status: if has_arrived { STATUS_COMPLETE } else { STATUS_PENDING },
            desired_local_rank: local,
            desired_global_rank: global,
            tag_wild: entry.pattern.tag().is_none().into(),
            desired_tag: tag,
            desired_length: length,
            system_buffer: has_arrived.into(),
            buffer: entry.buffer as _,
            actual_local_rank: local,
            actual_global_rank: global,
            actual_tag: tag,
            actual_length: length,
            extra_text: [[0; _]; _],
        }
    }
}

pub fn communicator(comm: &Portrait<Device>) -> Communicator {
    let (mut name, length) = ([0; 64], comm.name.floor_char_boundary(63));
    name[..length].copy_from_slice(&comm.name.as_bytes()[..length]);
    Communicator {
        unique_id: comm.context.0,
        local_rank: comm.rank.0.into(),
        size: comm.group.size().into(),
        name,
    }
}
