//! Keyvals and attributes, written once for every type of object.

mod environment;
#[cfg(not(feature = "standard-abi"))]
mod fortran;
mod objects;

use core::ffi::{c_int, c_void};
use std::mem::transmute;

use mpi_adi::{Error, ErrorClass, Result, error};
use mpi_attr::foreign::{
    CCopy, CDelete, Code, Convention, Copier, CopyProxy, DeleteProxy, Foreign,
};
use mpi_attr::{Handle, KeyError, Kind, Value};

#[cfg(not(feature = "standard-abi"))]
pub use self::fortran::*;
pub use self::objects::*;
use crate::abi;
use crate::edge::{self, Slot, Subject, codes};
use crate::state::{AnyHandle, KEYVALS};

/// The key that a keyval stands for. The standard ABI's predefined ones become built-in handles.
#[inline(always)]
pub fn key(keyval: c_int) -> Result<Handle> {
    Ok(match keyval {
        abi::MPI_KEYVAL_INVALID if abi::IS_STANDARD => Handle::null(Kind::Keyval),
        1..4096 if abi::IS_STANDARD => Handle::builtin(Kind::Keyval, keyval as u32),
        _ => Handle::from_raw(keyval),
    })
}

#[cold]
fn refused(cause: KeyError) -> Error {
    match cause {
        KeyError::Handle(mpi_handles::Error::Exhausted(_)) => error!(NoMem, "{cause}"),
        KeyError::Handle(mpi_handles::Error::Null(_)) => {
            error!(Keyval, "MPI_KEYVAL_INVALID is not allowed here")
        }
        _ => error!(Keyval, "{cause}"),
    }
}

/// A callback's failure has the class of the code that it returned.
#[cold]
fn failed(cause: mpi_attr::Error<Code>) -> Error {
    match cause {
        mpi_attr::Error::Key(cause) => refused(cause),
        mpi_attr::Error::Copy(_, Code(code)) | mpi_attr::Error::Delete(_, Code(code)) => {
            let added = || codes::added().class(code).map(|_| ErrorClass::User(code));
            Error::new(codes::class(code).or_else(added).unwrap_or(ErrorClass::Other), cause)
        }
    }
}

pub fn create_keyval<H: HasKeyvals>(
    copy: Option<CCopy<H>>,
    delete: Option<CDelete<H>>,
    extra_state: *mut c_void,
) -> Result<c_int> {
    const { assert!(size_of::<H>() == size_of::<AnyHandle>()) };
    // SAFETY: both handle types are transparent wrappers of the same integer.
    let (copy, delete) = unsafe {
        (
            transmute::<Option<CCopy<H>>, Option<CCopy<AnyHandle>>>(copy),
            transmute::<Option<CDelete<H>>, Option<CDelete<AnyHandle>>>(delete),
        )
    };
    #[cfg(feature = "standard-abi")]
    let dup = abi::MPI_DUP_FN;
    #[cfg(not(feature = "standard-abi"))]
    let dup = abi::MPIR_Dup_fn as *const () as usize;
    let copier = match copy {
        None => Copier::Null,
        Some(copy) if copy as usize == dup => Copier::Dup,
        Some(copy) => Copier::User(copy),
    };
    register(H::KIND, Convention::C(copier, delete, extra_state))
}

fn register(kind: Kind, convention: Convention<AnyHandle>) -> Result<c_int> {
    // SAFETY: the program gave these functions for this kind of object.
    let callbacks = unsafe { Foreign::new(convention) };
    KEYVALS.create(kind, callbacks).map(Handle::raw).map_err(refused)
}

/// Makes a keyval's callbacks go through the proxies of a C++ binding.
#[unsafe(no_mangle)]
unsafe extern "C" fn MPII_Keyval_set_proxy(
    keyval: c_int,
    copy: CopyProxy<AnyHandle>,
    delete: DeleteProxy<AnyHandle>,
) {
    edge::enter("MPII_Keyval_set_proxy", Subject::Process, &|| {
        // SAFETY: the binding made the keyval, so its proxies know the callbacks.
        KEYVALS.inspect(key(keyval)?, |own| unsafe { own.set_proxy(copy, delete) }).map_err(refused)
    });
}

fn free_keyval(kind: Kind, keyval: &mut c_int) -> Result<()> {
    KEYVALS.free(kind, key(*keyval)?).map_err(refused)?;
    *keyval = abi::MPI_KEYVAL_INVALID;
    Ok(())
}

pub fn comm_free_keyval(keyval: &mut c_int) -> Result<()> {
    free_keyval(Kind::Comm, keyval)
}

pub fn type_free_keyval(keyval: &mut c_int) -> Result<()> {
    free_keyval(Kind::Datatype, keyval)
}

pub fn win_free_keyval(keyval: &mut c_int) -> Result<()> {
    free_keyval(Kind::Win, keyval)
}

pub fn set_attr<H: HasAttributes>(
    object: Object<H>,
    key: Handle,
    value: *mut c_void,
) -> Result<()> {
    object.set(key, Value::from_c(value))
}

#[inline(always)]
pub fn get_attr<H: HasAttributes>(
    object: Object<H>,
    key: Handle,
    value: Slot<*mut c_void>,
) -> Result<bool> {
    Ok(object.read(key, Value::to_c)?.map(|found| value.store(found)).is_some())
}

pub fn delete_attr<H: HasAttributes>(object: Object<H>, key: Handle) -> Result<()> {
    object.delete(key)
}
