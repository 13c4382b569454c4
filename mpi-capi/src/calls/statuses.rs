//! Reading and writing statuses.

use core::ffi::c_int;

use mpi_adi::{Result, error};
use mpi_dataloop::Datatype;

use crate::abi::Status;

pub fn get_count(status: &Status, datatype: &Datatype) -> Result<Option<usize>> {
    let (bytes, size) = (status.bytes() as usize, datatype.size());
    Ok(bytes.is_multiple_of(size).then(|| bytes.checked_div(size).unwrap_or(0)))
}

pub fn status_set_elements(status: &mut Status, datatype: &Datatype, count: usize) -> Result<()> {
    let bytes = datatype.size_of_elements(count).filter(|bytes| *bytes <= isize::MAX as usize);
    let bytes =
        bytes.ok_or_else(|| error!(Count, "no message of this datatype has {count} elements"))?;
    status.set_outcome(bytes as u64, status.cancelled());
    Ok(())
}

pub fn test_cancelled(status: &Status) -> Result<bool> {
    Ok(status.cancelled())
}

pub fn status_set_cancelled(status: &mut Status, flag: bool) -> Result<()> {
    status.set_outcome(status.bytes(), flag);
    Ok(())
}

pub fn status_get_source(status: &Status) -> Result<c_int> {
    Ok(status.source)
}

pub fn status_get_tag(status: &Status) -> Result<c_int> {
    Ok(status.tag)
}

pub fn status_get_error(status: &Status) -> Result<c_int> {
    Ok(status.error)
}

pub fn status_set_source(status: &mut Status, source: c_int) -> Result<()> {
    status.source = source;
    Ok(())
}

pub fn status_set_tag(status: &mut Status, tag: c_int) -> Result<()> {
    status.tag = tag;
    Ok(())
}

pub fn status_set_error(status: &mut Status, error: c_int) -> Result<()> {
    status.error = error;
    Ok(())
}
