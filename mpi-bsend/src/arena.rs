//! The life of a buffered message, from its reservation to the end of its send.

use std::alloc::{GlobalAlloc, Layout, System};
use std::collections::VecDeque;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use crate::holes::Holes;
use crate::{ALIGN, OVERHEAD};

/// Why there is no room for a message. The arena's other messages are unharmed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The attached buffer is too small, or too full.
    #[error(
        "a message of {len} bytes does not fit in the attached buffer of {capacity} bytes, \
         which holds {held} bytes of unfinished messages ({messages} of them)"
    )]
    Full {
        /// The size of the message.
        len: usize,
        /// The size of the buffer.
        capacity: usize,
        /// How many messages are in the buffer.
        messages: usize,
        /// The sum of their sizes.
        held: usize,
    },
    /// The heap refused.
    #[error("there is no memory to buffer a message of {0} bytes")]
    OutOfMemory(usize),
}

/// A moment in an arena's life, for flushing the messages that were reserved before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mark(u64);

/// The room for a message whose send has not started. It dereferences to the message's bytes.
#[derive(Debug)]
#[must_use = "the arena cannot be detached until this is activated or released"]
pub struct Pending<'buf> {
    bytes: NonNull<[u8]>,
    buffer: PhantomData<&'buf mut [u8]>,
}

// SAFETY: a `Pending` is an exclusive borrow of bytes.
unsafe impl Send for Pending<'_> {}

impl Pending<'_> {
    /// The message's bytes. They stay in place, and the arena leaves them alone, until the message
    /// is released or reclaimed or the arena is dropped.
    #[inline]
    pub fn as_non_null(&self) -> NonNull<[u8]> {
        self.bytes
    }
}

impl Deref for Pending<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        // SAFETY: the arena neither frees nor lends these bytes until it gets `self` back.
        unsafe { self.bytes.as_ref() }
    }
}

impl DerefMut for Pending<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `deref`.
        unsafe { self.bytes.as_mut() }
    }
}

#[derive(Clone, Copy, Debug)]
struct Segment {
    bytes: NonNull<[u8]>,
    born: Mark,
    /// Where it starts in the buffer, unless it is on the heap.
    offset: Option<usize>,
}

/// The size and alignment of a segment. None is empty, so that each has an address of its own.
#[inline]
fn layout(len: usize) -> Option<Layout> {
    Layout::from_size_align(len.max(1), ALIGN).ok().map(|layout| layout.pad_to_align())
}

/// The messages in one attached buffer. `T` is whatever stands for a send under way.
///
/// The records are kept outside the buffer, so nothing written there can mislead the arena.
#[derive(Debug)]
pub struct Arena<'buf, T> {
    /// An automatic arena has none.
    buffer: Option<NonNull<[u8]>>,
    available: Holes,
    pending: Vec<Segment>,
    active: VecDeque<(T, Segment)>,
    /// The sum of the messages' sizes.
    held: usize,
    /// The bytes plus messages at which an automatic arena next asks about every send.
    sweep_at: usize,
    now: Mark,
    borrow: PhantomData<&'buf mut [u8]>,
}

// SAFETY: the pointers stand for the exclusive borrow of the buffer and for owned allocations.
unsafe impl<T: Send> Send for Arena<'_, T> {}

impl<'buf, T> Arena<'buf, T> {
    /// An arena in `buffer`, which may have any size and alignment.
    pub fn new(buffer: &'buf mut [u8]) -> Self {
        // SAFETY: the borrow lasts for `'buf`.
        unsafe { Self::from_raw(buffer.into()) }
    }

    /// As [`new`](Self::new), for a buffer that another language owns.
    ///
    /// # Safety
    /// Nothing else may use or free `buffer` while the arena or one of its messages does, and the
    /// bytes of a [`Pending`] message must be written before they are read.
    pub unsafe fn from_raw(buffer: NonNull<[u8]>) -> Self {
        let mut arena = Self::automatic();
        let padding = buffer.addr().get().wrapping_neg() % ALIGN;
        arena.available.give(padding..buffer.len());
        arena.buffer = Some(buffer);
        arena
    }

    /// An arena that takes what it needs from the heap: `MPI_BUFFER_AUTOMATIC`.
    pub fn automatic() -> Self {
        Self {
            buffer: None,
            available: Holes::default(),
            pending: Vec::new(),
            active: VecDeque::new(),
            held: 0,
            sweep_at: 0,
            now: Mark(0),
            borrow: PhantomData,
        }
    }

    /// The attached buffer, unless the arena is automatic.
    #[inline]
    pub fn buffer(&self) -> Option<NonNull<[u8]>> {
        self.buffer
    }

    /// How many messages are pending or active.
    #[inline]
    pub fn messages(&self) -> usize {
        self.pending.len() + self.active.len()
    }

    /// Whether the standard's accounting has room for `len` more bytes. If so,
    /// [`reserve`](Self::reserve) will not find the buffer full.
    #[inline]
    pub fn promises(&self, len: usize) -> bool {
        let taken = self.held + (self.messages() + 1) * OVERHEAD;
        self.buffer.is_none_or(|buffer| len.saturating_add(taken) <= buffer.len())
    }

