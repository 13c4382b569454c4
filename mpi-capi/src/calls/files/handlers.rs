//! The error handlers of files, and of `MPI_FILE_NULL`.

use core::ffi::c_int;

use mpi_adi::Result;

use crate::abi;
use crate::edge::{self, Argument, Subject};
use crate::state::{DEFAULT_FILE_HANDLER, Handler, HandlerSlot, UserHandler};

fn slot(handle: abi::File) -> Result<&'static HandlerSlot> {
    match handle {
        abi::MPI_FILE_NULL => Ok(&DEFAULT_FILE_HANDLER),
        _ => Ok(&super::file(handle).argument("file")?.errhandler),
    }
}

pub fn file_create_errhandler(
    function: Option<abi::FileErrhandlerFunction>,
) -> Result<abi::Errhandler> {
    edge::new_errhandler(function.map(UserHandler::File))
}

pub fn file_set_errhandler(file: abi::File, handler: Handler) -> Result<()> {
    let handler =
        edge::errhandler_for(handler, |function| matches!(function, UserHandler::File(_)))?;
    slot(file).map(|slot| slot.set(handler))
}

pub fn file_get_errhandler(file: abi::File) -> Result<Handler> {
    Ok(slot(file)?.get())
}

pub fn file_call_errhandler(call: &str, file: abi::File, errorcode: c_int) -> Result<()> {
    slot(file)?;
    edge::call_errhandler(call, Subject::File(file), errorcode)
}
