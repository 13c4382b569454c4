//! Runs a call so that nothing but an error code leaves it.

use core::ffi::c_int;
use std::any::Any;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use mpi_adi::{Error, ErrorClass, Result};

use super::{Subject, raise};
use crate::{abi, state};

thread_local! {
    /// Replaces the subject of the call that is failing on this thread.
    static REDIRECTED: Cell<Option<Subject>> = const { Cell::new(None) };
}

/// Sends `error`, which the caller must return, to the handler of a subject that is not among the
/// call's arguments, such as a request's communicator.
#[cold]
pub fn raise_on(subject: Subject, error: Error) -> Error {
    REDIRECTED.set(Some(subject));
    error
}

/// Names the argument that an error is about.
pub trait Argument {
    fn argument(self, name: &'static str) -> Self;
}

impl<T> Argument for Result<T> {
    #[inline(always)]
    fn argument(self, name: &'static str) -> Self {
        match self {
            Ok(value) => Ok(value),
            Err(error) => Err(about(name, error)),
        }
    }
}

#[cold]
#[inline(never)]
fn about(name: &str, error: Error) -> Error {
    // While MPI is not running every handle is refused, through no fault of its own.
    if error == state::inactive() {
        return error;
    }
    Error::new(error.class(), format_args!("argument {name}: {}", error.cause()))
}

/// [`enter_fast`] with one copy of the code for all the calls that are not in a hurry.
#[inline(never)]
pub fn enter(call: &'static str, subject: Subject, body: &dyn Fn() -> Result<()>) -> c_int {
    enter_fast(call, || subject, body)
}

/// The subject is made only after a failure, so that success stores nothing for it.
#[inline(always)]
pub fn enter_fast(
    call: &'static str,
    subject: impl FnOnce() -> Subject,
    body: impl FnOnce() -> Result<()>,
) -> c_int {
    let error = match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => return abi::MPI_SUCCESS,
        Ok(Err(error)) => error,
        Err(panic) => panicked(panic),
    };
    fail(call, subject(), error)
}

#[cold]
#[inline(never)]
fn panicked(panic: Box<dyn Any + Send>) -> Error {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic");
    Error::new(ErrorClass::Intern, format_args!("a fault in Ferry itself: {text}"))
}

#[cold]
#[inline(never)]
fn fail(call: &str, subject: Subject, error: Error) -> c_int {
    match REDIRECTED.take().unwrap_or(subject) {
        Subject::Tool => match error.class() {
            ErrorClass::User(code) => code,
            _ => abi::MPI_T_ERR_INVALID,
        },
        subject => raise(call, subject, &error),
    }
}
