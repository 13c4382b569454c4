//! The protocol step by step, and whole netmods over the loopback interface.

mod job;
mod loopback;
mod model;
mod protocol;
mod strangers;
