//! The windows that a program holds handles to.

use std::ops::Deref;
use std::sync::OnceLock;

use mpi_handles::{Kind, Pool};
use mpi_rma::Windows;

use super::{Attributes, Comm, Device, HandlerSlot};

pub type Window = mpi_rma::Window<Device>;

/// A window with what the bindings keep beside it.
pub struct WinObject {
    pub window: Window,
    pub errhandler: HandlerSlot,
    pub attributes: Attributes,
}

impl Deref for WinObject {
    type Target = Window;

    #[inline(always)]
    fn deref(&self) -> &Window {
        &self.window
    }
}

pub static WINDOWS: Pool<WinObject> = Pool::new(Kind::Win);

/// The maker of windows, which starts with the first.
pub fn window_maker(comm: &Comm) -> &'static Windows {
    static MAKER: OnceLock<Windows> = OnceLock::new();
    MAKER.get_or_init(|| Windows::new(comm.device()))
}
