#![doc = include_str!("../README.md")]
// Chapters that only the MPICH ABI has leave some shared code unused in the other.
#![cfg_attr(feature = "standard-abi", allow(dead_code, unused_imports))]

/// Defines `MPI_Name` as a weak second name of `PMPI_Name`, which a profiling tool can replace.
macro_rules! weak_alias {
    ($name:ident) => {
        core::arch::global_asm!(concat!(
            ".weak ",
            stringify!($name),
            "\n.set ",
            stringify!($name),
            ", P",
            stringify!($name),
        ));
    };
}

mod abi;
mod calls;
mod debugger;
mod edge;
#[rustfmt::skip]
mod entries;
mod layers;
mod state;
