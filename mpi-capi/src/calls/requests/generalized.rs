//! Generalized requests with callbacks in C.

use core::ffi::{c_int, c_void};

use mpi_adi::{ContextId, Error, ErrorClass, Result, error};
use mpi_core::request::{Callbacks, Generalized, Slot, Status};

use super::device;
use crate::{abi, edge};

/// No communicator has it, so errors go to the process's handler.
const NOBODYS: ContextId = ContextId::new(u64::MAX >> 3, 0);

struct Functions {
    query: Option<abi::GrequestQueryFunction>,
    free: Option<abi::GrequestFreeFunction>,
    cancel: Option<abi::GrequestCancelFunction>,
    state: *mut c_void,
}

// SAFETY: the pointer is only handed back to the program, whose callbacks may run on any thread.
unsafe impl Send for Functions {}
// SAFETY: as above.
unsafe impl Sync for Functions {}

fn check(function: &str, code: Option<c_int>) -> Result<()> {
    match code {
        None | Some(abi::MPI_SUCCESS) => Ok(()),
        Some(code) => Err(Error::new(
            ErrorClass::User(code),
            format_args!("the request's {function} function returned {code}"),
        )),
    }
}

impl Callbacks for Functions {
    fn query(&self, status: &mut Status) -> Result<()> {
        let mut theirs = abi::Status::default();
        edge::store_status(Some(&mut theirs), *status);
        // SAFETY: the program registered the function with this state.
        let code = self.query.map(|query| unsafe { query(self.state, &mut theirs) });
        *status = edge::load_status(&theirs);
        check("query", code)
    }

    fn free(&self) -> Result<()> {
        // SAFETY: as in `query`.
        check("free", self.free.map(|free| unsafe { free(self.state) }))
    }

    fn cancel(&self, is_complete: bool) -> Result<()> {
        // SAFETY: as in `query`.
        check("cancel", self.cancel.map(|cancel| unsafe { cancel(self.state, is_complete.into()) }))
    }
}

pub fn grequest_start(
    query: Option<abi::GrequestQueryFunction>,
    free: Option<abi::GrequestFreeFunction>,
    cancel: Option<abi::GrequestCancelFunction>,
    state: *mut c_void,
) -> Result<abi::Request> {
    let handle =
        edge::new_request(Generalized::start(NOBODYS, Functions { query, free, cancel, state }).0)?;
    // A copy of the handle is good for `MPI_Grequest_complete` even after `MPI_Request_free`.
    edge::share_request(handle);
    Ok(handle)
}

pub fn grequest_complete(mut request: abi::Request) -> Result<()> {
    let generalized = request.view()?.downcast::<Generalized>();
    let generalized =
        generalized.ok_or_else(|| error!(Request, "the request is not a generalized one"))?;
    let freed = generalized.complete(device()?)?;
    request.clear();
    freed
}
