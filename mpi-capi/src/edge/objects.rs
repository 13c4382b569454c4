//! Converts between handles and the objects in the process's pools.

use mpi_adi::{Error, ErrorClass, Result, error};
use mpi_handles::Pool;

use crate::abi::Opaque;
use crate::state;

/// The object behind a handle. It is good for the call that was given the handle: MPI forbids a
/// program to free an object while another thread passes it. Clone what must last longer.
#[inline(always)]
pub fn lookup<T, H: Opaque>(
    pool: &'static Pool<T>,
    handle: H,
    class: ErrorClass,
) -> Result<&'static T> {
    match pool.locate(handle.pooled()) {
        // SAFETY: see above.
        Some(object) => Ok(unsafe { object.as_ref() }),
        None => Err(missing(pool, handle, class)),
    }
}

#[cold]
#[inline(never)]
fn missing<T, H: Opaque>(pool: &Pool<T>, handle: H, class: ErrorClass) -> Error {
    match (state::require_active(), pool.as_ptr(handle.pooled())) {
        (Err(inactive), _) => inactive,
        _ if handle == H::NULL => {
            Error::new(class, format_args!("{} is not allowed here", H::NULL_NAME))
        }
        (_, Err(cause)) => Error::new(class, cause),
        (_, Ok(_)) => Error::new(class, "the handle was not valid when the call began"),
    }
}

/// A handle for a new object.
pub fn insert<T, H: Opaque>(pool: &Pool<T>, object: T) -> Result<H> {
    state::require_memory()?;
    pool.insert(object).map(H::from_pooled).map_err(|cause| error!(NoMem, "{cause}"))
}

/// Frees a handle and makes it null. Returns the object, unless something else keeps it alive.
pub fn remove<T, H: Opaque>(
    pool: &Pool<T>,
    handle: &mut H,
    class: ErrorClass,
) -> Result<Option<T>> {
    let object = pool.remove(handle.pooled()).map_err(|_| missing(pool, *handle, class))?;
    *handle = H::NULL;
    Ok(object)
}
