//! The hand-written half of every MPI function, a module for each chapter of the table.

// The standard decides how many parameters a function has.
#![allow(clippy::too_many_arguments)]

pub mod abi;
pub mod attributes;
pub mod collective;
pub mod comms;
pub mod datatypes;
pub mod dynamic;
pub mod environment;
pub mod errors;
pub mod files;
pub mod groups;
pub mod handles;
pub mod info;
pub mod memory;
pub mod op;
pub mod p2p;
pub mod requests;
pub mod rma;
pub mod sessions;
pub mod shortcuts;
pub mod statuses;
pub mod streams;
pub mod threadcomms;
pub mod tool;
pub mod topologies;
