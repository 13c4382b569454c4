//! The keyvals, and the attributes that no pooled object holds.

use mpi_attr::foreign::Foreign;
use mpi_attr::{Keyvals, Kind};
use mpi_dataloop::Predefined;

use crate::abi;

/// Communicators, datatypes and windows share one type of handle in C, which this one stands for.
pub type AnyHandle = abi::Comm;

/// The attributes of one object.
pub type Attributes = mpi_attr::Attributes<'static, Foreign<AnyHandle>>;

pub static KEYVALS: Keyvals<Foreign<AnyHandle>> = Keyvals::new();

/// The list for a new object.
#[inline]
pub const fn no_attributes(kind: Kind) -> Attributes {
    Attributes::new(&KEYVALS, kind)
}

/// By `Predefined as usize`.
pub static PREDEFINED_TYPE_ATTRIBUTES: [Attributes; Predefined::ALL.len()] =
    [const { no_attributes(Kind::Datatype) }; _];
