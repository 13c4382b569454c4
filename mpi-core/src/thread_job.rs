//! A job whose ranks are threads of this process.

use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;

use mpi_adi::{Bootstrap, Device, Result, Settings, ThreadBootstrap};

use crate::{Process, Startup, ThreadLevel};

/// Runs ranks as threads, with no launcher. Each has a device and a [`Process`] of its own.
#[derive(Clone, Debug)]
pub struct ThreadJob {
    /// How many ranks it has.
    pub ranks: usize,
    /// The settings of every rank.
    pub settings: Settings,
}

impl ThreadJob {
    /// So many ranks, with the settings of the environment.
    pub fn new(ranks: usize) -> Self {
        Self { ranks, settings: Settings::from_env() }
    }

    /// Runs `body` on every rank, on the devices that `open` makes, and returns the results in
    /// rank order.
    ///
    /// A rank that fails or panics ends the whole process with a message, as it would end a job
    /// of processes: the others could wait for it for ever.
    pub fn run<D: Device, T: Send>(
        &self,
        open: impl FnOnce(usize, &Settings) -> Result<Vec<Arc<D>>>,
        body: impl Fn(&Process<D>) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let devices = open(self.ranks, &self.settings)?;
        let bootstraps = ThreadBootstrap::job(
            devices.iter().map(|device| device.host(device.endpoint())).collect(),
        );
        let life = |device, bootstrap: Arc<dyn Bootstrap>| {
            let (settings, thread_level) = (self.settings.clone(), ThreadLevel::Multiple);
            let process = Process::new(device, Startup { bootstrap, settings, thread_level })?;
            let result = body(&process)?;
            process.finalize().map(|()| result)
        };
        thread::scope(|scope| {
            let start = |(rank, (device, bootstrap)): (usize, (_, ThreadBootstrap))| {
                let guarded = move || match catch_unwind(AssertUnwindSafe(|| {
                    life(device, Arc::new(bootstrap))
                })) {
                    Ok(result) => result.unwrap_or_else(|error| fail(rank, &error.to_string())),
                    Err(panic) => {
                        let text = panic.downcast_ref::<String>().map(String::as_str);
                        fail(
                            rank,
                            text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("panicked"),
                        )
                    }
                };
                let started = thread::Builder::new()
                    .name(format!("rank {rank}"))
                    .spawn_scoped(scope, guarded);
                started
                    .unwrap_or_else(|error| fail(rank, &format!("cannot start a thread: {error}")))
            };
            let ranks: Vec<_> =
                devices.into_iter().zip(bootstraps).enumerate().map(start).collect();
            Ok(ranks
                .into_iter()
                .map(|rank| rank.join().expect("a panic ends the process"))
                .collect())
        })
    }
}

fn fail(rank: usize, cause: &str) -> ! {
    // If this fails there is nowhere left to say so.
    let _ = io::stderr().write_all(format!("rank {rank}: {cause}\n").as_bytes());
    std::process::exit(1)
}
