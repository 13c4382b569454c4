//! Having the kernel kill a job's processes when their launcher is gone, however it went.
//!
//! The parent-death signal reaches only a direct child, not the program under a wrapper script.
//! But a pipe can signal a whole process group when its last writer closes it.

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

use nix::errno::Errno;
use nix::unistd::Pid;

/// From Linux's `asm-generic/fcntl.h`; the libc crate lacks it.
const F_SETSIG: i32 = 10;

pub struct Lifeline {
    /// Closed first, while there is sure to be a reader to signal.
    _writer: PipeWriter,
    reader: PipeReader,
}

impl Lifeline {
    pub fn new() -> io::Result<Self> {
        io::pipe().map(|(reader, _writer)| Self { _writer, reader })
    }

    /// The end that the ranks must inherit.
    pub fn end(&self) -> BorrowedFd<'_> {
        self.reader.as_fd()
    }

    /// From now on, dropping this value or dying kills the group.
    pub fn tie(&self, group: Pid) {
        // Where the kernel will not, the parent-death signal still ends the ranks themselves.
        let _ = self
            .control(libc::F_SETOWN, -group.as_raw())
            .and_then(|()| self.control(F_SETSIG, libc::SIGKILL))
            .and_then(|()| self.control(libc::F_SETFL, libc::O_ASYNC));
    }

    pub fn untie(&self) {
        // It can fail only where tying did.
        let _ = self.control(libc::F_SETFL, 0);
    }

    fn control(&self, command: i32, value: i32) -> Result<(), Errno> {
        // SAFETY: the commands used here take an integer.
        Errno::result(unsafe { libc::fcntl(self.reader.as_raw_fd(), command, value) }).map(drop)
    }
}
