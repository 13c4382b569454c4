//! Copies between two processes in one step, through the kernel's cross-memory attach.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU64};

use mpi_adi::Span;
use static_assertions::assert_eq_size;

assert_eq_size!(Span, libc::iovec);

/// The most spans that the kernel takes in one call.
const MAX_SPANS: usize = 1024;

/// How a peer finds a rank's process, and makes sure that it has: in another PID namespace the
/// number names some other process, which does not hold the token.
#[repr(C)]
pub struct Identity {
    pid: AtomicU64,
    token_address: AtomicU64,
    token: AtomicU64,
}

#[derive(Clone, Copy)]
pub enum Direction {
    Read,
    Write,
}

const UNTRIED: u8 = 0;
const ALLOWED: u8 = 1;
const DENIED: u8 = 2;

/// One rank's access to its peers.
pub struct SingleCopy {
    _token: Box<u64>,
    peers: Box<[AtomicU8]>,
}

impl SingleCopy {
    pub fn new(own: &Identity, ranks: usize) -> Self {
        let token = Box::new(RandomState::new().hash_one(0));
        own.token.store(*token, Relaxed);
        own.token_address.store((&raw const *token).expose_provenance() as u64, Relaxed);
        assert!(own.pid.swap(std::process::id().into(), Release) == 0, "two ranks took one place");
        Self { _token: token, peers: (0..ranks).map(|_| AtomicU8::new(UNTRIED)).collect() }
    }

    pub fn deny_all(&self) {
        self.peers.iter().for_each(|peer| peer.store(DENIED, Relaxed));
    }

    /// The peer's process, if one real call has shown that we may reach it.
    pub fn reach(&self, peer: u16, identity: &Identity) -> Option<libc::pid_t> {
        let (state, pid) = (&self.peers[usize::from(peer)], identity.pid.load(Acquire) as _);
        if state.load(Relaxed) == UNTRIED && pid != 0 {
            let mut token = 0u64;
            let local = Span { address: (&raw mut token).expose_provenance(), len: 8 };
            let remote = Span { address: identity.token_address.load(Relaxed) as usize, len: 8 };
            // SAFETY: it writes `token` alone.
            let read = unsafe { transfer(Direction::Read, pid, &[local], &[remote]) };
            let found = read.is_ok() && token == identity.token.load(Relaxed);
            state.store(if found { ALLOWED } else { DENIED }, Relaxed);
        }
        (state.load(Relaxed) == ALLOWED).then_some(pid)
    }

    /// # Safety
    /// The spans that it writes must be free to write.
    pub unsafe fn copy(
        &self,
        direction: Direction,
        (peer, identity): (u16, &Identity),
        local: &[Span],
        remote: &[Span],
    ) -> bool {
        let Some(pid) = self.reach(peer, identity) else { return false };
        // SAFETY: the caller's promise.
        let result = unsafe { transfer(direction, pid, local, remote) };
        if result.as_ref().is_err_and(|error| error.raw_os_error() != Some(libc::EFAULT)) {
            self.peers[usize::from(peer)].store(DENIED, Relaxed);
        }
        result.is_ok()
    }
}

/// What is left of a list of spans.
struct Rest<'a> {
    spans: &'a [Span],
    /// The bytes of the first span that are done.
    skip: usize,
}

impl Rest<'_> {
    fn advance(&mut self, bytes: usize) {
        self.skip += bytes;
        while let Some(first) = self.spans.split_first().filter(|(first, _)| first.len <= self.skip)
        {
            (self.skip, self.spans) = (self.skip - first.0.len, first.1);
        }
    }

    /// As many spans as one call can take; `part` holds the first if it is begun.
    fn batch<'a>(&'a self, part: &'a mut [Span; 1]) -> &'a [Span] {
        if self.skip == 0 {
            return &self.spans[..self.spans.len().min(MAX_SPANS)];
        }
        part[0] =
            Span { address: self.spans[0].address + self.skip, len: self.spans[0].len - self.skip };
        part
    }
}

/// Goes on after the short transfers that long lists and lengths past 2 GiB give.
unsafe fn transfer(
    direction: Direction,
    pid: libc::pid_t,
    local: &[Span],
    remote: &[Span],
) -> io::Result<()> {
    let call = match direction {
        Direction::Read => libc::process_vm_readv,
        Direction::Write => libc::process_vm_writev,
    };
    let (mut local, mut remote) = (Rest { spans: local, skip: 0 }, Rest { spans: remote, skip: 0 });
    let mut moved = 0;
    loop {
        local.advance(moved);
        remote.advance(moved);
        if local.spans.is_empty() || remote.spans.is_empty() {
            return Ok(());
        }
        let mut parts = ([Span::default()], [Span::default()]);
        let (here, there) = (local.batch(&mut parts.0), remote.batch(&mut parts.1));
        // SAFETY: a span is an `iovec`, and the rest is the caller's promise.
        let result = unsafe {
            call(
                pid,
                here.as_ptr().cast(),
                here.len() as _,
                there.as_ptr().cast(),
                there.len() as _,
                0,
            )
        };
        moved = usize::try_from(result).map_err(|_| io::Error::last_os_error())?;
    }
}
