//! The rank that started this `mpiexec` to spawn jobs for it.

use std::io::{self, Write, stdin};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getppid};

use crate::poller::{PIECE, Poller, read_some};

pub struct Parent {
    socket: UnixStream,
    pid: Pid,
}

impl Parent {
    pub fn new() -> io::Result<Self> {
        Ok(Self { socket: stdin().as_fd().try_clone_to_owned()?.into(), pid: getppid() })
    }

    pub fn watch(&self, poller: &mut Poller) {
        poller.watch_read(&self.socket);
    }

    /// The next piece of what it says; an empty one is the end.
    pub fn read(&self, poller: &Poller) -> Option<Vec<u8>> {
        poller
            .readable(&self.socket)
            .then(|| read_some(&self.socket, &mut vec![0; PIECE]).map(<[u8]>::to_vec))?
    }

    pub fn reply(&self, reply: &str) {
        // If it has gone, the next read says so.
        let _ = (&self.socket).write_all(reply.as_bytes());
    }

    pub fn signal(&self, signal: Signal) {
        // While it is still our parent, the number is still its own.
        if getppid() == self.pid {
            let _ = kill(self.pid, signal);
        }
    }
}
