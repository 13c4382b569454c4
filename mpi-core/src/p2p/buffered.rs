//! Buffered sends, through the buffer attached to a communicator, a session or the process.

use std::ptr::NonNull;
use std::sync::{Arc, OnceLock};
use std::{mem, slice};

use mpi_adi::{Buffer, ContextId, Device, Error, Mode, Poll, Result, error};
use mpi_bsend::{Mark, Pending};
use mpi_handles::BiasedLock;

use super::address::Route;
use crate::request::{Request, Status, Turn};
use crate::{Comm, Process, Session};

type Arena = mpi_bsend::Arena<'static, mpi_adi::Request>;

/// How often a sender makes progress, in the hope of room, before it calls the buffer full.
const RETRIES: usize = 1000;

/// A longer message to the sender's own rank waits where the program gave it room, until it is
/// received. Handing it to the device would copy it into the library's memory too.
const LONGEST_OWN: usize = 16 << 10;

/// The place where a buffer for buffered sends can be attached.
#[derive(Default)]
pub struct SendBuffer(OnceLock<Arc<Attached>>);

struct Attached(BiasedLock<Option<Arena>>);

impl SendBuffer {
    /// Attaches `memory`. A message takes its size and at most [`mpi_bsend::OVERHEAD`] more.
    pub fn attach(&self, memory: &'static mut [u8]) -> Result<()> {
        self.install(Arena::new(memory))
    }

    /// As [`attach`](Self::attach), for memory that another language owns.
    ///
    /// # Safety
    /// Nothing else may use or free `memory` until it is detached.
    pub unsafe fn attach_raw(&self, memory: NonNull<[u8]>) -> Result<()> {
        // SAFETY: the caller's promise; a message is packed before it is read.
        self.install(unsafe { Arena::from_raw(memory) })
    }

    /// `MPI_BUFFER_AUTOMATIC`: messages take what they need from the heap.
    pub fn attach_automatic(&self) -> Result<()> {
        self.install(Arena::automatic())
    }

    fn install(&self, arena: Arena) -> Result<()> {
        let mut attached =
            self.0.get_or_init(|| Arc::new(Attached(BiasedLock::new(None)))).0.lock();
        if attached.is_some() {
            return Err(error!(Buffer, "a buffer is already attached: detach it first"));
        }
        *attached = Some(arena);
        Ok(())
    }

    /// Waits until every message has left, and gives the buffer back: `Some(None)` if it was
    /// automatic, `None` if there was none.
    pub fn detach<D: Device>(&self, device: &D) -> Option<Option<NonNull<[u8]>>> {
        let attached = self.0.get()?;
        device.wait_until(ContextId::default(), || {
            let mut attached = attached.0.lock();
            let Some(arena) = &mut *attached else { return Some(None) };
            arena.reclaim(is_finished(device));
            (arena.messages() == 0).then(|| attached.take().map(|arena| arena.buffer()))
        })
    }

    /// `MPI_Buffer_iflush`: a request that completes when the messages here now have left.
    pub fn start_flush<D: Device>(&self, device: &D) -> Request<D> {
        let Some(attached) = self.0.get().cloned() else { return Request::Complete };
        let Some(mark) = attached.0.lock().as_ref().map(Arena::mark) else {
            return Request::Complete;
        };
        Request::spawn(device, ContextId::default(), move |device| {
            if attached.flush(device, mark) { Turn::Done(Ok(Status::EMPTY)) } else { Turn::Idle }
        })
    }

    /// Its owner is being freed. This waits only if the memory is the program's.
    #[inline]
    pub fn close<D: Device>(&self, device: &D) {
        let Some(attached) = self.0.get() else { return };
        if attached.0.lock().as_ref().is_some_and(|arena| arena.buffer().is_none()) {
            drop(self.start_flush(device));
        } else {
            self.detach(device);
        }
    }

    /// The arena, if there is one, and whether it is sure to have room for `len` bytes.
    #[inline(always)]
    fn offer(&self, len: usize) -> Option<(&Attached, bool)> {
        let attached = self.0.get()?;
        attached.0.lock().as_ref().map(|arena| (&**attached, arena.promises(len)))
    }
}

