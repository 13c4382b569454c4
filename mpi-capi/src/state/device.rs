//! Picks the device.

use std::sync::Arc;

use mpi_adi::{Bootstrap, Result, Settings};
use mpi_core::ThreadLevel;

pub type Chosen = mpi_device_ch3::Ch3;

pub fn open(
    bootstrap: Arc<dyn Bootstrap>,
    settings: &Settings,
    level: ThreadLevel,
) -> Result<Arc<Chosen>> {
    Chosen::open(bootstrap, settings, level == ThreadLevel::Multiple)
}
