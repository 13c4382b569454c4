//! Holds the crate to a naive interpreter of type maps and to the standard's examples.

mod examples;
mod limits;
mod model;
mod properties;
