//! Requests that work on the Fortran library's copies of the program's buffers.

use core::ffi::{c_int, c_void};
use std::mem::transmute;
use std::sync::Arc;

use mpi_adi::{ContextId, Result, error};
use mpi_core::request::{Ended, Operation, Phase, Slot, View};

use super::device;
use crate::abi::{self, Opaque};
use crate::state::{Device, REQUESTS, Request};

/// What the copies need next. The Fortran library has the same numbers.
#[repr(i32)]
enum Duty {
    Load = 0,
    Store = 1,
    Free = 2,
}

struct Copies {
    hook: unsafe extern "C" fn(*mut c_void, c_int),
    state: *mut c_void,
}

// SAFETY: the pointer is only handed back to the hook, which may run on any thread.
unsafe impl Send for Copies {}
// SAFETY: as above.
unsafe impl Sync for Copies {}

impl Copies {
    fn attend(&self, duty: Duty) {
        // SAFETY: the hook came with this state, and `Free` is its last duty.
        unsafe { (self.hook)(self.state, duty as c_int) }
    }
}

struct Staged {
    inner: Arc<dyn Operation<Device>>,
    copies: Copies,
}

impl Staged {
    fn stored(&self, ended: Ended) -> Ended {
        self.copies.attend(Duty::Store);
        ended
    }
}

impl Operation<Device> for Staged {
    fn context(&self) -> ContextId {
        self.inner.context()
    }

    fn phase(&self, device: &Device) -> Phase {
        self.inner.phase(device)
    }

    fn outcome(&self, device: &Device) -> Ended {
        self.stored(self.inner.outcome(device))
    }

    fn finish(&self, device: &Device) -> Ended {
        self.stored(self.inner.finish(device))
    }

    fn is_persistent(&self) -> bool {
        self.inner.is_persistent()
    }

    fn start(&self, device: &Device) -> Result<()> {
        if self.phase(device) == Phase::Inactive {
            self.copies.attend(Duty::Load);
        }
        self.inner.start(device)
    }

    fn free(&self, device: &Device) -> Result<()> {
        self.inner.free(device)
    }
}

impl Drop for Staged {
    /// An operation that the program has abandoned may still use the copies, so they stay.
    fn drop(&mut self) {
        if device().is_ok_and(|device| self.phase(device) != Phase::Pending) {
            self.copies.attend(Duty::Free);
        }
    }
}

/// The request keeps its handle, which a profiling tool may have seen.
///
/// # Safety
/// A collective has just returned the request, and no other thread knows of it.
pub unsafe fn request_stage_fortran(
    request: abi::Request,
    hook: *mut c_void,
    state: *mut c_void,
) -> Result<()> {
    // SAFETY: the Fortran library passes a function of this type.
    let hook = unsafe { transmute::<*mut c_void, Option<_>>(hook) };
    let copies = Copies { hook: hook.ok_or_else(|| error!(Arg, "the hook is null"))?, state };
    if let View::Complete = request.view()? {
        copies.attend(Duty::Store);
        copies.attend(Duty::Free);
        return Ok(());
    }
    // SAFETY: the caller's promise.
    match REQUESTS.as_ptr(request.pooled()).map(|mut pooled| unsafe { pooled.as_mut() }) {
        Ok(Request::Object(operation)) => {
            *operation = Arc::new(Staged { inner: operation.clone(), copies });
            Ok(())
        }
        _ => Err(error!(Request, "the request is not a collective's")),
    }
}
