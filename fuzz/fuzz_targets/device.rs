//! Holds two-way traffic between two devices to a list of what was sent.
#![no_main]

#[path = "../../mpi-device-ch3/tests/device/traffic.rs"]
mod traffic;

libfuzzer_sys::fuzz_target!(|script: &[u8]| traffic::check(script));
