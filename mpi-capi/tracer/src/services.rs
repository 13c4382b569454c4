//! What libmpi tells the tracer that MPI's own functions do not, or only at the risk of an error.
//!
//! Both libraries compile this file. A handle is a word of which only the ABI's part counts.

use core::ffi::c_int;

/// libmpi exports one as `MPIR_Ferry_services`.
#[repr(C)]
pub struct Services {
    pub request_bytes: usize,
    pub status_bytes: usize,
    /// `MPI_STATUS_IGNORE`, which is also `MPI_STATUSES_IGNORE`.
    pub status_ignore: *const u8,
    pub in_place: *const u8,
    pub world: usize,
    /// Whether a call that returned this code has done its work, if only in part.
    pub took_effect: extern "C" fn(code: c_int) -> bool,
    /// Zero for a handle that is no datatype.
    pub type_size: extern "C" fn(datatype: usize) -> u64,
    pub route: extern "C" fn(owner: Owner, rank: c_int) -> Route,
    /// False for a communicator whose ranks are threads, or are not all of this job.
    pub describe: extern "C" fn(owner: Owner, description: &mut Description) -> bool,
    pub arrival: unsafe extern "C" fn(status: *const u8) -> Arrival,
}

// SAFETY: the pointers are only compared.
unsafe impl Sync for Services {}

/// A communicator, or a window, which has one of its own.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Owner {
    pub handle: usize,
    pub is_window: bool,
}

/// A number that is no rank.
pub const NOBODY: u32 = u32::MAX;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Route {
    pub context: u64,
    /// How many ranks a message can go to. Zero for a handle that is not valid.
    pub peers: u32,
    /// The rank that was asked about, as a rank of the job, or else [`NOBODY`].
    pub peer: u32,
}

/// The fields are those of `mpi_trace::Communicator`.
#[repr(C)]
pub struct Description {
    pub rank: u32,
    pub leader: u32,
    pub members: u32,
    /// Padded with zeros.
    pub name: [u8; 128],
}

/// What a status says.
#[repr(C)]
pub struct Arrival {
    /// [`NOBODY`] if no message was received.
    pub source: u32,
    pub tag: u32,
    pub bytes: u64,
}
