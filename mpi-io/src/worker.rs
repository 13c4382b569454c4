//! A thread that does nonblocking operations in the order in which they were started.

use std::sync::Mutex;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};

use mpi_adi::without_signals;
use mpi_handles::locked;

type Job = Box<dyn FnOnce() + Send>;

/// Has no thread until its first job.
#[derive(Default)]
pub(crate) struct Worker(Mutex<Option<(Sender<Job>, JoinHandle<()>)>>);

impl Worker {
    /// Queues a job, or does it now if the system has no thread to spare.
    pub fn submit(&self, job: impl FnOnce() + Send + 'static) {
        let mut running = locked(&self.0);
        if running.is_none() {
            let (queue, jobs) = mpsc::channel::<Job>();
            let builder = thread::Builder::new().name("ferry-io".into());
            let work = move || jobs.into_iter().for_each(|job| job());
            let started = without_signals(|| builder.spawn(work));
            *running = started.ok().map(|thread| (queue, thread));
        }
        match &*running {
            // If a job has panicked this one is dropped, which fails its request.
            Some((queue, _)) => _ = queue.send(Box::new(job)),
            None => job(),
        }
    }

    /// Waits for the jobs so far, and ends the thread.
    pub fn finish(&self) {
        if let Some((queue, thread)) = locked(&self.0).take() {
            drop(queue);
            _ = thread.join();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_thread_takes_none_of_the_programs_signals() {
        let (worker, (sender, blocked)) = (Worker::default(), mpsc::channel());
        worker.submit(move || {
            // SAFETY: the set is plain C data, which the first call fills in.
            let is_blocked = unsafe {
                let mut mask = std::mem::zeroed();
                libc::pthread_sigmask(libc::SIG_BLOCK, std::ptr::null(), &mut mask);
                libc::sigismember(&mask, libc::SIGALRM)
            };
            sender.send(is_blocked).unwrap();
        });
        assert_eq!(blocked.recv(), Ok(1));
    }
}
