//! Reports how operations ended: through statuses, and through the right error handler.

use core::ffi::c_int;

use mpi_adi::{ContextId, Error, Rank, Result, Tag, error};
use mpi_core::request::{Ended, Failure, Source, Status};
use mpi_handles::Ref;

use super::{Subject, codes, raise_on};
use crate::abi::{self, Opaque};
use crate::state::{COMMS, FILES, WINDOWS};

/// Fills a status. Its error field is left alone unless it is the empty status.
#[inline(always)]
pub fn store_status(out: Option<&mut abi::Status>, status: Status) {
    let Some(out) = out else { return };
    let source = match status.source {
        Source::Rank(rank) => rank.0 as c_int,
        Source::Null => abi::MPI_PROC_NULL,
        Source::Any => {
            out.error = abi::MPI_SUCCESS;
            abi::MPI_ANY_SOURCE
        }
    };
    let tag = status.tag.map_or(abi::MPI_ANY_TAG, |tag| tag.0 as c_int);
    out.set(source, tag, status.bytes as u64, status.cancelled);
}

/// What the program has written into a status. Storing it gives the same numbers back.
pub fn load_status(status: &abi::Status) -> Status {
    Status {
        source: Source::Rank(Rank(status.source as u32)),
        tag: Some(Tag(status.tag as u32)),
        bytes: status.bytes() as usize,
        cancelled: status.cancelled(),
    }
}

/// The result of a call that completes one operation.
#[inline(always)]
pub fn report(out: Option<&mut abi::Status>, ended: Ended) -> Result<()> {
    match ended {
        Ok(status) => store_status(out, status),
        Err(failure) => return Err(report_failure(out, failure)),
    }
    Ok(())
}

#[cold]
#[inline(never)]
fn report_failure(out: Option<&mut abi::Status>, failure: Failure) -> Error {
    let Some(context) = failure.context() else { return failure.into() };
    store_status(out, failure.status());
    raise_in(context, failure.into())
}

/// Sends `error`, which the caller must return, to the handler of the object that has `context`.
/// It is searched for, so that a request need not hold a reference to it.
#[cold]
pub fn raise_in(context: ContextId, error: Error) -> Error {
    if let Some(file) = FILES.iter().find(|file| file.comm().context() == context) {
        return raise_on(Subject::File(Opaque::from_pooled(Ref::handle(&file))), error);
    }
    if let Some(win) = WINDOWS.iter().find(|win| win.comm().context() == context) {
        return raise_on(Subject::Win(Opaque::from_pooled(Ref::handle(&win))), error);
    }
    match COMMS.iter().find(|comm| comm.context().number() == context.number()) {
        Some(comm) => raise_on(Subject::Comm(Opaque::from_pooled(Ref::handle(&comm))), error),
        None => raise_on(Subject::Freed(context), error),
    }
}

/// Gathers the result of a call that completes several operations.
pub struct Reports<'a> {
    out: Option<&'a mut [abi::Status]>,
    /// Each with its position in `out` and the index of its request.
    failures: Vec<(usize, usize, Failure)>,
}

impl<'a> Reports<'a> {
    #[inline(always)]
    pub fn new(out: Option<&'a mut [abi::Status]>) -> Self {
        Self { out, failures: Vec::new() }
    }

    /// Puts the end of the request at `index` into the status at `position`.
    #[inline(always)]
    pub fn put(&mut self, position: usize, index: usize, ended: Ended) {
        match ended {
            Ok(status) => {
                if let Some(out) = self.status(position) {
                    store_status(Some(out), status);
                    // Due only if another request fails, but programs read it in any case.
                    out.error = abi::MPI_SUCCESS;
                }
            }
            Err(failure) => {
                std::hint::cold_path();
                self.failures.push((position, index, failure));
            }
        }
    }

    #[inline(always)]
    fn status(&mut self, position: usize) -> Option<&mut abi::Status> {
        self.out.as_deref_mut()?.get_mut(position)
    }

    /// The result of `call`.
    #[inline(always)]
    pub fn finish(self, call: &str) -> Result<()> {
        if self.failures.is_empty() { Ok(()) } else { Err(self.fail(call)) }
    }

    #[cold]
    #[inline(never)]
    fn fail(mut self, call: &str) -> Error {
        let failures = std::mem::take(&mut self.failures);
        for (position, _, failure) in &failures {
            if let Some(out) = self.status(*position) {
                store_status(Some(out), failure.status());
                out.error = codes::encode(call, failure.error());
            }
        }
        let (_, index, first) = &failures[0];
        let cause = first.error();
        match first.context() {
            Some(context) => raise_in(context, error!(InStatus, "request {index}: {cause}")),
            None => Error::new(cause.class(), format_args!("request {index}: {}", cause.cause())),
        }
    }
}
