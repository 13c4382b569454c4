//! Shows a debugger the first job's processes, through the symbols in `mpir/mpir.c`.

use std::collections::BTreeMap;
use std::ffi::{CString, OsStr, c_char, c_int};
use std::os::unix::ffi::OsStrExt;

use super::Supervisor;
use crate::message::Peer;
use crate::request::Request;

const SPAWNED: c_int = 1;
const ABORTING: c_int = 2;

#[repr(C)]
struct Entry {
    host_name: *const c_char,
    executable_name: *const c_char,
    pid: c_int,
}

unsafe extern "C" {
    static mut MPIR_proctable: *const Entry;
    static mut MPIR_proctable_size: c_int;
    static mut MPIR_being_debugged: c_int;
    static mut MPIR_debug_state: c_int;
    static mut MPIR_debug_abort_string: *const c_char;
    safe fn MPIR_Breakpoint();
}

fn is_debugged() -> bool {
    // SAFETY: only a debugger writes it, while this process is stopped.
    unsafe { (&raw const MPIR_being_debugged).read_volatile() != 0 }
}

/// The table while it is being filled.
#[derive(Default)]
pub struct Roster {
    entries: BTreeMap<u32, Entry>,
    strings: BTreeMap<Vec<u8>, *const c_char>,
}

/// A string that a debugger may read at any time.
fn lasting(text: &[u8]) -> *const c_char {
    CString::new(text).unwrap_or_default().into_raw()
}

impl Roster {
    /// Under a debugger, makes the ranks wait for it in `MPI_Init`.
    pub fn new(request: &mut Request) -> Self {
        if is_debugged() {
            request.variables.set.insert("FERRY_HOST_DEBUGGED".into(), "1".into());
        }
        Self::default()
    }
}

impl Supervisor {
    /// A host reports a process before anything that it says, so no barrier can have ended yet.
    pub(super) fn enrol(&mut self, site: usize, peer: Peer, pid: i32, program: &OsStr) {
        let Some(job) = self.jobs.get(&0).filter(|_| peer.job == 0) else { return };
        let Roster { entries, strings } = &mut self.roster;
        let [host_name, executable_name] = [self.sites.name(site).as_bytes(), program.as_bytes()]
            .map(|text| *strings.entry(text.into()).or_insert_with(|| lasting(text)));
        entries.insert(peer.rank, Entry { host_name, executable_name, pid });
        if entries.len() == job.sites.len() {
            let table = std::mem::take(entries).into_values().collect::<Vec<_>>().leak();
            // SAFETY: this process has one thread.
            unsafe {
                (MPIR_proctable, MPIR_proctable_size) = (table.as_ptr(), table.len() as c_int)
            };
            self.tell_debugger(SPAWNED);
        }
    }

    /// Lets a debugger look at the ranks before they are ended.
    pub(super) fn warn_debugger(&mut self, why: &str) {
        // SAFETY: this process has one thread.
        unsafe { MPIR_debug_abort_string = lasting(why.as_bytes()) };
        self.tell_debugger(ABORTING);
    }

    fn tell_debugger(&mut self, state: c_int) {
        // SAFETY: this process has one thread.
        unsafe { MPIR_debug_state = state };
        if is_debugged() {
            // The debugger may keep us stopped for as long as it likes.
            self.sites.expect_silence(true);
            MPIR_Breakpoint();
        }
    }
}
