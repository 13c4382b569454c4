//! The shared memory through which a rank's events reach its launcher.
//!
//! An event is there once it has been logged, so the launcher gets it however the rank ends.

use std::fs::File;
use std::io;
use std::mem::offset_of;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::ptr::{self, NonNull};
use std::slice;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use static_assertions::const_assert_eq;

use crate::{Error, Event, now};

const CAPACITY: usize = 2 << 20;
const MAX_EVENT: usize = 512;
const MAGIC: u64 = u64::from_le_bytes(*b"FerryRg\x01");
const SEALS: i32 = libc::F_SEAL_SHRINK | libc::F_SEAL_GROW | libc::F_SEAL_SEAL;
const NAP: Duration = Duration::from_micros(200);

#[repr(C, align(128))]
struct Line(AtomicU64);

#[repr(C)]
struct Layout {
    /// [`MAGIC`] until a recorder takes the ring.
    vacant: Line,
    /// The bytes that have been logged. Only the recorder writes it.
    head: Line,
    /// The bytes that have been taken. Only the drain writes it.
    tail: Line,
    /// An event is written in one piece, and what overhangs is then copied to the start.
    bytes: [u8; CAPACITY + MAX_EVENT],
}

const_assert_eq!(offset_of!(Layout, bytes), 384);

struct Ring(NonNull<Layout>);

// SAFETY: it owns its mapping.
unsafe impl Send for Ring {}

impl Ring {
    /// The file must be sealed at the size of a [`Layout`].
    fn map(file: &File) -> io::Result<Self> {
        let (size, access) = (size_of::<Layout>(), libc::PROT_READ | libc::PROT_WRITE);
        // SAFETY: the kernel chooses a free address.
        match unsafe {
            libc::mmap(ptr::null_mut(), size, access, libc::MAP_SHARED, file.as_raw_fd(), 0)
        } {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            address => Ok(Self(NonNull::new(address.cast()).expect("nothing is mapped at zero"))),
        }
    }

    /// The lines `vacant`, `head` and `tail`.
    #[inline]
    fn lines(&self) -> [&AtomicU64; 3] {
        let layout = self.0.as_ptr();
        // SAFETY: the mapping lives as long as `self`, and these words are only used atomically.
        unsafe { [&(*layout).vacant.0, &(*layout).head.0, &(*layout).tail.0] }
    }

    #[inline]
    fn at(&self, offset: usize) -> *mut u8 {
        self.0.as_ptr().cast::<u8>().wrapping_add(offset_of!(Layout, bytes) + offset)
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        // SAFETY: nothing borrows the mapping any more.
        unsafe { libc::munmap(self.0.as_ptr().cast(), size_of::<Layout>()) };
    }
}

/// The launcher's end of a ring of 2 MiB.
pub struct Drain {
    ring: Ring,
    tail: u64,
}

impl Drain {
    /// A new ring, and the descriptor from which its rank makes a [`Recorder`].
    pub fn new() -> io::Result<(Self, OwnedFd)> {
        let flags = libc::MFD_CLOEXEC | libc::MFD_ALLOW_SEALING;
        // SAFETY: the name is a C string, and a new descriptor has no other owner.
        let file = unsafe {
            File::from_raw_fd(checked(libc::memfd_create(c"ferry-trace".as_ptr(), flags))?)
        };
        file.set_len(size_of::<Layout>() as u64)?;
        file.write_all_at(&MAGIC.to_ne_bytes(), 0)?;
        // SAFETY: `fcntl` touches no memory.
        checked(unsafe { libc::fcntl(file.as_raw_fd(), libc::F_ADD_SEALS, SEALS) })?;
        Ok((Self { ring: Ring::map(&file)?, tail: 0 }, file.into()))
    }

    /// The whole events that have been logged since the last call.
    pub fn take(&mut self) -> Vec<u8> {
        let [_, head, tail] = self.ring.lines();
        // Pairs with the release in `append`. A stray write of the rank's cannot lead us outside.
        let length = head.load(Acquire).wrapping_sub(self.tail).min(CAPACITY as u64) as usize;
        let offset = self.tail as usize % CAPACITY;
        let before_end = length.min(CAPACITY - offset);
        let pieces = [(offset, before_end), (0, length - before_end)];
        // SAFETY: both pieces are inside the ring, and the recorder stays off them until `tail` moves.
        let bytes = pieces
            .map(|(offset, length)| unsafe { slice::from_raw_parts(self.ring.at(offset), length) })
            .concat();
        self.tail += length as u64;
        tail.store(self.tail, Release);
        bytes
    }
}

fn checked(result: i32) -> io::Result<i32> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// The rank's end of a ring.
pub struct Recorder {
    ring: Ring,
    head: u64,
    /// Up to this head, the longest event is known to fit.
    limit: u64,
    time: u64,
}

impl Recorder {
    /// Takes the ring behind a descriptor. `None` if it is no ring, or if any process has taken it.
    pub fn claim(descriptor: BorrowedFd) -> Option<Self> {
        // SAFETY: `fcntl` touches no memory.
        if unsafe { libc::fcntl(descriptor.as_raw_fd(), libc::F_GET_SEALS) } & SEALS != SEALS {
            return None;
        }
        let file = File::from(descriptor.try_clone_to_owned().ok()?);
        let is_ring = file.metadata().ok()?.len() == size_of::<Layout>() as u64;
        let ring = is_ring.then(|| Ring::map(&file))?.ok()?;
        ring.lines()[0].compare_exchange(MAGIC, 0, Relaxed, Relaxed).ok()?;
        Some(Self { ring, head: 0, limit: (CAPACITY - MAX_EVENT) as u64, time: 0 })
    }

    /// Reads the clock, and gives the lapse for the next event that has one.
    #[inline]
    pub fn lapse(&mut self) -> u64 {
        let lapse = now().saturating_sub(self.time);
        self.time += lapse;
        lapse
    }

    /// The sum of the lapses.
    #[inline]
    pub fn time(&self) -> u64 {
        self.time
    }

    /// Logs an event of up to 512 bytes. If the ring is full it waits, so nothing is lost.
    #[inline(always)]
    pub fn log(&mut self, event: &Event) -> Result<(), Error> {
        if self.head > self.limit {
            self.make_room()?;
        }
        self.append(event)
    }

    #[inline(always)]
    fn append(&mut self, event: &Event) -> Result<(), Error> {
        let offset = self.head as usize % CAPACITY;
        // SAFETY: the mapping has room for an overhang, and the drain has taken what was here.
        let room = unsafe { slice::from_raw_parts_mut(self.ring.at(offset), MAX_EVENT) };
        let length = postcard::to_slice(event, room).map_err(|_| Error::TooLong(MAX_EVENT))?.len();
        if let Some(overhang) = (offset + length).checked_sub(CAPACITY) {
            // SAFETY: as above.
            unsafe { ptr::copy_nonoverlapping(self.ring.at(CAPACITY), self.ring.at(0), overhang) };
        }
        self.head += length as u64;
        self.ring.lines()[1].store(self.head, Release);
        Ok(())
    }

    #[cold]
    fn make_room(&mut self) -> Result<(), Error> {
        let mut since = None;
        loop {
            // Pairs with the release in `take`.
            self.limit = self.ring.lines()[2].load(Acquire) + (CAPACITY - MAX_EVENT) as u64;
            if self.head + MAX_EVENT as u64 <= self.limit {
                return since.map_or(Ok(()), |since| self.append(&Event::Delayed(now() - since)));
            }
            since.get_or_insert_with(now);
            std::thread::sleep(NAP);
        }
    }
}
