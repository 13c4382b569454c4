//! Completing, starting and cancelling requests.

mod generalized;
mod lists;
#[cfg(not(feature = "standard-abi"))]
mod staged;

use core::ffi::c_int;

use mpi_adi::Result;
use mpi_core::request::{Ended, Slot as _, View};

pub use generalized::*;
pub use lists::*;
#[cfg(not(feature = "standard-abi"))]
pub use staged::*;

use crate::abi::{self, Status};
use crate::edge::{self, Slot, report};
use crate::state::{self, Device};

#[inline(always)]
fn device() -> Result<&'static Device> {
    Ok(state::process()?.device())
}

/// A handle that another thread may be waiting on, and so writing.
pub unsafe fn read_handle(handle: *mut abi::Request) -> Result<abi::Request> {
    // SAFETY: the program's pointer leads to a handle.
    unsafe { edge::by_reference(handle) }.copied()
}

#[inline(always)]
pub fn wait(request: &mut abi::Request, status: Option<&mut Status>) -> Result<()> {
    report(status, request.wait(device()?))
}

#[inline(always)]
pub fn test(
    request: &mut abi::Request,
    flag: Slot<c_int>,
    status: Option<&mut Status>,
) -> Result<()> {
    report_if_ended(request.test(device()?), flag, status)
}

pub fn request_get_status(
    request: abi::Request,
    flag: Slot<c_int>,
    status: Option<&mut Status>,
) -> Result<()> {
    report_if_ended(request.view()?.status(device()?), flag, status)
}

#[inline(always)]
fn report_if_ended(
    ended: Option<Ended>,
    flag: Slot<c_int>,
    status: Option<&mut Status>,
) -> Result<()> {
    flag.store(ended.is_some().into());
    ended.map_or(Ok(()), |ended| report(status, ended))
}

#[inline(always)]
pub fn start(request: &mut abi::Request) -> Result<()> {
    let (view, device) = (request.view()?, device()?);
    view.start(device).map_err(|error| match view {
        View::Object(operation) => edge::raise_in(operation.context(), error),
        _ => error,
    })
}

pub fn startall(requests: &mut [abi::Request]) -> Result<()> {
    requests.iter_mut().try_for_each(start)
}

pub fn cancel(request: abi::Request) -> Result<()> {
    edge::with_shared_request(request, |view| view.cancel(device()?))
}

pub fn request_free(request: &mut abi::Request) -> Result<()> {
    request.free(device()?)
}
