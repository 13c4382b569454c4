//! Converts the handles of windows.

use mpi_adi::{ErrorClass, Result};

use super::lookup;
use crate::abi;
use crate::state::{WINDOWS, WinObject};

#[inline(always)]
pub fn win(handle: abi::Win) -> Result<&'static WinObject> {
    lookup(&WINDOWS, handle, ErrorClass::Win)
}
