//! The table that libmpi finds in the shared library.

use std::sync::Arc;

use mpi_adi::plugin::{Fill, Plugin, Table};
use mpi_adi::{Directory, Endpoint, Error, Header, ProcessName, Result, Secret, Settings};

use super::Verbs;
use super::objects::lockable;
use super::ports::Wishes;
use crate::Ib;

#[unsafe(no_mangle)]
static FERRY_NETMOD: Table = Table::of::<Ib>();

impl Plugin for Ib {
    fn open(
        me: ProcessName,
        secret: Secret,
        directory: Arc<dyn Directory>,
        settings: &Settings,
    ) -> Result<Self> {
        // SAFETY: neither takes arguments. A recent kernel's `fork` copies pinned pages by itself.
        // On others they must be kept from the child, and only an earlier registration by the
        // program makes it too late to ask for that.
        unsafe {
            if ibverbs_sys::ibv_is_fork_initialized() == ibverbs_sys::IBV_FORK_DISABLED {
                ibverbs_sys::ibv_fork_init();
            }
        }
        let wishes = Wishes::new(settings)?;
        Self::new((me, secret), directory, (settings, lockable()), move |needs| {
            let choice = wishes.choose()?;
            let attempt = format!("cannot use {} port {}", choice.name, choice.number);
            Ok(Box::new(Verbs::open(choice, needs).map_err(|error| Error::os(attempt, error))?))
        })
    }

    fn try_fill(&self, to: Endpoint, header: Header, len: usize, fill: Fill<'_>) -> bool {
        self.try_send_with(to, header, len, fill)
    }
}
