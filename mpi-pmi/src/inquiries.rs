//! How Ferry's `mpiexec` gets the attention of ranks that have asked it nothing.

use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};

/// A rank's ear on an `eventfd`, or a two-way pipe, that the launcher writes to when it wants every rank's
/// [status](crate::Client::report_status).
///
/// All ranks of a host share the one descriptor. Nobody reads it, and each hears every write.
#[derive(Debug)]
pub struct Inquiries {
    bell: OwnedFd,
    epoll: OwnedFd,
}

impl Inquiries {
    /// The variable in which the launcher gives the descriptor's number.
    pub const VARIABLE: &str = "FERRY_HOST_INQUIRY_FD";

    /// Listens to a copy of an inherited descriptor. An earlier inquiry counts as a new one.
    pub fn open(bell: RawFd) -> io::Result<Self> {
        // A wrapper may have closed it, and the number may by now be one of the program's files.
        let file = std::fs::read_link(format!("/proc/self/fd/{bell}"))?.into_os_string();
        let is_bell =
            file == "anon_inode:[eventfd]" || file.as_encoded_bytes().starts_with(b"pipe:");
        // SAFETY: the call takes no pointer.
        if !is_bell || unsafe { libc::fcntl(bell, libc::F_GETFL) } & libc::O_ACCMODE != libc::O_RDWR
        {
            return Err(ErrorKind::InvalidInput.into());
        }
        // SAFETY: a descriptor that a call has just returned belongs to nobody else.
        let own = |fd| checked(fd).map(|fd| unsafe { OwnedFd::from_raw_fd(fd) });
        // SAFETY: neither call takes a pointer.
        let inquiries = unsafe {
            let bell = own(libc::fcntl(bell, libc::F_DUPFD_CLOEXEC, 3))?;
            Self { bell, epoll: own(libc::epoll_create1(libc::EPOLL_CLOEXEC))? }
        };
        inquiries.control(libc::EPOLL_CTL_ADD, libc::EPOLLIN | libc::EPOLLET, 0)?;
        Ok(inquiries)
    }

    /// Sleeps until the next inquiry. `false` once [`stop`](Self::stop) has been called.
    pub fn wait(&self) -> bool {
        let mut event = libc::epoll_event { events: 0, u64: 0 };
        loop {
            // SAFETY: there is room for one event.
            match checked(unsafe { libc::epoll_wait(self.epoll.as_raw_fd(), &mut event, 1, -1) }) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                outcome => return outcome.is_ok() && event.u64 == 0,
            }
        }
    }

    /// Ends the present wait and all later ones, in this rank alone.
    pub fn stop(&self) -> io::Result<()> {
        // The bell always has room for a write.
        self.control(libc::EPOLL_CTL_MOD, libc::EPOLLOUT, 1)
    }

    fn control(&self, operation: i32, events: i32, label: u64) -> io::Result<()> {
        let mut event = libc::epoll_event { events: events as u32, u64: label };
        let (epoll, bell) = (self.epoll.as_raw_fd(), self.bell.as_raw_fd());
        // SAFETY: the pointer is to an event.
        checked(unsafe { libc::epoll_ctl(epoll, operation, bell, &mut event) }).map(drop)
    }
}

fn checked(result: i32) -> io::Result<i32> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::io::Write;

    use super::*;

    #[test]
    fn every_rank_hears_every_inquiry_until_it_stops() {
        // SAFETY: the descriptor is new.
        let mut bell = unsafe { File::from_raw_fd(checked(libc::eventfd(0, 0)).unwrap()) };
        let [first, second] = [(); 2].map(|()| Inquiries::open(bell.as_raw_fd()).unwrap());
        for stopped in [false, false, true] {
            if stopped {
                first.stop().unwrap();
            }
            bell.write_all(&1u64.to_ne_bytes()).unwrap();
            assert_eq!((first.wait(), second.wait()), (!stopped, true));
        }
    }
}
