//! Tests of files, with ranks as threads.

mod job;
mod model;
mod pointers;
mod runs;
mod views;
