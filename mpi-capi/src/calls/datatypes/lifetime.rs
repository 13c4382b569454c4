//! What belongs to a datatype's handle: being committed, being freed, and its name.

use core::ffi::CStr;
use std::sync::atomic::Ordering::Relaxed;

use mpi_adi::{ErrorClass, Result, error};

use crate::abi;
use crate::calls::attributes::{clear_attributes, copy_attributes};
use crate::edge::{self, Argument, Slot, StringOut};
use crate::state::{self, DATATYPES, DerivedType};

pub fn type_dup(oldtype: abi::Datatype, newtype: Slot<abi::Datatype>) -> Result<()> {
    let old = edge::datatype(oldtype).argument("oldtype")?;
    let committed = old.named().is_some() || edge::derived_type(oldtype)?.committed.load(Relaxed);
    let copy = DerivedType::new(old.dup().map_err(edge::datatype_error)?, committed);
    let mut handle = edge::insert(&DATATYPES, copy)?;
    let outcome = copy_attributes(oldtype, handle);
    if outcome.is_err() {
        edge::remove(&DATATYPES, &mut handle, ErrorClass::Type)?;
    }
    newtype.store(handle);
    outcome
}

/// A type is normalised when it is made, so this only allows its use.
pub fn type_commit(handle: &mut abi::Datatype) -> Result<()> {
    if abi::predefined_datatype(*handle).is_none() {
        edge::derived_type(*handle).argument("datatype")?.committed.store(true, Relaxed);
    }
    Ok(())
}

/// Operations under way and newer types keep their own references to the type map.
pub fn type_free(handle: &mut abi::Datatype) -> Result<()> {
    let predefined = || error!(Type, "a predefined datatype cannot be freed");
    let derived = edge::derived_type(*handle).argument("datatype");
    let derived = derived
        .map_err(|error| abi::predefined_datatype(*handle).map_or(error, |_| predefined()))?;
    if derived.datatype.is_predefined() {
        return Err(predefined());
    } else if derived.may_have_attributes() {
        clear_attributes(*handle)?;
    }
    edge::remove(&DATATYPES, handle, ErrorClass::Type).map(drop)
}

pub fn type_set_name(handle: abi::Datatype, name: &CStr) -> Result<()> {
    let name = name.to_bytes().trim_ascii_end().into();
    match abi::predefined_datatype(handle) {
        Some(named) => state::predefined_name(named).set(name),
        None => edge::derived_type(handle).argument("datatype")?.name.set(name),
    }
    Ok(())
}

pub fn type_get_name(handle: abi::Datatype, out: StringOut) -> Result<usize> {
    if handle == abi::MPI_DATATYPE_NULL {
        return Ok(out.store(<abi::Datatype as abi::Opaque>::NULL_NAME));
    }
    let (name, default) = match abi::predefined_datatype(handle) {
        Some(named) => (state::predefined_name(named), named.name()),
        None => (&edge::derived_type(handle).argument("datatype")?.name, ""),
    };
    Ok(out.store(name.get().as_deref().unwrap_or(default.as_bytes())))
}
