//! The objects that a program holds handles to.

use std::sync::atomic::AtomicBool;

use mpi_dataloop::Datatype;
use mpi_handles::{Kind, Pool};

/// A datatype that the program made.
pub struct DerivedType {
    pub datatype: Datatype,
    pub committed: AtomicBool,
}

pub static DATATYPES: Pool<DerivedType> = Pool::new(Kind::Datatype);
