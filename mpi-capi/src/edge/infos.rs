//! Converts the handles of info objects, which exist with or without a running MPI.

use std::sync::OnceLock;

use mpi_adi::{Result, error};
use mpi_core::Info;

use super::insert;
use crate::abi::{self, Opaque};
use crate::state::{self, INFOS, InfoObject};

pub fn info_object(handle: abi::Info) -> Result<&'static InfoObject> {
    static ENV: OnceLock<InfoObject> = OnceLock::new();
    match handle {
        abi::MPI_INFO_ENV => Ok(ENV.get_or_init(|| InfoObject::new(state::launch_info()))),
        abi::MPI_INFO_NULL => Err(error!(Info, "MPI_INFO_NULL is not allowed here")),
        // SAFETY: MPI forbids a program to free an object while another thread passes it.
        _ => unsafe { INFOS.get(handle.pooled()) }.map_err(|cause| error!(Info, "{cause}")),
    }
}

/// Hints, of which `MPI_INFO_NULL` has none.
pub fn info(handle: abi::Info) -> Result<Info> {
    if handle == abi::MPI_INFO_NULL {
        Ok(Info::new())
    } else {
        Ok(info_object(handle)?.lock().clone())
    }
}

pub fn new_info(info: Info) -> Result<abi::Info> {
    insert(&INFOS, InfoObject::new(info))
}
