//! The blocking, nonblocking and persistent forms of a collective call.

use core::ffi::c_int;

use mpi_adi::{Rank, Result};
use mpi_coll::{Collective, Root, Team};
use mpi_core::check::Declared;
use mpi_core::request::Request;

use super::{Side, Types, comm, predefined_op};
use crate::abi;
use crate::state::{Comm, Device, is_checked};

/// The arguments of a collective that only `mpiexec --check` compares.
#[derive(Clone, Copy)]
pub struct Labels {
    send: Types,
    receive: Types,
    op: abi::Op,
}

impl Labels {
    pub const NONE: Self = Self::of_reduction(abi::MPI_BYTE, abi::MPI_OP_NULL);

    #[inline(always)]
    pub fn of_sides(send: &impl Side, receive: &impl Side) -> Self {
        Self { send: send.types(), receive: receive.types(), ..Self::NONE }
    }

    #[inline(always)]
    pub const fn of_reduction(datatype: abi::Datatype, op: abi::Op) -> Self {
        Self { send: Types::One(datatype), receive: Types::One(datatype), op }
    }

    #[cold]
    #[inline(never)]
    fn declare<T>(self, to: impl FnOnce(Declared) -> T) -> T {
        let own = if self.op == abi::MPI_OP_NULL { "" } else { "a user-defined one" };
        to(Declared {
            send: &|peer| self.send.of_block(peer),
            receive: &|peer| self.receive.of_block(peer),
            op: predefined_op(self.op).map_or(own, |op| op.name()),
        })
    }

    #[inline(always)]
    fn compare(self, comm: &Comm, collective: &Collective) -> Result<()> {
        if is_checked() { self.declare(|it| comm.check_collective(collective, it)) } else { Ok(()) }
    }
}

/// A communicator, with what to do about a collective on it.
pub trait Form {
    type Output;

    fn comm(&self) -> &'static Comm;

    /// Takes blocks that the program has passed, and so has promised to be valid.
    fn perform(self, collective: Collective, labels: Labels) -> Result<Self::Output>;
}

pub struct Blocking(&'static Comm);

#[inline(always)]
pub fn blocking(handle: abi::Comm) -> Result<Blocking> {
    Ok(Blocking(comm(handle)?))
}

impl Form for Blocking {
    type Output = ();

    #[inline(always)]
    fn comm(&self) -> &'static Comm {
        self.0
    }

    #[inline(always)]
    fn perform(self, collective: Collective, labels: Labels) -> Result<()> {
        let compared = labels.compare(self.0, &collective);
        // SAFETY: the program's promise.
        unsafe { self.0.run(&collective) }.and(compared)
    }
}

pub struct Nonblocking(&'static Comm);

#[inline(always)]
pub fn nonblocking(handle: abi::Comm) -> Result<Nonblocking> {
    Ok(Nonblocking(comm(handle)?))
}

impl Form for Nonblocking {
    type Output = Request<Device>;

    #[inline(always)]
    fn comm(&self) -> &'static Comm {
        self.0
    }

    #[inline(always)]
    fn perform(self, collective: Collective, labels: Labels) -> Result<Request<Device>> {
        // SAFETY: the program's promise, which lasts until the request is complete.
        unsafe {
            if is_checked() {
                return labels.declare(|it| self.0.start_checked_collective(collective, it));
            }
            self.0.start_collective(collective)
        }
    }
}

pub struct Persistent(&'static Comm);

/// No hint changes a persistent collective.
pub fn persistent(handle: abi::Comm, _info: mpi_core::Info) -> Result<Persistent> {
    Ok(Persistent(comm(handle)?))
}

impl Form for Persistent {
    type Output = Request<Device>;

    fn comm(&self) -> &'static Comm {
        self.0
    }

    fn perform(self, collective: Collective, labels: Labels) -> Result<Request<Device>> {
        let compared = labels.compare(self.0, &collective);
        // SAFETY: the program's promise, which holds whenever the request is active.
        unsafe { self.0.prepare_collective(collective) }
            .and_then(|request| compared.map(|()| request))
    }
}

/// A root, which the collective checks against the communicator.
#[inline(always)]
pub fn root(value: c_int) -> Result<Root> {
    Ok(match value {
        abi::MPI_ROOT => Root::Caller,
        abi::MPI_PROC_NULL => Root::Sibling,
        rank => Root::Rank(Rank(rank as u32)),
    })
}
