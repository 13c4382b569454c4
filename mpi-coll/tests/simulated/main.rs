//! The real algorithms on the simulated device.

mod check;
mod cost;
mod job;
mod measure;
mod mismatch;
mod oracle;
mod results;
