//! Converts a collective's buffers, once it is known that they matter on this rank.

use core::ffi::{c_int, c_void};

use mpi_adi::{Result, error};
use mpi_coll::Blocks;

use super::{Argument, Committed, buffer, committed, count, is_in_place, slice};
use crate::abi;

/// What the arguments that describe a buffer are called.
pub struct Names {
    pub buffer: &'static str,
    pub count: &'static str,
    pub datatype: &'static str,
}

pub const SEND: Names = Names { buffer: "sendbuf", count: "sendcount", datatype: "sendtype" };
pub const RECEIVE: Names = Names { buffer: "recvbuf", count: "recvcount", datatype: "recvtype" };

/// The unchecked arguments for one side of a collective.
pub trait Side {
    fn address(&self) -> *const c_void;

    fn types(&self) -> Types;

    /// Checks them as `peers` blocks.
    fn blocks(&self, peers: usize, names: &Names) -> Result<Blocks>;

    #[inline(always)]
    fn is_in_place(&self) -> bool {
        is_in_place(self.address())
    }
}

/// Blocks of one size, one after another.
pub struct Even(*const c_void, i64, abi::Datatype);

#[inline(always)]
pub fn amount(value: impl Into<i64>) -> Result<i64> {
    Ok(value.into())
}

#[inline(always)]
pub fn even(address: *const c_void, count: i64, datatype: abi::Datatype) -> Result<Even> {
    Ok(Even(address, count, datatype))
}

/// `peers` blocks of `count` items each.
#[inline(always)]
pub fn even_blocks(
    address: *const c_void,
    count: usize,
    datatype: Committed,
    peers: usize,
) -> Result<Blocks> {
    buffer(address, count.saturating_mul(peers.max(1)), datatype)?;
    Ok(match datatype {
        Committed::Dense(_, size) => Blocks::bytes(address.cast(), count * size),
        Committed::Other(datatype) => Blocks::even(address.cast(), count, datatype),
    })
}

impl Side for Even {
    #[inline(always)]
    fn types(&self) -> Types {
        Types::One(self.2)
    }

    #[inline(always)]
    fn address(&self) -> *const c_void {
        self.0
    }

    #[inline(always)]
    fn blocks(&self, peers: usize, names: &Names) -> Result<Blocks> {
        let count = count(self.1).argument(names.count)?;
        let datatype = committed(self.2).argument(names.datatype)?;
        // A rank without neighbours needs no buffer.
        even_blocks(self.0, if peers == 0 { 0 } else { count }, datatype, peers)
            .argument(names.buffer)
    }
}

/// An array of counts or displacements, of either width.
#[derive(Clone, Copy)]
pub struct Numbers {
    start: *const c_void,
    wide: bool,
}

#[inline(always)]
pub fn numbers<T>(start: *const T) -> Result<Numbers> {
    const { assert!(size_of::<T>() == size_of::<c_int>() || size_of::<T>() == size_of::<i64>()) };
    Ok(Numbers { start: start.cast(), wide: size_of::<T>() == size_of::<i64>() })
}

impl Numbers {
    /// Looks up the first `len`, which the program promises to be there.
    #[inline(always)]
    pub fn first(self, len: usize) -> Result<impl Fn(usize) -> i64> {
        let (narrow, wide) = if self.wide { (0, len) } else { (len, 0) };
        // SAFETY: the program's promise, for the width that the array was declared with.
        let (narrow, wide): (&[c_int], &[i64]) =
            unsafe { (slice(self.start.cast(), narrow)?, slice(self.start.cast(), wide)?) };
        Ok(move |index: usize| {
            narrow.get(index).map_or_else(|| wide[index], |&number| number.into())
        })
    }
}

/// One datatype, whose extent scales the displacements, or a list that goes with displacements in bytes.
#[derive(Clone, Copy)]
pub enum Types {
    One(abi::Datatype),
    Each(*const abi::Datatype),
}

impl Types {
    /// The datatype of a block that has been found to have data.
    pub fn of_block(self, peer: usize) -> Option<&'static mpi_dataloop::Datatype> {
        let handle = match self {
            Self::One(handle) => handle,
            // SAFETY: the program promises a datatype for each peer.
            Self::Each(list) => unsafe { slice(list, peer + 1) }.ok()?[peer],
        };
        super::datatype(handle).ok()
    }
}

impl From<abi::Datatype> for Types {
    fn from(datatype: abi::Datatype) -> Self {
        Self::One(datatype)
    }
}

impl From<*const abi::Datatype> for Types {
    fn from(list: *const abi::Datatype) -> Self {
        Self::Each(list)
    }
}

/// Blocks that each have their own size and place.
pub struct Uneven {
    address: *const c_void,
    counts: Numbers,
    displacements: Numbers,
    types: Types,
}

pub fn uneven(
    address: *const c_void,
    counts: Numbers,
    displacements: Numbers,
    types: impl Into<Types>,
) -> Result<Uneven> {
    Ok(Uneven { address, counts, displacements, types: types.into() })
}

impl Side for Uneven {
    fn types(&self) -> Types {
        self.types
    }

    fn address(&self) -> *const c_void {
        self.address
    }

    fn blocks(&self, peers: usize, names: &Names) -> Result<Blocks> {
        let (one, list) = match self.types {
            Types::One(handle) => (Some(committed(handle).argument(names.datatype)?), &[][..]),
            // SAFETY: the program promises a datatype for each peer.
            Types::Each(list) => (None, unsafe { slice(list, peers) }.argument(names.datatype)?),
        };
        let counts = self.counts.first(peers).argument(names.count)?;
        let displacements = self.displacements.first(peers).argument("displs")?;
        let block = |peer: usize| {
            let (items, displacement) =
                (count(counts(peer)).argument(names.count)?, displacements(peer));
            let (datatype, scale) = match one {
                // Programs leave the datatype of an empty block null.
                _ if items == 0 => return Ok(mpi_adi::Buffer::EMPTY),
                Some(datatype) => (datatype, datatype.extent()),
                None => (committed(list[peer]).argument(names.datatype)?, 1),
            };
            let Some(shift) = (displacement as isize).checked_mul(scale) else {
                return Err(error!(Arg, "the displacement {displacement} is beyond any memory"));
            };
            // With `MPI_BOTTOM`, displacements in bytes are addresses.
            let base = if self.is_in_place() || self.address.is_null() && one.is_some() {
                buffer(self.address, items, datatype).map(|_| self.address)
            } else {
                Ok(self.address)
            };
            base.and_then(|base| buffer(base.wrapping_byte_offset(shift), items, datatype))
                .argument(names.buffer)
        };
        Blocks::listed(peers, block)
    }
}
