//! One read or write, with everything decided that depends on the file's state.

use std::sync::Arc;

use mpi_adi::{Buffer, Device, Result, error};
use mpi_coll::Number;
use mpi_core::Comm;
use mpi_dataloop::Datatype;

use crate::agreement::agree;
use crate::disk::Disk;
use crate::hints::Hints;
use crate::pieces::Pieces;
use crate::strategy::{self, Strategy};
use crate::view::Selection;
use crate::{Representation, independent};

/// Which way data moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From the file.
    Read,
    /// To the file.
    Write,
}

/// Describes items in memory, which it neither owns nor borrows.
#[derive(Clone, Debug)]
pub struct Items {
    /// The address that the displacements count from.
    pub base: *mut u8,
    /// How many there are.
    pub count: usize,
    /// Their type.
    pub datatype: Datatype,
}

// SAFETY: it is only a description; every access to the memory is `unsafe`.
unsafe impl Send for Items {}

impl Items {
    /// The same memory as packed bytes.
    pub fn buffer(&self) -> Buffer<'_> {
        Buffer::new(self.base, self.count, &self.datatype)
    }
}

/// What to move.
#[derive(Clone, Debug)]
pub struct Transfer {
    /// Which way.
    pub direction: Direction,
    /// The memory.
    pub items: Items,
}

impl Transfer {
    /// Between a file and a slice of numbers.
    pub fn of<N: Number>(direction: Direction, numbers: *const [N]) -> Self {
        let (base, count) = (numbers.cast_mut().cast(), numbers.len());
        Self { direction, items: Items { base, count, datatype: N::NAMED.into() } }
    }
}

pub(crate) struct Access {
    pub transfer: Transfer,
    pub disk: Arc<Disk>,
    pub selection: Selection,
    pub representation: Representation,
    pub hints: Hints,
    pub atomic: bool,
}

impl Access {
    /// The bytes as the file has them, if that is not as memory has them.
    unsafe fn converted(&self) -> Result<Option<Vec<u8>>> {
        let len = self.selection.len;
        if !self.representation.converts() || len == 0 {
            return Ok(None);
        }
        let mut bytes = mpi_adi::room_for(len)
            .ok_or_else(|| error!(NoMem, "no room to convert {len} bytes"))?;
        bytes.resize(len, 0);
        if self.transfer.direction == Direction::Write {
            // SAFETY: the caller vouches for the items.
            unsafe { self.representation.export(&self.transfer.items, &mut bytes) }?;
        }
        Ok(Some(bytes))
    }

    /// Runs `move_bytes` on the data in the file's form; returns the bytes of memory that moved.
    unsafe fn run(
        &self,
        converted: Option<Vec<u8>>,
        move_bytes: impl FnOnce(Buffer<'_>) -> Result<usize>,
    ) -> Result<usize> {
        let items = &self.transfer.items;
        let Some(mut bytes) = converted else { return move_bytes(items.buffer()) };
        let moved = move_bytes(Buffer::of_mut(&mut bytes))?;
        match self.transfer.direction {
            Direction::Write => Ok(items.buffer().len()),
            // SAFETY: the caller vouches for the items.
            Direction::Read => unsafe { self.representation.import(items, &mut bytes[..moved]) },
        }
    }

    /// Does it without the other ranks; returns the bytes of memory that moved.
    ///
    /// # Safety
    /// The items allow the access.
    pub unsafe fn alone(&self) -> Result<usize> {
        let mut pieces = Pieces::of(self);
        // SAFETY: the caller's promise.
        unsafe {
            while pieces.advance(|piece, more| {
                Ok((
                    piece.run(piece.converted()?, |data| independent::transfer(piece, data))?,
                    more,
                ))
            })? {}
        }
        Ok(pieces.moved)
    }

    /// Does it with the other ranks, of which any may have failed to plan its own.
    ///
    /// # Safety
    /// As for [`alone`](Self::alone).
    pub unsafe fn together<D: Device>(access: Result<Self>, comm: &Comm<D>) -> Result<usize> {
        // SAFETY: the caller's promise.
        unsafe {
            let mut pieces = match &access {
                Ok(access) => Pieces::of(access),
                Err(error) => return Self::round(Err(error.clone()), false, comm).map(|_| 0),
            };
            while pieces.advance(|piece, more| Self::round(Ok(piece), more, comm))? {}
            Ok(pieces.moved)
        }
    }

    /// Moves one piece of each rank; returns the bytes of memory, and whether any rank has more.
    unsafe fn round<D: Device>(
        piece: Result<&Self>,
        more: bool,
        comm: &Comm<D>,
    ) -> Result<(usize, bool)> {
        // SAFETY: the caller vouches for the items.
        unsafe {
            let ready = piece.and_then(|piece| Ok((piece.converted()?, piece)));
            let (strategy, more) =
                strategy::choose(comm, ready.as_ref().ok().map(|ready| ready.1), more)?;
            let moved = ready.and_then(|(converted, piece)| {
                piece.run(converted, |data| match strategy {
                    Strategy::Abandon => Ok(0),
                    Strategy::Independent => independent::transfer(piece, data),
                    Strategy::TwoPhase(plan) => plan.transfer(comm, piece, data),
                })
            });
            Ok((agree(comm, moved)?, more))
        }
    }
}
