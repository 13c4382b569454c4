//! The descriptors and the timer that say when the netmod has something to do.

use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use mpi_adi::Endpoint;
use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};
use rustix::io::{Errno, Result};
use rustix::time::{self, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec};

use crate::socket::Socket;

const AT_ONCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 0 };

/// Work for the thread that tends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Chore {
    Timer,
    /// Some connection is readable.
    Arrival,
    /// Some connection that was full has room.
    Room,
    Listener(u32),
    Call(u32),
}

impl Chore {
    fn data(self) -> EventData {
        let (sort, index) = match self {
            Self::Timer => (0, 0),
            Self::Arrival => (1, 0),
            Self::Room => (2, 0),
            Self::Listener(index) => (3, index),
            Self::Call(index) => (4, index),
        };
        EventData::new_u64(sort << 32 | u64::from(index))
    }

    fn from_data(data: u64) -> Self {
        match data >> 32 {
            0 => Self::Timer,
            1 => Self::Arrival,
            2 => Self::Room,
            3 => Self::Listener(data as u32),
            _ => Self::Call(data as u32),
        }
    }
}

/// Two epoll sets: one of chores, and within it one of the connections, for the thread that polls.
pub struct Chores {
    all: OwnedFd,
    arrivals: OwnedFd,
    timer: OwnedFd,
}

fn each_ready(set: &OwnedFd, mut visit: impl FnMut(u64)) {
    let mut room = [const { MaybeUninit::<epoll::Event>::uninit() }; 64];
    let (set, at_once, no_mask) = (set.as_raw_fd() as libc::c_long, 0usize, 0usize);
    // SAFETY: there is room for so many events. rustix leaves the last argument undefined, which
    // Valgrind reports. Without a wait the call cannot be interrupted.
    let count = unsafe {
        libc::syscall(
            libc::SYS_epoll_pwait,
            set,
            room.as_mut_ptr(),
            room.len(),
            at_once,
            no_mask,
            0usize,
        )
    };
    // SAFETY: the kernel has written that many.
    let events = unsafe { room[..count.max(0) as usize].assume_init_ref() };
    events.iter().for_each(|event| visit({ event.data }.u64()));
}

impl Chores {
    pub fn new() -> Result<Self> {
        let flags = TimerfdFlags::CLOEXEC | TimerfdFlags::NONBLOCK;
        let chores = Self {
            all: epoll::create(CreateFlags::CLOEXEC)?,
            arrivals: epoll::create(CreateFlags::CLOEXEC)?,
            timer: time::timerfd_create(TimerfdClockId::Monotonic, flags)?,
        };
        chores.watch(&chores.timer, Chore::Timer)?;
        Ok(chores)
    }

    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.all.as_fd()
    }

    pub fn due(&self) -> Vec<Chore> {
        let mut due = Vec::new();
        each_ready(&self.all, |data| due.push(Chore::from_data(data)));
        due
    }

    /// `chore` is due while `source` is readable.
    pub fn watch(&self, source: impl AsFd, chore: Chore) -> Result<()> {
        epoll::add(&self.all, source, chore.data(), EventFlags::IN)
    }

    /// Closing is not enough, since a forked child may hold the socket too.
    pub fn unwatch(&self, socket: &Socket) {
        let _ = epoll::delete(&self.all, socket);
    }

    /// [`Chore::Room`] is due once, when `socket` is writable.
    pub fn await_room(&self, socket: &Socket) -> Result<()> {
        let (data, flags) = (Chore::Room.data(), EventFlags::OUT | EventFlags::ONESHOT);
        match epoll::modify(&self.all, socket, data, flags) {
            Err(Errno::NOENT) => epoll::add(&self.all, socket, data, flags),
            other => other,
        }
    }

    /// Whether [`Chore::Arrival`] can be due. While it cannot, an arriving packet does less work.
    pub fn report_arrivals(&self, wanted: bool) -> Result<()> {
        match wanted {
            true => self.watch(&self.arrivals, Chore::Arrival),
            false => epoll::delete(&self.all, &self.arrivals),
        }
    }

    pub fn add_connection(&self, socket: &Socket, peer: Endpoint) -> Result<()> {
        epoll::add(&self.arrivals, socket, EventData::new_u64(peer.0.into()), EventFlags::IN)
    }

    pub fn remove_connection(&self, socket: &Socket) {
        let _ = epoll::delete(&self.arrivals, socket);
        self.unwatch(socket);
    }

    pub fn each_readable(&self, mut visit: impl FnMut(Endpoint)) {
        each_ready(&self.arrivals, |data| visit(Endpoint(data as u32)));
    }

    /// Sets the timer, or with `None` stops it. Either way it is no longer due.
    fn set_timer(&self, when: Option<Instant>) {
        let left = when.map_or(Duration::ZERO, |when| {
            when.saturating_duration_since(Instant::now()).max(Duration::from_nanos(1))
        });
        let it_value =
            Timespec { tv_sec: left.as_secs() as _, tv_nsec: left.subsec_nanos().into() };
        let setting = Itimerspec { it_interval: AT_ONCE, it_value };
        time::timerfd_settime(&self.timer, TimerfdTimerFlags::empty(), &setting)
            .expect("the timer and the time are valid");
    }
}

/// Remembers when the timer is due, so that it is set only to bring that forward.
#[derive(Default)]
pub struct Alarm(Option<Instant>);

impl Alarm {
    #[inline]
    pub fn ring_by(&mut self, chores: &Chores, when: Instant) {
        if self.0.is_none_or(|set| when < set) {
            self.reset(chores, Some(when));
        }
    }

    pub fn reset(&mut self, chores: &Chores, when: Option<Instant>) {
        self.0 = when;
        chores.set_timer(when);
    }
}
