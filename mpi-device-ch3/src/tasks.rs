//! The progress hook: tasks that get a turn whenever any thread makes progress.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, TryLockError};

use mpi_adi::{Step, Task};
use mpi_handles::BiasedLock;

use crate::Ch3;

#[derive(Default)]
pub struct Tasks {
    count: AtomicUsize,
    /// Apart from `running`, so that a task can add another.
    added: BiasedLock<Vec<Task<Ch3>>>,
    running: Mutex<Vec<Task<Ch3>>>,
}

impl Tasks {
    #[inline(always)]
    pub fn any(&self) -> bool {
        self.count.load(Relaxed) > 0
    }

    pub fn add(&self, task: Task<Ch3>) {
        self.count.fetch_add(1, Relaxed);
        self.added.lock().push(task);
    }

    /// Gives each task a turn, oldest first, and says whether any advanced.
    /// `None` if another thread is doing so.
    #[inline(never)]
    pub fn run(&self, device: &Ch3) -> Option<bool> {
        let mut running = match self.running.try_lock() {
            Ok(running) => running,
            Err(TryLockError::Poisoned(running)) => running.into_inner(),
            Err(TryLockError::WouldBlock) => return None,
        };
        if running.len() != self.count.load(Relaxed) {
            running.append(&mut self.added.lock());
        }
        let (before, mut advanced) = (running.len(), false);
        running.retain_mut(|task| {
            let step = task(device);
            advanced |= step != Step::Idle;
            step != Step::Done
        });
        if running.len() < before {
            self.count.fetch_sub(before - running.len(), Relaxed);
        }
        Some(advanced)
    }

    pub fn clear(&self) {
        let mut all = std::mem::take(&mut *self.added.lock());
        all.append(&mut self.running.lock().unwrap_or_else(|poisoned| poisoned.into_inner()));
        self.count.fetch_sub(all.len(), Relaxed);
    }
}
