//! Completing one request, wherever it is kept.

use mpi_adi::{Device, Result};

use super::{Ended, View};

/// A place that holds a request: a [`Request`](super::Request), or a binding's handle.
pub trait Slot<D: Device> {
    /// The request, or why this holds none.
    fn view(&self) -> Result<View<'_, D>>;

    /// Lets go of the request and becomes null.
    fn clear(&mut self);

    /// Like [`view`](Self::view), but it may decline a request that takes work to find or to clear.
    #[inline(always)]
    fn view_plain(&self) -> Option<View<'_, D>> {
        self.view().ok()
    }

    /// Like [`clear`](Self::clear), for a request that [`view_plain`](Self::view_plain) gives.
    #[inline(always)]
    fn clear_plain(&mut self) {
        self.clear();
    }

    /// `MPI_Wait`.
    #[inline(always)]
    fn wait(&mut self, device: &D) -> Ended {
        let view = self.view()?;
        let (ended, stays) = (view.wait(device), view.is_persistent());
        if !stays {
            self.clear();
        }
        ended
    }

    /// Completes the request if it is not pending, without making progress.
    #[inline(always)]
    fn poll(&mut self, device: &D) -> Option<Ended> {
        let view = match self.view() {
            Ok(view) => view,
            Err(error) => return Some(Err(error.into())),
        };
        let ended = view.poll(device)?;
        if !view.is_persistent() {
            self.clear();
        }
        Some(ended)
    }

    /// `MPI_Test`.
    #[inline(always)]
    fn test(&mut self, device: &D) -> Option<Ended> {
        if let Some(ended) = self.poll(device) {
            return Some(ended);
        }
        device.progress(self.view().ok()?.lane(device));
        self.poll(device)
    }

    /// `MPI_Request_free`.
    fn free(&mut self, device: &D) -> Result<()> {
        let freed = self.view()?.free(device);
        self.clear();
        freed
    }
}