    /// Finds room for `len` bytes. `finished` says whether a send is over: it is asked about the
    /// oldest sends until one is not, and about all of them if the buffer seems full.
    #[inline]
    pub fn reserve(
        &mut self,
        len: usize,
        mut finished: impl FnMut(&mut T) -> bool,
    ) -> Result<Pending<'buf>, Error> {
        while self.reclaim_oldest(&mut finished) {}
        let segment = match self.carve(len) {
            Some(segment) => segment,
            None => self.make_room(len, finished)?,
        };
        self.pending.push(segment);
        self.held += len;
        self.now.0 += 1;
        Ok(Pending { bytes: segment.bytes, buffer: PhantomData })
    }

    #[inline]
    fn carve(&mut self, len: usize) -> Option<Segment> {
        let offset = self.available.take(layout(len)?.size())?;
        // SAFETY: holes lie inside the buffer.
        let start = unsafe { self.buffer?.cast::<u8>().add(offset) };
        let bytes = NonNull::slice_from_raw_parts(start, len);
        Some(Segment { bytes, born: self.now, offset: Some(offset) })
    }

    #[cold]
    fn make_room(
        &mut self,
        len: usize,
        finished: impl FnMut(&mut T) -> bool,
    ) -> Result<Segment, Error> {
        match self.buffer {
            Some(buffer) => {
                self.reclaim(finished);
                if let Some(segment) = self.carve(len) {
                    return Ok(segment);
                }
                if !self.promises(len) {
                    let (capacity, messages) = (buffer.len(), self.messages());
                    return Err(Error::Full { len, capacity, messages, held: self.held });
                }
            }
            // Sweeping at each doubling keeps one slow send from pinning all that follow it.
            None if self.held + self.active.len() >= self.sweep_at => {
                self.reclaim(finished);
                self.sweep_at = 2 * (self.held + self.active.len());
            }
            None => {}
        }
        // SAFETY: the layout is not empty.
        let start =
            layout(len).and_then(|layout| NonNull::new(unsafe { System.alloc_zeroed(layout) }));
        let bytes = NonNull::slice_from_raw_parts(start.ok_or(Error::OutOfMemory(len))?, len);
        Ok(Segment { bytes, born: self.now, offset: None })
    }

    /// Keeps `message` until `send` is found finished.
    ///
    /// # Panics
    /// If `message` is from another arena.
    #[inline]
    pub fn activate(&mut self, message: Pending<'buf>, send: T) {
        let segment = self.take_back(message);
        self.active.push_back((send, segment));
    }

    /// Frees a message whose send failed to start, or is over already.
    ///
    /// # Panics
    /// If `message` is from another arena.
    #[inline]
    pub fn release(&mut self, message: Pending<'buf>) {
        let segment = self.take_back(message);
        self.free(segment);
    }

    #[inline]
    fn take_back(&mut self, message: Pending<'buf>) -> Segment {
        let at =
            self.pending.iter().rposition(|segment| segment.bytes.addr() == message.bytes.addr());
        self.pending.swap_remove(at.expect("the message is from another arena"))
    }

    #[inline]
    fn free(&mut self, segment: Segment) {
        let layout = layout(segment.bytes.len()).expect("a segment has a layout");
        self.held -= segment.bytes.len();
        match segment.offset {
            Some(offset) => self.available.give(offset..offset + layout.size()),
            // SAFETY: `make_room` allocated it so, and its `Pending` is gone.
            None => unsafe { System.dealloc(segment.bytes.cast().as_ptr(), layout) },
        }
    }

    /// Frees every active message whose send is `finished`.
    pub fn reclaim(&mut self, mut finished: impl FnMut(&mut T) -> bool) {
        for _ in 0..self.active.len() {
            if !self.reclaim_oldest(&mut finished) {
                self.active.rotate_left(1);
            }
        }
    }

    #[inline]
    fn reclaim_oldest(&mut self, finished: &mut impl FnMut(&mut T) -> bool) -> bool {
        let Some((send, segment)) = self.active.pop_front_if(|(send, _)| finished(send)) else {
            return false;
        };
        drop(send);
        self.free(segment);
        true
    }

    /// The present moment: the start of `MPI_Buffer_flush`.
    #[inline]
    pub fn mark(&self) -> Mark {
        self.now
    }

    /// Reclaims, then says whether every message that was reserved before `mark` has gone.
    pub fn flush(&mut self, mark: Mark, finished: impl FnMut(&mut T) -> bool) -> bool {
        self.reclaim(finished);
        let active = self.active.iter().map(|(_, segment)| segment);
        active.chain(&self.pending).all(|segment| segment.born >= mark)
    }

    /// Gives the buffer back (`None` from an automatic arena), or the arena if it holds messages.
    pub fn detach(self) -> Result<Option<&'buf mut [u8]>, Self> {
        if self.messages() != 0 {
            return Err(self);
        }
        // SAFETY: no part of the buffer is lent out, and the arena's own borrow ends here.
        Ok(self.buffer.map(|mut buffer| unsafe { buffer.as_mut() }))
    }
}

impl<T> Drop for Arena<'_, T> {
    /// Drops each send before its bytes. A pending message keeps its own.
    fn drop(&mut self) {
        self.reclaim(|_| true);
    }
}
