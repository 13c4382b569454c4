//! Reduction operations.

use core::ffi::c_void;

use mpi_adi::{ErrorClass, Result, error};
use mpi_op::Op;

use crate::abi;
use crate::edge::{self, Argument, Operation};
use crate::state::{OPS, UserCallback, UserOp};

pub fn op_create(function: UserCallback, commutes: bool) -> Result<UserOp> {
    Ok(UserOp { function, commutes })
}

pub fn op_free(handle: &mut abi::Op) -> Result<()> {
    if let Operation::Predefined(op) = edge::op(*handle)? {
        return Err(error!(Op, "{} is predefined and cannot be freed", op.name()));
    }
    edge::remove(&OPS, handle, ErrorClass::Op).map(drop)
}

pub fn op_commutative(op: Operation) -> Result<bool> {
    Ok(match op {
        Operation::Predefined(op) => !matches!(op, Op::Replace | Op::NoOp),
        Operation::User(op) => op.commutes,
    })
}

pub fn reduce_local(
    input: *const c_void,
    in_out: *mut c_void,
    count: usize,
    handle: abi::Datatype,
    op: abi::Op,
) -> Result<()> {
    let datatype = edge::committed(handle).argument("datatype")?;
    let operator = edge::operator(op, &datatype, handle)?;
    let left = edge::buffer(input, count, datatype).argument("inbuf")?;
    let right = edge::buffer(in_out, count, datatype).argument("inoutbuf")?;
    if input == in_out && !left.is_empty() {
        return Err(error!(Buffer, "inbuf and inoutbuf are the same buffer"));
    }
    // SAFETY: the program promises two buffers of this datatype.
    unsafe { operator.accumulate(left, right) };
    Ok(())
}
