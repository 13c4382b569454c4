//! Error handlers, classes, codes and strings.

use core::ffi::{CStr, c_int};

use mpi_adi::{Error, ErrorClass, Result, error};

use crate::abi;
use crate::edge::{self, Argument, StringOut, Subject, codes};
use crate::state::{CommObject, ERRHANDLERS, Handler, SessionObject, UserHandler};

/// The handler, if it can serve a communicator.
pub fn comm_handler(handler: Handler) -> Result<Handler> {
    edge::errhandler_for(handler, |function| matches!(function, UserHandler::Comm(_)))
}

/// The handler, if it can serve a session.
pub fn session_handler(handler: Handler) -> Result<Handler> {
    edge::errhandler_for(handler, |function| matches!(function, UserHandler::Session(_)))
}

pub fn comm_create_errhandler(
    function: Option<abi::CommErrhandlerFunction>,
) -> Result<abi::Errhandler> {
    edge::new_errhandler(function.map(UserHandler::Comm))
}

pub fn comm_set_errhandler(comm: &CommObject, errhandler: Handler) -> Result<()> {
    comm_handler(errhandler).map(|handler| comm.errhandler.set(handler))
}

pub fn comm_get_errhandler(comm: &CommObject) -> Result<Handler> {
    Ok(comm.errhandler.get())
}

pub fn comm_call_errhandler(call: &str, comm: abi::Comm, errorcode: c_int) -> Result<()> {
    edge::comm(comm).argument("comm")?;
    edge::call_errhandler(call, Subject::Comm(comm), errorcode)
}

pub fn session_create_errhandler(
    function: Option<abi::SessionErrhandlerFunction>,
) -> Result<abi::Errhandler> {
    edge::new_errhandler(function.map(UserHandler::Session))
}

pub fn session_set_errhandler(session: &SessionObject, errhandler: Handler) -> Result<()> {
    session_handler(errhandler).map(|handler| session.errhandler.set(handler))
}

pub fn session_get_errhandler(session: &SessionObject) -> Result<Handler> {
    Ok(session.errhandler.get())
}

pub fn session_call_errhandler(call: &str, session: abi::Session, errorcode: c_int) -> Result<()> {
    edge::session(session).argument("session")?;
    edge::call_errhandler(call, Subject::Session(session), errorcode)
}

/// The getters return predefined handlers too, so a program must be able to free those.
pub fn errhandler_free(errhandler: &mut abi::Errhandler) -> Result<()> {
    if let Handler::User(_) = edge::errhandler(*errhandler)? {
        edge::remove(&ERRHANDLERS, errhandler, ErrorClass::Errhandler)?;
    }
    *errhandler = abi::MPI_ERRHANDLER_NULL;
    Ok(())
}

fn unknown(errorcode: c_int) -> Error {
    error!(Arg, "{errorcode} is not an error code")
}

pub fn error_class(errorcode: c_int) -> Result<c_int> {
    codes::class_number(errorcode).ok_or_else(|| unknown(errorcode))
}

pub fn error_string(errorcode: c_int, string: StringOut) -> Result<usize> {
    Ok(string.store(codes::text(errorcode).ok_or_else(|| unknown(errorcode))?))
}

pub fn add_error_class() -> Result<c_int> {
    codes::added().add_class()
}

pub fn add_error_code(errorclass: c_int) -> Result<c_int> {
    if codes::class_number(errorclass) != Some(errorclass) {
        return Err(error!(Arg, "{errorclass} is not an error class"));
    }
    codes::added().add_code(errorclass)
}

pub fn add_error_string(errorcode: c_int, string: &CStr) -> Result<()> {
    codes::added().add_string(errorcode, &string.to_string_lossy())
}

pub fn remove_error_class(errorclass: c_int) -> Result<()> {
    codes::added().remove_class(errorclass)
}

pub fn remove_error_code(errorcode: c_int) -> Result<()> {
    codes::added().remove_code(errorcode)
}

pub fn remove_error_string(errorcode: c_int) -> Result<()> {
    codes::added().remove_string(errorcode)
}
