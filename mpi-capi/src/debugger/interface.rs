//! The types of version 2 of the MPI Forum's message-queue interface.

use core::ffi::{c_char, c_int, c_long, c_ulong, c_void};

use static_assertions::const_assert_eq;

pub const COMPATIBILITY: c_int = 2;

pub const OK: c_int = 0;
pub const NO_INFORMATION: c_int = 1;
pub const END_OF_LIST: c_int = 2;
pub const FIRST_USER_CODE: c_int = 100;

pub const PENDING_SENDS: c_int = 0;
pub const PENDING_RECEIVES: c_int = 1;
pub const UNEXPECTED_MESSAGES: c_int = 2;
pub const STATUS_PENDING: c_int = 0;
pub const STATUS_COMPLETE: c_int = 2;

/// The debugger's executable.
pub type Image = *mut c_void;
/// The debugger's process.
pub type Process = *mut c_void;

/// A callback that the plug-in does not call.
type Unused = *const c_void;

#[repr(C)]
pub struct BasicCallbacks {
    _malloc_free_dprints_errorstring: [Unused; 4],
    pub put_image_info: unsafe extern "C" fn(Image, *const ImageCallbacks),
    pub get_image_info: unsafe extern "C" fn(Image) -> *const ImageCallbacks,
    pub put_process_info: unsafe extern "C" fn(Process, *mut c_void),
    pub get_process_info: unsafe extern "C" fn(Process) -> *mut c_void,
}

#[repr(C)]
pub struct ImageCallbacks {
    _get_type_sizes_find_function: [Unused; 2],
    pub find_symbol: unsafe extern "C" fn(Image, *const c_char, &mut c_ulong) -> c_int,
}

#[repr(C)]
pub struct ProcessCallbacks {
    _get_global_rank: Unused,
    pub get_image: unsafe extern "C" fn(Process) -> Image,
    pub fetch_data: unsafe extern "C" fn(Process, c_ulong, c_int, *mut u8) -> c_int,
}

#[repr(C)]
pub struct Communicator {
    pub unique_id: c_ulong,
    pub local_rank: c_long,
    pub size: c_long,
    pub name: [u8; 64],
}

#[repr(C)]
pub struct PendingOperation {
    pub status: c_int,
    pub desired_local_rank: c_long,
    pub desired_global_rank: c_long,
    pub tag_wild: c_int,
    pub desired_tag: c_long,
    pub desired_length: c_long,
    pub system_buffer: c_int,
    pub buffer: c_ulong,
    pub actual_local_rank: c_long,
    pub actual_global_rank: c_long,
    pub actual_tag: c_long,
    pub actual_length: c_long,
    pub extra_text: [[u8; 64]; 5],
}

const_assert_eq!(size_of::<Communicator>(), 88);
const_assert_eq!(size_of::<PendingOperation>(), 416);
