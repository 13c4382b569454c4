//! Packs into the program's own buffers, natively or in `external32`.

use core::ffi::{c_char, c_void};
use std::slice;

use mpi_adi::{Buffer, ErrorClass, Result, error};
use mpi_dataloop::Datatype;

use super::Number;
use crate::edge::{self, Argument, Committed};
use crate::state::CommObject;

/// Proof that the program asked for the one portable representation.
pub struct External32;

/// # Safety
/// As for [`edge::c_string`].
pub unsafe fn external32(datarep: *const c_char) -> Result<External32> {
    // SAFETY: the caller's promise.
    match unsafe { edge::c_string(datarep) }? {
        name if name == c"external32" => Ok(External32),
        name => Err(error!(UnsupportedDatarep, "{name:?} is not \"external32\"")),
    }
}

/// Finds `len` bytes at `position` in a buffer of packed data, and moves the position past them.
/// `names` are those of the buffer and of its size.
fn advance<N: Number>(
    (buffer, size): (*const c_void, impl Number),
    names: [&'static str; 2],
    position: &mut N,
    len: usize,
) -> Result<*mut u8> {
    let size = size.natural(ErrorClass::Count, names[1])?;
    let start = position.natural(ErrorClass::Arg, "position")?;
    if len == 0 {
        return Ok(std::ptr::dangling_mut());
    } else if buffer.is_null() {
        return Err(error!(Arg, "the buffer is null")).argument(names[0]);
    }
    let end = start.checked_add(len).filter(|&end| end <= size).and_then(|end| end.try_into().ok());
    let size_name = names[1];
    *position = end.ok_or_else(|| {
        error!(
            Truncate,
            "the data takes {len} bytes from position {start} but {size_name} is {size}"
        )
    })?;
    Ok(buffer.cast_mut().wrapping_byte_add(start).cast())
}

const INPUT: [&str; 2] = ["inbuf", "insize"];
const OUTPUT: [&str; 2] = ["outbuf", "outsize"];

pub fn pack<N: Number>(
    data: Buffer<'_>,
    outbuf: *mut c_void,
    outsize: N,
    position: &mut N,
    _: &CommObject,
) -> Result<()> {
    let packed = advance((outbuf, outsize), OUTPUT, position, data.len())?;
    // SAFETY: the program vouches for both buffers, and the bytes lie within `outsize`.
    unsafe { data.copy_to(Buffer::bytes(packed, data.len())) };
    Ok(())
}

pub fn unpack<N: Number>(
    inbuf: *const c_void,
    insize: N,
    position: &mut N,
    data: Buffer<'_>,
    _: &CommObject,
) -> Result<()> {
    let packed = advance((inbuf, insize), INPUT, position, data.len())?;
    // SAFETY: the program vouches for both buffers, and the bytes lie within `insize`.
    unsafe { Buffer::bytes(packed, data.len()).copy_to(data) };
    Ok(())
}

pub fn pack_size(count: usize, datatype: &Datatype, _: &CommObject) -> Result<Option<usize>> {
    Ok(datatype.packed_size(count).ok())
}

pub fn pack_external(
    _: External32,
    inbuf: *const c_void,
    count: usize,
    datatype: Committed,
    outbuf: *mut c_void,
    outsize: impl Number,
    position: &mut impl Number,
) -> Result<()> {
    edge::buffer(inbuf, count, datatype).argument("inbuf")?;
    let len = pack_external_size(External32, count, &datatype)?;
    let packed = advance((outbuf, outsize), OUTPUT, position, len)?;
    // SAFETY: the program vouches for both buffers, and the bytes lie within `outsize`.
    unsafe {
        datatype.pack_external32_raw(inbuf.cast(), count, slice::from_raw_parts_mut(packed, len))
    }
    .map_err(edge::datatype_error)?;
    Ok(())
}

pub fn unpack_external(
    _: External32,
    inbuf: *const c_void,
    insize: impl Number,
    position: &mut impl Number,
    outbuf: *mut c_void,
    count: usize,
    datatype: Committed,
) -> Result<()> {
    edge::buffer(outbuf, count, datatype).argument("outbuf")?;
    let len = pack_external_size(External32, count, &datatype)?;
    let packed = advance((inbuf, insize), INPUT, position, len)?;
    // SAFETY: the program vouches for both buffers, and the bytes lie within `insize`.
    unsafe {
        datatype.unpack_external32_raw(outbuf.cast(), count, slice::from_raw_parts(packed, len))
    }
    .map_err(edge::datatype_error)?;
    Ok(())
}

pub fn pack_external_size(_: External32, count: usize, datatype: &Datatype) -> Result<usize> {
    datatype.external32_size(count).map_err(edge::datatype_error)
}
