//! The descriptor on which the tending thread sleeps.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use rustix::event::epoll;
use rustix::time::{self, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec};

/// An epoll set of a timer and the fabric's descriptors. It outlasts any one fabric.
pub struct Chores {
    set: OwnedFd,
    timer: OwnedFd,
}

impl Chores {
    pub fn new() -> io::Result<Self> {
        let timer = time::timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)?;
        let chores = Self { set: epoll::create(epoll::CreateFlags::CLOEXEC)?, timer };
        chores.watch(chores.timer.as_fd()).map(|()| chores)
    }

    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.set.as_fd()
    }

    pub fn watch(&self, source: BorrowedFd<'_>) -> io::Result<()> {
        Ok(epoll::add(&self.set, source, epoll::EventData::new_u64(0), epoll::EventFlags::IN)?)
    }

    /// Closing is not enough, since a forked child may hold the descriptor too.
    pub fn unwatch(&self, source: BorrowedFd<'_>) {
        _ = epoll::delete(&self.set, source);
    }

    /// Makes the descriptor readable after this time instead of any earlier one, or never.
    pub fn ring_in(&self, time: Option<Duration>) {
        let spec = |time: Duration| Timespec::try_from(time).expect("the time is short");
        let time = time.map(|time| time.max(Duration::from_nanos(1))).unwrap_or_default();
        let once = Itimerspec { it_interval: spec(Duration::ZERO), it_value: spec(time) };
        time::timerfd_settime(&self.timer, TimerfdTimerFlags::empty(), &once)
            .expect("the timer is open");
    }
}
