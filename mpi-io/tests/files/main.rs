//! Tests of files, with ranks as threads.

mod job;
mod model;
mod pointers;
mod refusals;
mod runs;
mod views;
