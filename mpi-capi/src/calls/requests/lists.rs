//! The calls that take a list of requests.

use core::ffi::c_int;

use mpi_adi::Result;
use mpi_core::request::{Ended, Found, Requests, RequestsMut, Slot as _, Status as Outcome};

use super::{device, report_if_ended};
use crate::abi::{self, Request, Status};
use crate::edge::{Reports, Slot, report};
use crate::state::BOOKMARK;

#[inline(always)]
pub fn waitall(
    _count: usize,
    requests: &mut [Request],
    statuses: Option<&mut [Status]>,
) -> Result<()> {
    complete_all("MPI_Waitall", requests, statuses)
}

#[inline(never)]
fn complete_all(
    call: &str,
    requests: &mut [Request],
    statuses: Option<&mut [Status]>,
) -> Result<()> {
    let mut reports = Reports::new(statuses);
    requests.wait_all(
        device()?,
        #[inline(always)]
        |index, ended| reports.put(index, index, ended),
    );
    reports.finish(call)
}

pub fn testall(
    _count: usize,
    requests: &mut [Request],
    flag: Slot<c_int>,
    statuses: Option<&mut [Status]>,
) -> Result<()> {
    let are_complete = requests.are_complete(device()?, &BOOKMARK)?;
    flag.store(are_complete.into());
    if are_complete { complete_all("MPI_Testall", requests, statuses) } else { Ok(()) }
}

pub fn request_get_status_all(
    _count: usize,
    requests: &[Request],
    flag: Slot<c_int>,
    statuses: Option<&mut [Status]>,
) -> Result<()> {
    let (device, mut reports) = (device()?, Reports::new(statuses));
    let are_complete = requests.are_complete(device, &BOOKMARK)?;
    flag.store(are_complete.into());
    for (index, request) in requests.iter().enumerate().filter(|_| are_complete) {
        if let Some(ended) = request.view()?.peek(device) {
            reports.put(index, index, ended);
        }
    }
    reports.finish("MPI_Request_get_status_all")
}

pub fn waitany(
    requests: &mut [Request],
    index: Slot<c_int>,
    status: Option<&mut Status>,
) -> Result<()> {
    let (found, ended) = requests.wait_any(device()?, &BOOKMARK)?.unzip();
    index.store(found.map_or(abi::MPI_UNDEFINED, |found| found as c_int));
    report(status, ended.unwrap_or(Ok(Outcome::EMPTY)))
}

pub fn testany(
    requests: &mut [Request],
    index: Slot<c_int>,
    flag: Slot<c_int>,
    status: Option<&mut Status>,
) -> Result<()> {
    let device = device()?;
    let found = requests.find_complete(device, &BOOKMARK)?;
    report_if_ended(any(found, index, |found| requests[found].poll(device)), flag, status)
}

pub fn request_get_status_any(
    requests: &[Request],
    index: Slot<c_int>,
    flag: Slot<c_int>,
    status: Option<&mut Status>,
) -> Result<()> {
    let device = device()?;
    let found = requests.find_complete(device, &BOOKMARK)?;
    report_if_ended(
        any(found, index, |found| requests[found].view().ok()?.peek(device)),
        flag,
        status,
    )
}

/// Stores the index of what a search found, and gives the end to report.
fn any(
    found: Found<usize>,
    index: Slot<c_int>,
    end: impl FnOnce(usize) -> Option<Ended>,
) -> Option<Ended> {
    index.store(if let Found::Complete(found) = found {
        found as c_int
    } else {
        abi::MPI_UNDEFINED
    });
    match found {
        Found::Complete(found) => end(found),
        Found::Pending => None,
        Found::NoneActive => Some(Ok(Outcome::EMPTY)),
    }
}

pub fn waitsome(
    _incount: usize,
    requests: &mut [Request],
    outcount: Slot<c_int>,
    indices: &mut [c_int],
    statuses: Option<&mut [Status]>,
) -> Result<()> {
    some("MPI_Waitsome", outcount, indices, statuses, |each| requests.wait_some(device()?, each))
}

pub fn testsome(
    _incount: usize,
    requests: &mut [Request],
    outcount: Slot<c_int>,
    indices: &mut [c_int],
    statuses: Option<&mut [Status]>,
) -> Result<()> {
    some("MPI_Testsome", outcount, indices, statuses, |each| requests.test_some(device()?, each))
}

pub fn request_get_status_some(
    _incount: usize,
    requests: &[Request],
    outcount: Slot<c_int>,
    indices: &mut [c_int],
    statuses: Option<&mut [Status]>,
) -> Result<()> {
    let call = "MPI_Request_get_status_some";
    some(call, outcount, indices, statuses, |each| requests.peek_some(device()?, each))
}

/// Lists the requests that `visit` tells of.
fn some(
    call: &str,
    outcount: Slot<c_int>,
    indices: &mut [c_int],
    statuses: Option<&mut [Status]>,
    visit: impl FnOnce(&mut dyn FnMut(usize, Ended)) -> Result<Option<usize>>,
) -> Result<()> {
    let (mut reports, mut position) = (Reports::new(statuses), 0);
    let count = visit(&mut |index, ended| {
        indices[position] = index as c_int;
        reports.put(position, index, ended);
        position += 1;
    })?;
    outcount.store(count.map_or(abi::MPI_UNDEFINED, |count| count as c_int));
    reports.finish(call)
}
