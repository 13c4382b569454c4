//! Waiting for descriptors and deadlines.
//!
//! Every turn of a loop states afresh what it waits for, so back-pressure needs no bookkeeping.

use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::time::Instant;

use nix::fcntl::{FcntlArg, OFlag, fcntl};

#[derive(Default)]
pub struct Poller {
    wanted: Vec<libc::pollfd>,
    deadline: Option<Instant>,
    /// What the last wait found, by descriptor.
    found: Vec<i16>,
}

impl Poller {
    fn watch(&mut self, file: impl AsFd, events: i16) {
        self.wanted.push(libc::pollfd { fd: file.as_fd().as_raw_fd(), events, revents: 0 });
    }

    pub fn watch_read(&mut self, file: impl AsFd) {
        self.watch(file, libc::POLLIN);
    }

    pub fn watch_write(&mut self, file: impl AsFd) {
        self.watch(file, libc::POLLOUT);
    }

    pub fn wake_at(&mut self, time: Option<Instant>) {
        self.deadline = self.deadline.into_iter().chain(time).min();
    }

    pub fn wait(&mut self) -> io::Result<()> {
        let timeout = self.deadline.take().map_or(-1, |deadline| {
            let left = deadline.saturating_duration_since(Instant::now());
            left.as_micros().div_ceil(1000).try_into().unwrap_or(i32::MAX)
        });
        // SAFETY: the pointer and the count describe `wanted`.
        let result =
            unsafe { libc::poll(self.wanted.as_mut_ptr(), self.wanted.len() as _, timeout) };
        if result < 0 && io::Error::last_os_error().kind() != ErrorKind::Interrupted {
            return Err(io::Error::last_os_error());
        }
        self.found.clear();
        for libc::pollfd { fd, revents, .. } in
            self.wanted.drain(..).filter(|entry| entry.revents != 0)
        {
            self.found.resize(self.found.len().max(fd as usize + 1), 0);
            self.found[fd as usize] |= revents;
        }
        Ok(())
    }

    fn found(&self, file: impl AsFd) -> i16 {
        self.found.get(file.as_fd().as_raw_fd() as usize).copied().unwrap_or(0)
    }

    /// Whether a read would return at once, be it with an error.
    pub fn readable(&self, file: impl AsFd) -> bool {
        self.found(file) & !libc::POLLOUT != 0
    }

    /// Whether a short write would return at once, be it with an error.
    pub fn writable(&self, file: impl AsFd) -> bool {
        self.found(file) & !libc::POLLIN != 0
    }
}

pub fn set_nonblocking(file: impl AsFd) -> io::Result<()> {
    Ok(fcntl(file, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).map(drop)?)
}

/// What a descriptor has now: `None` if nothing, and no bytes if it has ended or failed.
pub fn read_some(mut source: impl Read, buffer: &mut [u8]) -> Option<&[u8]> {
    match source.read(buffer) {
        Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
            None
        }
        count => Some(&buffer[..count.unwrap_or(0)]),
    }
}

/// Moves as much of `queue` as a descriptor takes now. What one that has failed would get is dropped.
pub fn write_some(mut sink: impl Write, queue: &mut Vec<u8>) {
    if queue.is_empty() {
        return;
    }
    match sink.write(queue) {
        Ok(count) => drop(queue.drain(..count)),
        Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
        Err(_) => queue.clear(),
    }
}

/// The size of the buffers given to [`read_some`]: what a pipe holds.
pub const PIECE: usize = 65536;
