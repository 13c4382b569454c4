//! What a program can ask about the binary interface.
//!
//! The library is built for Fortran's usual sizes and for logicals that are 1 and 0, which a
//! Fortran layer may confirm but not change.

use core::ffi::{c_int, c_void};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use mpi_adi::{Result, error};
use mpi_core::Info;
use mpi_dataloop::Predefined::{self, *};

use crate::abi;
use crate::edge::{self, Argument};

/// Whether `MPI_Abi_set_fortran_info` has succeeded.
static CONFIRMED: AtomicBool = AtomicBool::new(false);

pub fn abi_get_version() -> Result<(c_int, c_int)> {
    #[cfg(feature = "standard-abi")]
    return Ok((abi::MPI_ABI_VERSION, abi::MPI_ABI_SUBVERSION));
    #[cfg(not(feature = "standard-abi"))]
    Ok((-1, -1))
}

fn key(named: Predefined, property: &str) -> String {
    format!("{}_{property}", named.name().to_lowercase())
}

fn sizes(types: &[Predefined]) -> Result<Info> {
    let mut info = Info::default();
    types.iter().try_for_each(|named| info.set(&key(*named, "size"), &named.size().to_string()))?;
    Ok(info)
}

pub fn abi_get_info() -> Result<Info> {
    sizes(&[Aint, Count, Offset])
}

/// In MPICH's ABI, which optional types a program has depends on the header that it was built with.
/// The answer there is the standard's "not known" until the process has a Fortran layer.
pub fn abi_get_fortran_info() -> Result<abi::Info> {
    // SAFETY: the name is terminated.
    let has_library =
        || !unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"pmpi_init_".as_ptr()) }.is_null();
    let is_known = abi::IS_STANDARD || CONFIRMED.load(Relaxed) || has_library();
    if is_known { edge::new_info(fortran_info()?) } else { Ok(abi::MPI_INFO_NULL) }
}

fn fortran_info() -> Result<Info> {
    let mut info = sizes(&[Logical, Integer, Real, DoublePrecision])?;
    let logicals = [Logical1, Logical2, Logical4, Logical8, Logical16];
    let integers = [Integer1, Integer2, Integer4, Integer8, Integer16];
    let complexes = [Complex4, Complex8, Complex16, Complex32, DoubleComplex];
    for named in [&logicals[..], &integers, &[Real2, Real4, Real8, Real16], &complexes].concat() {
        info.set(&key(named, "supported"), "true")?;
    }
    Ok(info)
}

pub fn abi_set_fortran_info(info: Info) -> Result<()> {
    for (key, ours) in fortran_info()?.iter().filter(|(key, _)| key.ends_with("_size")) {
        if let Some(theirs) = info.get(key).filter(|theirs| theirs.trim() != ours) {
            return Err(error!(Abi, "{key} is {ours} in this library, and cannot become {theirs}"));
        }
    }
    CONFIRMED.store(true, Relaxed);
    Ok(())
}

/// The bytes of a logical of `size` bytes.
fn logical(value: bool, size: c_int) -> Result<Vec<u8>> {
    if ![1, 2, 4, 8, 16].contains(&size) {
        return Err(error!(Arg, "no logical has {size} bytes")).argument("logical_size");
    }
    let mut bytes = vec![0; size as usize];
    bytes[if cfg!(target_endian = "big") { size as usize - 1 } else { 0 }] = value.into();
    Ok(bytes)
}

pub unsafe fn abi_get_fortran_booleans(
    size: c_int,
    yes: *mut c_void,
    no: *mut c_void,
) -> Result<bool> {
    for (value, place, name) in [(true, yes, "logical_true"), (false, no, "logical_false")] {
        let bytes = logical(value, size)?;
        // SAFETY: the program passes logicals of that size.
        unsafe { edge::slice_mut(place.cast(), bytes.len()) }
            .argument(name)?
            .copy_from_slice(&bytes);
    }
    Ok(true)
}

pub unsafe fn abi_set_fortran_booleans(
    size: c_int,
    yes: *mut c_void,
    no: *mut c_void,
) -> Result<()> {
    for (value, place, name) in [(true, yes, "logical_true"), (false, no, "logical_false")] {
        let bytes = logical(value, size)?;
        // SAFETY: the program passes logicals of that size.
        if unsafe { edge::slice(place.cast::<u8>(), bytes.len()) }.argument(name)? != bytes {
            return Err(error!(Abi, "this library's logicals are 1 and 0")).argument(name);
        }
    }
    Ok(())
}
