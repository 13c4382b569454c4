//! What the bindings keep beside a datatype.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Mutex, OnceLock};

use mpi_dataloop::{Datatype, Kind, Predefined};
use mpi_handles::{Pool, locked};

use super::{Attributes, no_attributes};
use crate::abi;

/// A datatype that the program made.
pub struct DerivedType {
    pub datatype: Datatype,
    pub committed: AtomicBool,
    pub name: TypeName,
    /// Made on first use, since few types have any and many are short-lived.
    attributes: OnceLock<Box<Attributes>>,
}

impl DerivedType {
    #[inline]
    pub fn new(datatype: Datatype, committed: bool) -> Self {
        let (name, attributes) = (TypeName::unset(), OnceLock::new());
        Self { datatype, committed: committed.into(), name, attributes }
    }

    pub fn attributes(&self) -> &Attributes {
        self.attributes.get_or_init(|| Box::new(no_attributes(mpi_handles::Kind::Datatype)))
    }

    pub fn may_have_attributes(&self) -> bool {
        self.attributes.get().is_some()
    }
}

pub static DATATYPES: Pool<DerivedType> = Pool::new(mpi_handles::Kind::Datatype);

/// The Fortran 90 kinds asked for so far. They count as predefined, so each keeps its handle.
pub static KINDS: Mutex<BTreeMap<Kind, abi::Datatype>> = Mutex::new(BTreeMap::new());

/// The name that the program gave a datatype, if it did.
pub struct TypeName(Mutex<Option<Box<[u8]>>>);

impl TypeName {
    const fn unset() -> Self {
        Self(Mutex::new(None))
    }

    pub fn get(&self) -> Option<Box<[u8]>> {
        locked(&self.0).clone()
    }

    pub fn set(&self, name: Box<[u8]>) {
        *locked(&self.0) = Some(name);
    }
}

pub fn predefined_name(named: Predefined) -> &'static TypeName {
    static NAMES: [TypeName; Predefined::ALL.len()] = [const { TypeName::unset() }; _];
    &NAMES[named as usize]
}
