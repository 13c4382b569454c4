//! The thread that makes progress while the program does not.
//!
//! While the program polls, the helper only looks at a flag now and then, so that it takes no lock
//! and no sender has to wake it. Once the program stops, it waits for frames like any sleeper.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex, Weak};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use mpi_adi::{Error, Result, without_signals};
use mpi_handles::locked;
use mpi_shm::{Look, Patience, Temper};

use crate::Ch3;

/// How long the program must have made no progress before the helper takes over.
const TICK: Duration = Duration::from_millis(1);

#[derive(Default)]
pub struct Helper {
    /// Set by the helper, and cleared by any other thread that makes progress.
    unattended: AtomicBool,
    stopping: AtomicBool,
    thread: Mutex<Option<JoinHandle<()>>>,
}

impl Helper {
    /// Tells the helper that the program is making progress itself.
    #[inline(always)]
    pub fn stand_down(&self) {
        if self.unattended.load(Relaxed) {
            self.unattended.store(false, Relaxed);
        }
    }

    pub fn start(&self, device: &Weak<Ch3>) -> Result<()> {
        let mut running = locked(&self.thread);
        if running.is_none() {
            let device = device.clone();
            let builder = thread::Builder::new().name("ferry-progress".into());
            let spawned = without_signals(|| builder.spawn(move || help(&device)));
            *running = Some(
                spawned.map_err(|error| Error::os("cannot start the progress thread", error))?,
            );
        }
        Ok(())
    }

    pub fn stop(&self, device: &Ch3) {
        if let Some(running) = locked(&self.thread).take() {
            self.stopping.store(true, Release);
            running.thread().unpark();
            device.peers.bell().ring();
            // A panic there has been reported already.
            _ = running.join();
        }
    }
}

fn help(device: &Weak<Ch3>) {
    let alive = || device.upgrade().filter(|device| !device.helper.stopping.load(Acquire));
    let mut patience = Patience::new(Temper::Background);
    while let Some(device) = alive() {
        if !device.helper.unattended.load(Relaxed) {
            device.helper.unattended.store(true, Relaxed);
            drop::<Arc<Ch3>>(device);
            thread::park_timeout(TICK);
            patience = Patience::new(Temper::Background);
        } else if device.turn(0, Look::Everywhere).0 {
            patience = Patience::new(Temper::Background);
        } else {
            if patience.is_sleepy() {
                device.peers.network.arm();
            }
            patience.rest(device.peers.bell(), &device.peers.yields);
        }
    }
}
