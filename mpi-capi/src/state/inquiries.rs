//! The thread that answers `mpiexec --status`, whatever the program is doing.

use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use mpi_adi::{Result, Setting, Settings, without_signals};
use mpi_handles::locked;
use mpi_pmi::{Inquiries, View};

use super::{Device, pmi, view};

pub(super) const STATUS: Setting<bool> = Setting::new(
    "FERRY_STATUS",
    "on",
    "Whether each rank keeps a sleeping thread that answers mpiexec --status and its time limit.",
);

static LISTENER: Mutex<Option<Listener>> = Mutex::new(None);

struct Listener {
    inquiries: Arc<Inquiries>,
    thread: JoinHandle<()>,
    /// A child that the program forks has no such thread.
    process: u32,
}

/// A rank that cannot listen is shown as one that does not answer, and works as well as any.
pub(super) fn listen(device: &Arc<Device>, settings: &Settings) -> Result<()> {
    if STATUS.get(settings)? && pmi()?.started_by_ferry() {
        *locked(&LISTENER) = start(device.clone());
    }
    Ok(())
}

fn start(device: Arc<Device>) -> Option<Listener> {
    let bell = std::env::var(Inquiries::VARIABLE).ok()?.parse().ok()?;
    let inquiries = Arc::new(Inquiries::open(bell).ok()?);
    let heard = inquiries.clone();
    let serve = move || {
        while heard.wait() {
            answer(&device);
        }
    };
    let thread =
        without_signals(|| thread::Builder::new().name("ferry-status".into()).spawn(serve));
    Some(Listener { inquiries, thread: thread.ok()?, process: std::process::id() })
}

fn answer(device: &Device) {
    fn send(view: &View) {
        // A launcher that has gone ends the job in its own way.
        _ = pmi().map(|launcher| launcher.report_status(view));
    }
    // Only the thread that waits can unwind its stack, and so name its call.
    if !device.ask_a_waiter(|device| send(&view::of_waiter(device, view::awaited_by_collective())))
    {
        device.take_in();
        send(&view::of_queues(device));
    }
}

pub(super) fn stop() {
    let listener = locked(&LISTENER).take();
    if let Some(Listener { inquiries, thread, process }) = listener
        && process == std::process::id()
        && inquiries.stop().is_ok()
    {
        // A panic there has been reported already.
        _ = thread.join();
    }
}
