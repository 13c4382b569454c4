//! Error handlers.

use std::sync::{Mutex, PoisonError};

use mpi_adi::Setting;
use mpi_handles::{Kind, Pool, Ref, locked};

use crate::abi;

pub const INITIAL_ERRHANDLER: Setting<String> = Setting::new(
    "FERRY_INITIAL_ERRHANDLER",
    "mpi_errors_are_fatal",
    "The error handler that a process starts with: mpi_errors_abort, mpi_errors_return or else the default.",
);

/// What happens to an error.
#[derive(Clone)]
pub enum Handler {
    /// Fatal, because the program has not chosen.
    Default,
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
        let asked = super::settings::current();
        let asked = asked.text(&INITIAL_ERRHANDLER.declaration);
        let named =
            |handler: &Self| handler.name().is_some_and(|name| name.eq_ignore_ascii_case(asked));
        [Self::Abort, Self::Return].into_iter().find(named).unwrap_or(Self::Default)
    }

    /// The standard's name for a predefined handler.
    pub fn name(&self) -> Option<&'static str> {
        match self {
            Self::Default | Self::Fatal => Some("mpi_errors_are_fatal"),
            Self::Abort => Some("mpi_errors_abort"),
            Self::Return => Some("mpi_errors_return"),
            Self::User(_) => None,
        }
    }
}

/// The handler that an object has now.
pub struct HandlerSlot(Mutex<Handler>);

impl HandlerSlot {
    pub const fn new(handler: Handler) -> Self {
        Self(Mutex::new(handler))
    }

    pub fn get(&self) -> Handler {
        locked(&self.0).clone()
    }

    /// The handler of an object that is going away.
    pub fn take(&mut self) -> Handler {
        std::mem::replace(self.0.get_mut().unwrap_or_else(PoisonError::into_inner), Handler::Fatal)
    }

    pub fn set(&self, handler: Handler) {
        *locked(&self.0) = handler;
    }
}
