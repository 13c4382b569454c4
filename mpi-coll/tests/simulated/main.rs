//! The real algorithms on the simulated device.

mod cost;
mod job;
mod measure;
mod mismatch;
mod oracle;
mod results;