impl Attached {
    fn flush<D: Device>(&self, device: &D, mark: Mark) -> bool {
        self.0.lock().as_mut().is_none_or(|arena| arena.flush(mark, is_finished(device)))
    }

    fn reserve<D: Device>(
        &self,
        device: &D,
        lane: ContextId,
        len: usize,
    ) -> Result<Pending<'static>> {
        let mut retries = 0..RETRIES;
        loop {
            let room =
                self.0.lock().as_mut().ok_or_else(no_buffer)?.reserve(len, is_finished(device));
            match room {
                Ok(room) => return Ok(room),
                Err(_) if retries.next().is_some() && device.progress(lane) => {}
                Err(full @ mpi_bsend::Error::Full { .. }) => return Err(error!(Buffer, "{full}")),
                Err(refused) => return Err(error!(NoMem, "{refused}")),
            }
        }
    }

    /// # Safety
    /// `data` must be readable.
    #[inline(never)]
    unsafe fn send<D: Device>(&self, device: &D, route: Route, data: Buffer<'_>) -> Result<()> {
        let room = self.reserve(device, route.envelope.context, data.len())?;
        let (start, len) = (room.as_non_null().cast::<u8>().as_ptr(), data.len());
        let mode = if stays(device, route, len) { Mode::Synchronous } else { Mode::Standard };
        // SAFETY: the room has `len` bytes, which the arena keeps until the send is finished.
        let send = unsafe {
            data.pack(0, slice::from_raw_parts_mut(start.cast(), len));
            device.start_send(route.to, route.envelope, Buffer::bytes(start, len), mode)
        };
        let mut attached = self.0.lock();
        let arena = attached.as_mut().expect("an arena with a pending message stays attached");
        match send {
            Some(send) => arena.activate(room, send),
            None => arena.release(room),
        }
        Ok(())
    }
}

impl Drop for Attached {
    fn drop(&mut self) {
        // The device may still read these messages.
        mem::forget(self.0.get_mut().take_if(|arena| arena.messages() > 0));
    }
}

#[inline(always)]
fn stays<D: Device>(device: &D, route: Route, len: usize) -> bool {
    len > LONGEST_OWN && route.to == device.endpoint()
}

fn is_finished<D: Device>(device: &D) -> impl FnMut(&mut mpi_adi::Request) -> bool {
    |send| device.test(*send) != Poll::Pending
}

fn no_buffer() -> Error {
    error!(Buffer, "no buffer is attached: call MPI_Buffer_attach first")
}

impl<D: Device> Comm<D> {
    /// Its own buffer, which comes before its session's and the process's.
    pub fn send_buffer(&self) -> &SendBuffer {
        &self.0.send_buffer
    }

    /// # Safety
    /// `data` must be readable.
    #[inline(always)]
    pub(super) unsafe fn send_buffered(&self, route: Route, data: Buffer<'_>) -> Result<()> {
        let (device, len) = (self.device(), data.len());
        let (attached, has_room) = (self.send_buffer().offer(len))
            .or_else(|| self.session()?.send_buffer().offer(len))
            .or_else(|| self.0.runtime.send_buffer.offer(len))
            .ok_or_else(no_buffer)?;
        // SAFETY: the caller's promise.
        unsafe {
            if has_room
                && !stays(device, route, len)
                && device.try_send(route.to, route.envelope, data)
            {
                return Ok(());
            }
            attached.send(device, route, data)
        }
    }
}

impl<D: Device> Session<D> {
    /// The buffer of its communicators that have none of their own.
    pub fn send_buffer(&self) -> &SendBuffer {
        &self.0.send_buffer
    }
}

impl<D: Device> Process<D> {
    /// The buffer of `MPI_Buffer_attach`, for communicators that have no other.
    pub fn send_buffer(&self) -> &SendBuffer {
        &self.world().0.runtime.send_buffer
    }
}
