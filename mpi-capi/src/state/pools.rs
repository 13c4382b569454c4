//! The objects that a program holds handles to.

use std::ops::Deref;
use std::sync::{Mutex, MutexGuard};

use mpi_core::{Group, Info};
use mpi_handles::{Kind, Pool, locked};

use super::{Attributes, Comm, Handler, HandlerSlot, Session, no_attributes};

/// A communicator with what the bindings keep beside it.
pub struct CommObject {
    comm: Comm,
    pub errhandler: HandlerSlot,
    pub attributes: Attributes,
}

impl CommObject {
    pub fn new(comm: Comm, errhandler: Handler) -> Self {
        Self {
            comm,
            errhandler: HandlerSlot::new(errhandler),
            attributes: no_attributes(Kind::Comm),
        }
    }
}

impl Deref for CommObject {
    type Target = Comm;

    #[inline(always)]
    fn deref(&self) -> &Comm {
        &self.comm
    }
}

pub static COMMS: Pool<CommObject> = Pool::new(Kind::Comm);

/// A group with the session that it derives from.
pub struct GroupObject {
    pub group: Group,
    pub session: Option<Session>,
}

impl GroupObject {
    /// The local group of `comm`.
    pub fn of(comm: &Comm) -> Self {
        Self { group: comm.group().clone(), session: comm.session().cloned() }
    }
}

impl Deref for GroupObject {
    type Target = Group;

    fn deref(&self) -> &Group {
        &self.group
    }
}

pub static GROUPS: Pool<GroupObject> = Pool::new(Kind::Group);

/// A session with its error handler.
pub struct SessionObject {
    pub session: Session,
    pub errhandler: HandlerSlot,
}

impl Deref for SessionObject {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.session
    }
}

pub static SESSIONS: Pool<SessionObject> = Pool::new(Kind::Session);

/// An info object, which threads may read and change at once.
pub struct InfoObject(Mutex<Info>);

impl InfoObject {
    pub fn new(info: Info) -> Self {
        Self(Mutex::new(info))
    }

    pub fn lock(&self) -> MutexGuard<'_, Info> {
        locked(&self.0)
    }
}

pub static INFOS: Pool<InfoObject> = Pool::new(Kind::Info);
