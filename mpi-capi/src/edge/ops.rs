//! Converts the handles of reduction operations.

use core::ffi::{c_int, c_void};
use std::sync::Arc;

use mpi_adi::{ErrorClass, Result, error};
use mpi_coll::Operator;
use mpi_dataloop::Datatype;
use mpi_op::Op;

use super::{Argument, insert, lookup};
use crate::abi;
use crate::state::{OPS, UserCallback, UserOp};

/// What an `MPI_Op` names.
#[derive(Clone, Copy)]
pub enum Operation {
    Predefined(Op),
    User(UserOp),
}

#[inline(always)]
pub fn op(handle: abi::Op) -> Result<Operation> {
    match predefined_op(handle) {
        Some(op) => Ok(Operation::Predefined(op)),
        None => lookup(&OPS, handle, ErrorClass::Op).copied().map(Operation::User),
    }
}

#[inline(always)]
pub fn predefined_op(handle: abi::Op) -> Option<Op> {
    Some(match handle {
        abi::MPI_SUM => Op::Sum,
        abi::MPI_MIN => Op::Min,
        abi::MPI_MAX => Op::Max,
        abi::MPI_PROD => Op::Prod,
        abi::MPI_BAND => Op::BitAnd,
        abi::MPI_BOR => Op::BitOr,
        abi::MPI_BXOR => Op::BitXor,
        abi::MPI_LAND => Op::LogicalAnd,
        abi::MPI_LOR => Op::LogicalOr,
        abi::MPI_LXOR => Op::LogicalXor,
        abi::MPI_MINLOC => Op::MinLoc,
        abi::MPI_MAXLOC => Op::MaxLoc,
        abi::MPI_REPLACE => Op::Replace,
        abi::MPI_NO_OP => Op::NoOp,
        _ => return None,
    })
}

pub fn new_op(op: UserOp) -> Result<abi::Op> {
    insert(&OPS, op)
}

pub fn user_function(function: Option<impl Into<UserCallback>>) -> Result<UserCallback> {
    function.map(Into::into).ok_or_else(|| error!(Arg, "the function is null"))
}

/// Binds an operation to `datatype`, whose handle a program's own function will be given.
#[inline(always)]
pub fn operator(op: abi::Op, datatype: &Datatype, handle: abi::Datatype) -> Result<Operator> {
    match self::op(op).argument("op")? {
        Operation::Predefined(op) => Operator::predefined(op, datatype).argument("op"),
        Operation::User(op) => Ok(user_operator(op.function, datatype, handle)),
    }
}

fn user_operator(function: UserCallback, datatype: &Datatype, handle: abi::Datatype) -> Operator {
    let extent = datatype.extent();
    let apply = move |first: *const u8, second: *mut u8, count: usize| {
        // The count of a function that is not a `_c` one is an `int`.
        for done in (0..count).step_by(c_int::MAX as usize) {
            let at = |base: *mut u8| base.wrapping_offset(done as isize * extent).cast::<c_void>();
            let (first, second) = (at(first.cast_mut()), at(second));
            let (mut len, mut handle) = ((count - done).min(c_int::MAX as usize) as c_int, handle);
            // SAFETY: the program gave the function for arrays of this datatype, and these have `len`.
            unsafe {
                match function {
                    UserCallback::Small(call) => call(first, second, &mut len, &mut handle),
                    UserCallback::Large(call) => call(first, second, &mut len.into(), &mut handle),
                }
            }
        }
    };
    Operator::user(Arc::new(apply), datatype.clone())
}
