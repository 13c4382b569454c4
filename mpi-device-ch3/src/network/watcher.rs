//! The thread that sleeps on the netmod's descriptor, so that the others need only their bell.

use std::io::Read;
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, Weak};
use std::thread::{self, JoinHandle};

use mpi_adi::{Error, Netmod, Result, without_signals};
use mpi_handles::locked;

use crate::peers::Peers;

/// The milliseconds between a loss and the end of the job. If the peer has died, its launcher
/// knows why, and should be the one to say so.
const GRACE: i32 = 500;

pub struct Watcher {
    doorbell: Doorbell,
    thread: Mutex<Option<JoinHandle<()>>>,
}

/// A byte tells the watcher of a fatal loss, and the end of the stream tells it to stop.
#[derive(Clone)]
pub struct Doorbell(Arc<UnixStream>);

impl Doorbell {
    pub fn ring(&self) {
        let flags = libc::MSG_NOSIGNAL | libc::MSG_DONTWAIT;
        // SAFETY: it reads one byte. It fails only if the watcher has stopped or has been told.
        unsafe { libc::send(self.0.as_raw_fd(), [0u8].as_ptr().cast(), 1, flags) };
    }
}

impl Watcher {
    pub fn start(peers: &Arc<Peers>, netmod: Arc<dyn Netmod>) -> Result<Self> {
        let failed = |error| Error::os("cannot start the network thread", error);
        let (ours, theirs) = UnixStream::pair().map_err(failed)?;
        let (weak, doorbell) = (Arc::downgrade(peers), Doorbell(ours.into()));
        let builder = thread::Builder::new().name("ferry-network".into());
        let thread = without_signals(|| builder.spawn(move || watch(&weak, &*netmod, theirs)));
        peers.network.book.report_to(doorbell.clone());
        Ok(Self { doorbell, thread: Some(thread.map_err(failed)?).into() })
    }

    pub fn stop(&self) {
        _ = self.doorbell.0.shutdown(Shutdown::Write);
        let running = locked(&self.thread).take();
        if let Some(running) = running.filter(|it| it.thread().id() != thread::current().id()) {
            // A panic there has been reported already.
            _ = running.join();
        }
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Waits for these events on any of the descriptors, and says which have one.
fn await_any<const N: usize>(fds: [BorrowedFd<'_>; N], events: i16, timeout: i32) -> [bool; N] {
    let mut fds = fds.map(|fd| libc::pollfd { fd: fd.as_raw_fd(), events, revents: 0 });
    // SAFETY: the pointer and the length describe `fds`.
    unsafe { libc::poll(fds.as_mut_ptr(), N as _, timeout) };
    fds.map(|fd| fd.revents != 0)
}

fn watch(peers: &Weak<Peers>, netmod: &dyn Netmod, mut doorbell: UnixStream) {
    loop {
        let [rung, _] = await_any([doorbell.as_fd(), netmod.descriptor()], libc::POLLIN, -1);
        let Some(peers) = peers.upgrade() else { return };
        if rung {
            let stopped = !matches!(doorbell.read(&mut [0]), Ok(1))
                || await_any([doorbell.as_fd()], libc::POLLRDHUP, GRACE) == [true];
            if stopped {
                return;
            } else if let Some(loss) = peers.network.book.fatal_loss() {
                peers.fail(loss);
            }
        }
        if netmod.tend().unwrap_or_else(|error| peers.fail(error.cause())) {
            peers.bell().ring();
        }
    }
}
