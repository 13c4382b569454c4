//! Error handlers.

use std::sync::{Mutex, PoisonError};

use mpi_handles::{Kind, Pool, Ref};

use crate::abi;

/// What happens to an error.
#[derive(Clone)]
pub enum Handler {
    Fatal,
    Abort,
    Return,
    User(Ref<'static, UserHandler>),
}

/// A function of the program's, for one type of object.
#[derive(Clone, Copy)]
pub enum UserHandler {
    Comm(abi::CommErrhandlerFunction),
    Win(abi::WinErrhandlerFunction),
    File(abi::FileErrhandlerFunction),
    Session(abi::SessionErrhandlerFunction),
}

pub static ERRHANDLERS: Pool<UserHandler> = Pool::new(Kind::Errhandler);

impl Handler {
    /// The handler of the predefined communicators at first, and of errors outside the World Model.
    pub fn initial() -> Self {
        Self::Fatal
    }
}

/// The handler that an object has now.
pub struct HandlerSlot(Mutex<Handler>);

impl HandlerSlot {
    pub const fn new(handler: Handler) -> Self {
        Self(Mutex::new(handler))
    }

    pub fn get(&self) -> Handler {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn set(&self, handler: Handler) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = handler;
    }
}
