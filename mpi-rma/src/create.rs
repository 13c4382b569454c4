//! Makes windows.

use std::ptr;
use std::sync::Arc;

use mpi_adi::{Device, Result, Segment, error};
use mpi_coll::Team;
use mpi_core::{Comm, Info};
use mpi_handles::BiasedLock;

use crate::{Flavor, Part, Window, Windows, host};

/// These calls are collective. `unit` is the bytes that a displacement of one stands for.
impl Windows {
    /// A window on memory that the program has. If that lies in the segment `home`, the ranks of this
    /// host reach it by loads and stores.
    ///
    /// # Safety
    /// The memory must stay valid, and be used only as MPI's epochs allow, until the window is closed.
    pub unsafe fn create<D: Device>(
        &self,
        comm: &Comm<D>,
        part: Part,
        home: Option<&Segment>,
        info: &Info,
    ) -> Result<Window<D>> {
        let holds = |home: &&Segment| {
            let offset = part.base.addr().wrapping_sub(home.as_ptr().addr());
            offset < home.size() && part.size <= home.size() - offset
        };
        self.open(comm, Flavor::Create, part, home.filter(holds), info)
    }

    /// A window on `size` new bytes of zeros.
    pub fn allocate<D: Device>(
        &self,
        comm: &Comm<D>,
        size: usize,
        unit: usize,
        info: &Info,
    ) -> Result<Window<D>> {
        self.open(comm, Flavor::Allocate, Part { base: ptr::null_mut(), size, unit }, None, info)
    }

    /// As [`allocate`](Self::allocate) for ranks on one host, with each part right after the last
    /// unless the hint `alloc_shared_noncontig` is given.
    pub fn allocate_shared<D: Device>(
        &self,
        comm: &Comm<D>,
        size: usize,
        unit: usize,
        info: &Info,
    ) -> Result<Window<D>> {
        self.open(comm, Flavor::Shared, Part { base: ptr::null_mut(), size, unit }, None, info)
    }

    /// A window without memory, to which each rank can [`attach`](Window::attach) some.
    pub fn dynamic<D: Device>(&self, comm: &Comm<D>, info: &Info) -> Result<Window<D>> {
        self.open(
            comm,
            Flavor::Dynamic,
            Part { base: ptr::null_mut(), size: 0, unit: 1 },
            None,
            info,
        )
    }

    fn open<D: Device>(
        &self,
        comm: &Comm<D>,
        flavor: Flavor,
        part: Part,
        home: Option<&Segment>,
        info: &Info,
    ) -> Result<Window<D>> {
        comm.require_intra()?;
        if comm.is_threaded() {
            return Err(error!(Comm, "a thread communicator cannot have windows"));
        } else if part.unit == 0 || part.unit > isize::MAX as usize {
            return Err(error!(Disp, "the displacement unit {} is out of range", part.unit));
        }
        let comm = comm.dup()?;
        let state = Arc::new(host::connect(&comm, flavor, part, home, info)?);
        self.0.lock().insert(state.context, state.clone());
        let window = Window {
            state,
            general_permit: Default::default(),
            messaged: false.into(),
            polls: 0.into(),
            flavor,
            epochs: Default::default(),
            hints: BiasedLock::new(Info::new()),
            comm,
            registry: self.clone(),
        };
        window.set_hints(info)?;
        // No message may arrive before its window is listed.
        window.comm.barrier().map(|()| window)
    }
}
