//! TCP sockets that never block and never raise a signal.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use mpi_adi::{Reach, Span};
use rustix::io::{Errno, Result};
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, sockopt};

const FLAGS: SocketFlags = SocketFlags::CLOEXEC.union(SocketFlags::NONBLOCK);

pub struct Socket(OwnedFd);

impl AsFd for Socket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Turns "not now" into zero bytes.
pub fn or_none(moved: Result<usize>) -> Result<usize> {
    match moved {
        Err(Errno::AGAIN | Errno::INTR) => Ok(0),
        other => other,
    }
}

/// How often a connection is checked if it may be silent for `timeout`. The kernel counts seconds.
pub fn probe_interval(timeout: Duration) -> Duration {
    Duration::from_secs((timeout.as_secs() / 10).clamp(1, 60))
}

impl Socket {
    fn new(address: SocketAddr) -> Result<Self> {
        let family = if address.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
        net::socket_with(family, SocketType::STREAM, FLAGS, None).map(Self)
    }

    /// A listener and its port.
    pub fn listen(reach: Reach) -> Result<(Self, u16)> {
        let on = |address: SocketAddr| {
            let socket = Self::new(address)?;
            if address.is_ipv6() {
                sockopt::set_ipv6_v6only(&socket, false)?;
            }
            net::bind(&socket, &address)?;
            net::listen(&socket, i32::MAX)?;
            let port = SocketAddr::try_from(net::getsockname(&socket)?)?.port();
            Ok((socket, port))
        };
        match reach {
            Reach::Host => on((Ipv4Addr::LOCALHOST, 0).into()),
            Reach::Network => on((Ipv6Addr::UNSPECIFIED, 0).into())
                .or_else(|_| on((Ipv4Addr::UNSPECIFIED, 0).into())),
        }
    }

    pub fn accept(&self) -> Result<Self> {
        net::accept_with(self, FLAGS).map(Self)
    }

    /// Starts to connect. A failure shows in a later read.
    pub fn dial(target: SocketAddr) -> Result<Self> {
        let socket = Self::new(target)?;
        match net::connect(&socket, &target) {
            Ok(()) | Err(Errno::INPROGRESS) => Ok(socket),
            Err(error) => Err(error),
        }
    }

    /// Where it is connected to, once it is.
    pub fn peer(&self) -> Option<SocketAddr> {
        let address = SocketAddr::try_from(net::getpeername(self).ok()??).ok()?;
        Some(SocketAddr::new(address.ip().to_canonical(), address.port()))
    }

    /// Makes the kernel ask an idle peer for signs of life, which [`Self::is_silent`] judges.
    pub fn keep_alive(&self, timeout: Duration) -> Result<()> {
        sockopt::set_tcp_keepidle(self, probe_interval(timeout))?;
        sockopt::set_tcp_keepintvl(self, probe_interval(timeout))?;
        sockopt::set_tcp_keepcnt(self, 127)?;
        sockopt::set_socket_keepalive(self, true)
    }

    /// Prepares a connection for frames.
    pub fn tune(&self) -> Result<()> {
        if self.peer().is_some_and(|peer| peer.ip().is_loopback()) {
            // There is no congestion to avoid, and an algorithm that paces costs time.
            let _ = sockopt::set_tcp_congestion(self, "reno");
        }
        sockopt::set_tcp_nodelay(self, true)
    }

    /// Whether the peer's kernel has left repeated packets unanswered for `timeout`.
    ///
    /// `TCP_USER_TIMEOUT` would also end the connection to a peer that merely computes instead of
    /// reading.
    pub fn is_silent(&self, timeout: Duration) -> bool {
        let mut len = size_of::<libc::tcp_info>() as libc::socklen_t;
        // SAFETY: `tcp_info` is plain numbers, and the kernel writes at most `len` bytes of it.
        let info = unsafe {
            let mut info: libc::tcp_info = std::mem::zeroed();
            let (fd, out) = (self.0.as_raw_fd(), (&raw mut info).cast());
            libc::getsockopt(fd, libc::IPPROTO_TCP, libc::TCP_INFO, out, &raw mut len);
            info
        };
        let silence = info.tcpi_last_ack_recv.min(info.tcpi_last_data_recv);
        Duration::from_millis(silence.into()) >= timeout
            && (info.tcpi_retransmits >= 2 || info.tcpi_probes >= 2)
    }

    /// Whether the peer's kernel has all that was written.
    pub fn is_delivered(&self) -> bool {
        let mut unacknowledged: libc::c_int = 0;
        // SAFETY: this request stores one `int`.
        unsafe { libc::ioctl(self.0.as_raw_fd(), libc::TIOCOUTQ, &raw mut unacknowledged) };
        unacknowledged == 0
    }

    /// Writes what fits. With `more`, a short packet waits for the next write.
    #[inline]
    pub fn write(&self, bytes: &[u8], more: bool) -> Result<usize> {
        let more = if more { SendFlags::MORE } else { SendFlags::empty() };
        or_none(net::send(self, bytes, SendFlags::NOSIGNAL | more))
    }

    /// Reads what is there. The end of the stream is [`Errno::PIPE`].
    #[inline]
    pub fn read(&self, into: &mut [u8]) -> Result<usize> {
        // SAFETY: it is a slice.
        unsafe { self.read_into(Span { address: into.as_mut_ptr() as usize, len: into.len() }) }
    }

    /// # Safety
    /// `into` must be writable.
    #[inline]
    pub unsafe fn read_into(&self, into: Span) -> Result<usize> {
        let start = into.address as *mut std::mem::MaybeUninit<u8>;
        // SAFETY: the caller's promise.
        let into = unsafe { std::slice::from_raw_parts_mut(start, into.len) };
        match net::recv(self, into, RecvFlags::empty()) {
            Ok((_, 0)) => Err(Errno::PIPE),
            other => or_none(other.map(|(_, len)| len)),
        }
    }
}

/// Says what an error on a connection means.
pub fn describe(error: Errno) -> String {
    match error {
        Errno::PIPE | Errno::CONNRESET => "it closed the connection".into(),
        Errno::MFILE => "this process has too many open files; raise `ulimit -n`".into(),
        _ => error.to_string(),
    }
}
