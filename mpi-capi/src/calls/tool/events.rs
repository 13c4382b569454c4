//! Enumerations, event types and event sources. There are none, so no index or handle is valid.

use mpi_adi::Result;

use super::{named, refusal};
use crate::abi;

pub fn none() -> Result<usize> {
    Ok(0)
}

pub fn t_event_get_index(_name: &str) -> Result<usize> {
    named(None)
}

/// Defines a function for each number of arguments.
macro_rules! refusals {
    ($($code:ident: $($name:ident($($argument:ident)*))*;)*) => {$($(
        pub fn $name<$($argument),*>($(_: $argument),*) -> Result<()> {
            Err(refusal(abi::$code))
        }
    )*)*};
}

refusals! {
    MPI_T_ERR_INVALID_HANDLE: bad_handle_2(A B) bad_handle_3(A B C) bad_handle_4(A B C D) bad_handle_5(A B C D E);
    MPI_T_ERR_INVALID_INDEX: bad_index_2(A B) bad_index_4(A B C D) bad_index_7(A B C D E F G)
        bad_index_10(A B C D E F G H I J);
}
