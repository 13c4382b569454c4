//! The functions that a debugger calls.
//!
//! All rely on what the interface promises: that the debugger sets up the callbacks, the image and
//! the process in this order, keeps its tables, passes valid pointers, and makes one call at a time.
#![allow(unsafe_op_in_unsafe_fn)]

use core::ffi::{c_char, c_int, c_void};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use mpi_device_ch3::Queue;
use mpi_handles::Stopped;

use super::interface::*;
use super::snapshot::{ANCHOR_NAME, Snapshot, Trouble, communicator, find_comms};

static BASIC: AtomicPtr<BasicCallbacks> = AtomicPtr::new(std::ptr::null_mut());

/// What the plug-in keeps for a process.
struct Cursor {
    callbacks: &'static ProcessCallbacks,
    snapshot: Snapshot,
    comm: usize,
    operations: std::vec::IntoIter<PendingOperation>,
}

unsafe fn basic() -> &'static BasicCallbacks {
    &*BASIC.load(Relaxed)
}

unsafe fn cursor<'a>(process: Process) -> &'a mut Cursor {
    &mut *(basic().get_process_info)(process).cast()
}

unsafe fn anchor(image: Image) -> Result<usize, Trouble> {
    let (callbacks, mut address) = (&*(basic().get_image_info)(image), 0);
    let found = (callbacks.find_symbol)(image, ANCHOR_NAME.as_ptr(), &mut address) == OK;
    if found { Ok(address as usize) } else { Err(Trouble::NoFerry) }
}

/// Gives `look` the process's anchor and memory.
unsafe fn examine<T>(
    process: Process,
    look: unsafe fn(usize, Stopped) -> Result<T, Trouble>,
) -> Result<T, Trouble> {
    let callbacks = cursor(process).callbacks;
    let fetch = |address: usize, bytes: &mut [u8]| {
        (callbacks.fetch_data)(process, address as _, bytes.len() as c_int, bytes.as_mut_ptr())
            == OK
    };
    look(anchor((callbacks.get_image)(process))?, Stopped(&fetch))
}

unsafe fn verdict(outcome: Result<usize, Trouble>, message: *mut *const c_char) -> c_int {
    message.write(outcome.err().map_or(std::ptr::null(), |trouble| trouble.text().as_ptr()));
    outcome.map_or_else(|trouble| trouble as c_int, |_| OK)
}

#[unsafe(no_mangle)]
extern "C" fn mqs_setup_basic_callbacks(callbacks: *mut BasicCallbacks) {
    BASIC.store(callbacks, Relaxed);
}

#[unsafe(no_mangle)]
extern "C" fn mqs_version_string() -> *const c_char {
    concat!("Ferry MPI ", env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

#[unsafe(no_mangle)]
extern "C" fn mqs_version_compatibility() -> c_int {
    COMPATIBILITY
}

#[unsafe(no_mangle)]
extern "C" fn mqs_dll_taddr_width() -> c_int {
    size_of::<usize>() as c_int
}

#[unsafe(no_mangle)]
extern "C" fn mqs_dll_error_string(code: c_int) -> *const c_char {
    let trouble = Trouble::ALL.into_iter().find(|trouble| *trouble as c_int == code);
    trouble.map_or(c"no such error", Trouble::text).as_ptr()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mqs_setup_image(image: Image, callbacks: *const ImageCallbacks) -> c_int {
    (basic().put_image_info)(image, callbacks);
    OK
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mqs_image_has_queues(image: Image, message: *mut *const c_char) -> c_int {
    verdict(anchor(image), message)
}

/// An image's information is the debugger's own table.
#[unsafe(no_mangle)]
extern "C" fn mqs_destroy_image_info(_: *mut c_void) {}

#[unsafe(no_mangle)]
unsafe extern "C" fn mqs_setup_process(
    process: Process,
    callbacks: &'static ProcessCallbacks,
) -> c_int {
    let cursor = Cursor {
        callbacks,
        snapshot: Snapshot::default(),
        comm: 0,
        operations: Default::default(),
    };
    (basic().put_process_info)(process, Box::into_raw(Box::new(cursor)).cast());
    OK
}

#[unsafe(no_mangle)]
extern "C" fn mqs_destroy_process_info(cursor: Option<Box<Cursor>>) {
    drop(cursor);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mqs_process_has_queues(
    process: Process,
    message: *mut *const c_char,
) -> c_int {
    verdict(examine(process, find_comms), message)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mqs_update_communicator_list(process: Process) -> c_int {
    match examine(process, Snapshot::take) {
        Ok(snapshot) => {
            cursor(process).snapshot = snapshot;
            OK
        }
        Err(trouble) => trouble as c_int,
    }
}

impl Cursor {
    fn go_to(&mut self, comm: usize) -> c_int {
        (self.comm, self.operations) = (comm, Default::default());
        if comm < self.snapshot.comms.len() { OK } else { END_OF_LIST }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mqs_setup_communicator_iterator(process: Process) -> c_int {
    // The queues change even while the list of communicators does not.
    match mqs_update_communicator_list(process) {
        OK => cursor(process).go_to(0),
        trouble => trouble,
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mqs_next_communicator(process: Process) -> c_int {
    let cursor = cursor(process);
    cursor.go_to(cursor.comm + 1)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mqs_get_communicator(process: Process, out: *mut Communicator) -> c_int {
    let Cursor { snapshot, comm, .. } = cursor(process);
    let Some(comm) = snapshot.comms.get(*comm) else { return Trouble::NoCommunicator as c_int };
    out.write(communicator(comm));
    OK
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mqs_get_comm_group(process: Process, ranks: *mut c_int) -> c_int {
    let Cursor { snapshot, comm, .. } = cursor(process);
    let Some(comm) = snapshot.comms.get(*comm) else { return Trouble::NoCommunicator as c_int };
    snapshot.members(comm).enumerate().for_each(|(index, rank)| ranks.add(index).write(rank));
    OK
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mqs_setup_operation_iterator(process: Process, class: c_int) -> c_int {
    let Cursor { snapshot, comm, operations, .. } = cursor(process);
    let Some(comm) = snapshot.comms.get(*comm) else { return Trouble::NoCommunicator as c_int };
    let queue = match class {
        PENDING_SENDS => Queue::Sends,
        PENDING_RECEIVES => Queue::Posted,
        UNEXPECTED_MESSAGES => Queue::Unexpected,
        _ => return NO_INFORMATION,
    };
    let entries = snapshot.queues.iter().filter(|entry| {
        entry.queue == queue && entry.pattern.context().number() == comm.context.number()
    });
    *operations =
        entries.map(|entry| snapshot.operation(comm, entry)).collect::<Vec<_>>().into_iter();
    OK
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mqs_next_operation(process: Process, out: *mut PendingOperation) -> c_int {
    let Some(operation) = cursor(process).operations.next() else { return END_OF_LIST };
    out.write(operation);
    OK
}
