//! Converts requests to and from their handles.
//!
//! A built-in handle needs no object: its index is the device's number for a send or a receive, or
//! zero for a request that was complete from the start.

use std::num::NonZeroU32;

use mpi_adi::{ErrorClass, Result};
use mpi_core::request::{Slot, View};
use mpi_handles::{Handle, Kind, Ref};

use super::{insert, lookup};
use crate::abi::{self, Opaque};
use crate::state::{Device, REQUESTS, Request};

const BUILTIN: u32 = Handle::builtin(Kind::Request, 0).raw() as u32;
const INDICES: u32 = 1 << Handle::INDEX_BITS;

/// The handle of a new request.
#[inline(always)]
pub fn new_request(request: Request) -> Result<abi::Request> {
    // Forgetting a request that owns nothing spares the fast path a test in its destructor.
    let index = match request {
        Request::Complete => 0,
        Request::Transfer(number) if number.0.get() < INDICES => number.0.get(),
        Request::Transfer(number) => return pooled_transfer(number),
        _ => return pooled(request),
    };
    std::mem::forget(request);
    Ok(abi::Request::from_bits(BUILTIN + index))
}

#[cold]
#[inline(never)]
fn pooled(request: Request) -> Result<abi::Request> {
    if let Request::Null = request { Ok(abi::MPI_REQUEST_NULL) } else { insert(&REQUESTS, request) }
}

/// Takes the number in a register, so that the fast path need not store a request.
#[cold]
#[inline(never)]
fn pooled_transfer(number: mpi_adi::Request) -> Result<abi::Request> {
    pooled(Request::Transfer(number))
}

/// The index of a handle that has no object.
#[inline(always)]
pub fn builtin_index(handle: abi::Request) -> Option<u32> {
    Some(handle.bits().wrapping_sub(BUILTIN)).filter(|index| *index < INDICES)
}

impl Slot<Device> for abi::Request {
    #[inline(always)]
    fn view(&self) -> Result<View<'_, Device>> {
        match self.view_plain() {
            Some(view) => Ok(view),
            None if *self == abi::MPI_REQUEST_NULL => Ok(View::Null),
            None => Ok(lookup(&REQUESTS, *self, ErrorClass::Request)?.as_view()),
        }
    }

    #[inline(always)]
    fn view_plain(&self) -> Option<View<'_, Device>> {
        let number = NonZeroU32::new(builtin_index(*self)?);
        Some(number.map_or(View::Complete, |number| View::Transfer(mpi_adi::Request(number))))
    }

    #[inline(always)]
    fn clear(&mut self) {
        if builtin_index(*self).is_none() {
            unpool(*self);
        }
        self.clear_plain();
    }

    #[inline(always)]
    fn clear_plain(&mut self) {
        *self = abi::MPI_REQUEST_NULL;
    }
}

#[cold]
#[inline(never)]
fn unpool(handle: abi::Request) {
    if handle != abi::MPI_REQUEST_NULL {
        drop(REQUESTS.remove(handle.pooled()));
    }
}

/// Runs `action` on a request that another thread may complete meanwhile.
pub fn with_shared_request<T>(
    handle: abi::Request,
    action: impl FnOnce(View<'_, Device>) -> Result<T>,
) -> Result<T> {
    match REQUESTS.acquire(handle.pooled()) {
        Ok(request) => action(request.as_view()),
        Err(_) => action(handle.view()?),
    }
}

/// Makes a pooled request's handle outlast one more [`Slot::clear`].
pub fn share_request(handle: abi::Request) {
    if let Ok(request) = REQUESTS.acquire(handle.pooled()) {
        Ref::share(&request);
    }
}
