//! Sends the program's pages without copying them.
//!
//! `vmsplice` puts references to the pages into a pipe and `splice` moves those to the socket. The
//! pages are read when the packets are, so they must stay unchanged until the peer has the data.

use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;

use mpi_adi::Endpoint;
use rustix::io::{Errno, Result};
use rustix::pipe::{self, IoSliceRaw, PipeFlags, SpliceFlags};

use crate::socket::{Socket, or_none};

/// Large enough to make calls rare; small enough for the kernel's limit on all of a user's pipes.
const PIPE_SIZE: usize = 256 << 10;

/// The one pipe, which all connections share.
#[derive(Default)]
pub enum Lender {
    #[default]
    Closed,
    Open(Pipe),
    /// The system does not allow it.
    Refused,
}

pub struct Pipe {
    exit: OwnedFd,
    entry: OwnedFd,
    /// How many of the next bytes for `owner` are in it.
    held: usize,
    owner: Endpoint,
}

impl Pipe {
    fn open() -> Result<Self> {
        let (exit, entry) = pipe::pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK)?;
        pipe::fcntl_setpipe_size(&entry, PIPE_SIZE)?;
        Ok(Self { exit, entry, held: 0, owner: Endpoint(0) })
    }
}

impl Lender {
    /// Whether lending is worth trying.
    pub fn is_available(&mut self) -> bool {
        if matches!(self, Self::Closed) {
            *self = Pipe::open().map_or(Self::Refused, Self::Open);
        }
        matches!(self, Self::Open(_))
    }

    /// Writes what fits of the bytes that are next for `peer`. `None` if they must be copied.
    pub fn write(
        &mut self,
        peer: Endpoint,
        socket: &Socket,
        bytes: &[u8],
    ) -> Option<Result<usize>> {
        let Self::Open(pipe) = self else { return None };
        if pipe.held > 0 && pipe.owner != peer {
            return None;
        }
        if pipe.held == 0 {
            let pages = [IoSliceRaw::from_slice(bytes)];
            // SAFETY: this is the pipe's writing end, so the memory is only read.
            match unsafe { pipe::vmsplice(&pipe.entry, &pages, SpliceFlags::NONBLOCK) } {
                Ok(held) => (pipe.held, pipe.owner) = (held, peer),
                Err(Errno::PERM | Errno::NOSYS) => *self = Self::Refused,
                // Some memory, such as a device's, has no pages to refer to.
                Err(_) => return None,
            }
        }
        let Self::Open(pipe) = self else { return None };
        let mut flags = SpliceFlags::NONBLOCK;
        flags.set(SpliceFlags::MORE, pipe.held < bytes.len());
        let splice = || pipe::splice(&pipe.exit, None, socket, None, pipe.held, flags);
        let moved = or_none(without_sigpipe(pipe.held, splice));
        pipe.held -= moved.unwrap_or(0);
        Some(moved)
    }

    /// Discards what the pipe holds for a connection that has ended.
    pub fn forget(&mut self, peer: Endpoint) {
        if matches!(self, Self::Open(pipe) if pipe.held > 0 && pipe.owner == peer) {
            *self = Self::Closed;
        }
    }
}

/// `splice` has no `MSG_NOSIGNAL`. Even a write that moves some of its `len` bytes may raise one.
fn without_sigpipe(len: usize, write: impl FnOnce() -> Result<usize>) -> Result<usize> {
    let (mut only, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is initialised by the first call that is given it.
    unsafe {
        libc::sigemptyset(only.as_mut_ptr());
        libc::sigaddset(only.as_mut_ptr(), libc::SIGPIPE);
        libc::pthread_sigmask(libc::SIG_BLOCK, only.as_ptr(), before.as_mut_ptr());
        let outcome = write();
        if libc::sigismember(before.as_ptr(), libc::SIGPIPE) == 0 {
            if outcome != Ok(len) && outcome != Err(Errno::AGAIN) {
                let at_once = libc::timespec { tv_sec: 0, tv_nsec: 0 };
                libc::sigtimedwait(only.as_ptr(), std::ptr::null_mut(), &raw const at_once);
            }
            libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut());
        }
        outcome
    }
}
