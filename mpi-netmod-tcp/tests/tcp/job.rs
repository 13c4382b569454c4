//! Netmods in one process, each with a thread that tends it.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use mpi_adi::{Contact, Directory, Endpoint, Netmod, ProcessName, Reach, Result, Secret, Settings};
use mpi_netmod_tcp::Tcp;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

pub const SECRET: Secret = Secret([42; 32]);

#[derive(Default)]
pub struct Book {
    pub contacts: Mutex<Vec<Contact>>,
    pub losses: Mutex<Vec<(Endpoint, String)>>,
}

impl Directory for Book {
    fn contact(&self, peer: Endpoint) -> Result<Contact> {
        Ok(self.contacts.lock().unwrap()[peer.index()].clone())
    }

    fn endpoint(&self, name: ProcessName) -> Option<Endpoint> {
        Some(Endpoint(name.rank))
    }

    fn lost(&self, peer: Endpoint, cause: &str) {
        self.losses.lock().unwrap().push((peer, cause.into()));
    }
}

pub struct Member {
    pub tcp: Arc<Tcp>,
    /// How often a sleeper would have been woken.
    pub wakes: Arc<AtomicUsize>,
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Member {
    /// Adds itself to the book, where its rank must be the next.
    pub fn join(book: &Arc<Book>, name: ProcessName, settings: &Settings) -> Self {
        let tcp = Arc::new(Tcp::new(name, SECRET, book.clone(), settings).unwrap());
        let address = tcp.listen(Reach::Host).unwrap();
        book.contacts.lock().unwrap().push(Contact { name, secret: SECRET, address });
        let mut member = Self { tcp, wakes: Arc::default(), stop: Arc::default(), thread: None };
        let (tcp, wakes, stop) = (member.tcp.clone(), member.wakes.clone(), member.stop.clone());
        member.thread = Some(thread::spawn(move || {
            while !stop.load(SeqCst) {
                let mut fds = [PollFd::from_borrowed_fd(tcp.descriptor(), PollFlags::IN)];
                if poll(&mut fds, Some(&Timespec { tv_sec: 0, tv_nsec: 20_000_000 })) == Ok(1) {
                    wakes.fetch_add(tcp.tend().unwrap().into(), SeqCst);
                }
            }
        }));
        member
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.stop.store(true, SeqCst);
        self.thread.take().unwrap().join().unwrap();
    }
}

pub fn job<const N: usize>(settings: &Settings) -> (Arc<Book>, [Member; N]) {
    let book = Arc::default();
    let join = |rank| Member::join(&book, ProcessName { job: 1, rank: rank as u32 }, settings);
    let members = std::array::from_fn(join);
    (book, members)
}
