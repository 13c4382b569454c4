//! Thread communicators: one handle, behind which each thread finds a communicator of its own.

use std::cell::RefCell;
use std::sync::{Mutex, MutexGuard};

use mpi_handles::{Kind, Pool, locked};

use crate::abi;

/// A process's ranks of a thread communicator.
pub struct ThreadComm {
    pub ranks: Vec<abi::Comm>,
    /// The ranks that no thread has now, the lowest last.
    vacant: Mutex<Vec<abi::Comm>>,
}

impl ThreadComm {
    pub fn new(ranks: Vec<abi::Comm>) -> Self {
        Self { vacant: Mutex::new(ranks.iter().rev().copied().collect()), ranks }
    }

    pub fn vacant(&self) -> MutexGuard<'_, Vec<abi::Comm>> {
        locked(&self.vacant)
    }
}

/// Its handles are of another kind than a communicator's, so only a look-up that has failed asks here.
pub static THREADCOMMS: Pool<ThreadComm> = Pool::new(Kind::Other);

thread_local! {
    /// The thread communicators that this thread has started, each with its rank's handle.
    pub static STARTED: RefCell<Vec<(abi::Comm, abi::Comm)>> = const { RefCell::new(Vec::new()) };
}

/// The handle of this thread's rank in a thread communicator.
pub fn own_rank(threadcomm: abi::Comm) -> Option<abi::Comm> {
    let find = |started: &RefCell<Vec<_>>| {
        started.borrow().iter().find(|pair: &&(_, _)| pair.0 == threadcomm).map(|pair| pair.1)
    };
    STARTED.try_with(find).ok().flatten()
}
