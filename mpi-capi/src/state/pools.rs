//! The objects that a program holds handles to.

use std::ops::Deref;

use mpi_core::Group;
use mpi_handles::{Kind, Pool};

use super::{Attributes, Comm, Handler, HandlerSlot, no_attributes};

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
pub static GROUPS: Pool<Group> = Pool::new(Kind::Group);
