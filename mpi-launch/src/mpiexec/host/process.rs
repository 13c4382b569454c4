//! Starting one process, without copying this one's memory.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::os::fd::{AsRawFd, BorrowedFd};

use nix::errno::Errno;
use nix::sched::{CpuSet, sched_setaffinity};
use nix::sys::prctl::set_pdeathsig;
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{self, SigHandler, SigSet, Signal};
use nix::sys::wait::waitpid;
use nix::unistd::{Pid, chdir, getpid, getppid, setpgid, setsid};

/// A process to start. It is killed if this one dies.
pub struct Process<'a> {
    pub path: &'a CStr,
    pub arguments: [&'a [CString]; 2],
    pub environment: [&'a [CString]; 2],
    pub directory: &'a CStr,
    /// Its standard input, output and error.
    pub streams: [BorrowedFd<'a>; 3],
    /// Descriptors that it keeps under their present numbers.
    pub inherited: &'a [BorrowedFd<'a>],
    /// The process group to join; it leads a new one if there is none.
    pub group: Option<Pid>,
    /// Whether it leads a session instead.
    pub session: bool,
    pub cpus: Option<CpuSet>,
    /// The soft and hard limits on open files.
    pub file_limits: (u64, u64),
}

/// What the child reads and writes while it borrows our memory.
struct Birth<'a> {
    process: &'a Process<'a>,
    arguments: Vec<*const c_char>,
    environment: Vec<*const c_char>,
    parent: Pid,
    failure: Option<Errno>,
}

fn pointers<'a>(strings: impl IntoIterator<Item = &'a CString>) -> Vec<*const c_char> {
    strings.into_iter().map(|text| text.as_ptr()).chain([std::ptr::null()]).collect()
}

impl Birth<'_> {
    /// Runs in the child, so it makes only system calls: no allocation, lock or panic.
    fn become_program(&self) -> Result<(), Errno> {
        let process = self.process;
        let this = Pid::from_raw(0);
        match process.session {
            true => setsid().map(drop)?,
            false => setpgid(this, process.group.unwrap_or(this))?,
        }
        set_pdeathsig(Signal::SIGKILL)?;
        if getppid() != self.parent {
            return Err(Errno::ESRCH);
        }
        for (number, stream) in (0..).zip(process.streams) {
            // SAFETY: the child has its own table of descriptors, and nothing in it uses the old streams.
            Errno::result(unsafe { libc::dup2(stream.as_raw_fd(), number) })?;
        }
        for file in process.inherited {
            // SAFETY: `fcntl` touches no memory.
            Errno::result(unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETFD, 0) })?;
        }
        chdir(process.directory)?;
        setrlimit(Resource::RLIMIT_NOFILE, process.file_limits.0, process.file_limits.1)?;
        if let Some(cpus) = &process.cpus {
            // A sandbox may forbid binding, which only costs speed.
            let _ = sched_setaffinity(this, cpus);
        }
        // SAFETY: no handler is installed. Rust's runtime ignores SIGPIPE, which would be inherited.
        unsafe { signal::signal(Signal::SIGPIPE, SigHandler::SigDfl) }?;
        SigSet::empty().thread_set_mask()?;
        // SAFETY: both lists end with a null pointer, and point to strings that outlive the call.
        unsafe {
            libc::execvpe(process.path.as_ptr(), self.arguments.as_ptr(), self.environment.as_ptr())
        };
        Err(Errno::last())
    }
}

extern "C" fn child(birth: *mut c_void) -> c_int {
    // SAFETY: `start` passed its `Birth`, and is suspended until this process execs or exits.
    let birth = unsafe { &mut *birth.cast::<Birth>() };
    birth.failure = birth.become_program().err();
    127
}

impl Process<'_> {
    /// Returns once the program has replaced the child, or has failed to.
    pub fn start(&self) -> Result<Pid, Errno> {
        let mut birth = Birth {
            process: self,
            arguments: pointers(self.arguments.into_iter().flatten()),
            environment: pointers(self.environment.into_iter().flatten()),
            parent: getpid(),
            failure: None,
        };
        // `execvpe` copies the list of arguments onto the stack to run a script without `#!`.
        let mut stack = Vec::<u128>::with_capacity(4096 + birth.arguments.len());
        let top = stack.spare_capacity_mut().as_mut_ptr_range().end;
        let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
        // SAFETY: the child runs on `stack`, which is aligned and ample, while this process (which
        // has one thread, and no handler for asynchronous signals) is suspended.
        let pid = unsafe { libc::clone(child, top.cast(), flags, (&raw mut birth).cast()) };
        let pid = Pid::from_raw(Errno::result(pid)?);
        match birth.failure {
            None => Ok(pid),
            Some(failure) => waitpid(pid, None).and(Err(failure)),
        }
    }
}
