//! libmpifort: `mpif.h`, `use mpi` and `use mpi_f08` in gfortran's calling convention.
//!
//! `mpi_send_` calls `MPI_Send` and `pmpi_send_` calls `PMPI_Send`, so a profiling tool in either
//! language sees each call once. Handles, statuses and logicals look the same in both languages.
//!
//! Every `unsafe fn` here has one contract: its arguments are what a Fortran program passed for the
//! procedure being called.

// The generated modules declare C's functions without their types, and cast them.
#![allow(clashing_extern_declarations, clippy::missing_transmute_annotations)]

#[macro_use]
mod export;

mod arguments;
mod by_hand;
#[rustfmt::skip]
mod constants;
mod copies;
#[rustfmt::skip]
mod entries;
mod module_procedures;
mod sections;
mod sentinels;
mod strings;
