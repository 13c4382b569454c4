//! The reduction operations that a program has made.

use mpi_handles::{Kind, Pool};

use crate::abi;

/// A reduction function, with the type of count that it takes.
#[derive(Clone, Copy)]
pub enum UserCallback {
    Small(abi::UserFunction),
    Large(abi::UserFunctionC),
}

impl From<abi::UserFunction> for UserCallback {
    fn from(function: abi::UserFunction) -> Self {
        Self::Small(function)
    }
}

impl From<abi::UserFunctionC> for UserCallback {
    fn from(function: abi::UserFunctionC) -> Self {
        Self::Large(function)
    }
}

#[derive(Clone, Copy)]
pub struct UserOp {
    pub function: UserCallback,
    /// Only reported back: reductions keep the order of the ranks either way.
    pub commutes: bool,
}

pub static OPS: Pool<UserOp> = Pool::new(Kind::Op);
