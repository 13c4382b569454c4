//! The protocol on a simulated fabric. `tests/mpi/ib` runs it on a real device.

mod formats;
mod protocol;
mod simulation;
