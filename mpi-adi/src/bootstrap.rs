//! What a rank needs from whatever started it.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Barrier, Mutex};

use crate::{HostId, Result, Secret, error};

/// A job's shape and its key-value store.
pub trait Bootstrap: Send + Sync + 'static {
    /// This process's rank in the job.
    fn rank(&self) -> u32;

    /// How many ranks the job has.
    fn size(&self) -> u32;

    /// Tells the job from the others that it may meet. All its ranks have the same number.
    fn job(&self) -> u64;

    /// What a process proves to show that it belongs to the job. It needs no barrier.
    fn secret(&self) -> Result<Secret>;

    /// The host of each rank. Collective, and called once.
    fn hosts(&self) -> Result<Vec<HostId>>;

    /// Stores a value, which others can read after the next [`barrier`](Self::barrier).
    /// Keys are made of letters, digits and `-`, and are unique in the job.
    fn put(&self, key: &str, value: &[u8]) -> Result<()>;

    /// Waits for every rank of the job.
    fn barrier(&self) -> Result<()>;

    /// Reads what rank `owner` stored.
    fn get(&self, owner: u32, key: &str) -> Result<Vec<u8>>;

    /// The process that all of the job's ranks on this host descend from, if it is known.
    fn launcher_pid(&self) -> Option<u32> {
        None
    }

    /// Ends the whole job with this exit status, after showing `message` to the user.
    fn abort(&self, status: i32, message: &str) -> !;
}

/// Bootstraps ranks that are threads of one process.
pub struct ThreadBootstrap {
    rank: u32,
    job: Arc<ThreadJob>,
}

struct ThreadJob {
    number: u64,
    secret: Secret,
    hosts: Vec<HostId>,
    store: Mutex<HashMap<String, Vec<u8>>>,
    barrier: Barrier,
}

impl ThreadBootstrap {
    /// One bootstrap for each entry of `hosts`, which says where that rank pretends to be.
    pub fn job(hosts: Vec<HostId>) -> Vec<Self> {
        let size = hosts.len();
        let number = RandomState::new().hash_one(size);
        let secret = Secret::generate().expect("the kernel has random numbers");
        let job = Arc::new(ThreadJob {
            number,
            secret,
            hosts,
            store: Mutex::default(),
            barrier: Barrier::new(size),
        });
        (0..size as u32).map(|rank| Self { rank, job: job.clone() }).collect()
    }
}

impl Bootstrap for ThreadBootstrap {
    fn rank(&self) -> u32 {
        self.rank
    }

    fn size(&self) -> u32 {
        self.job.hosts.len() as u32
    }

    fn job(&self) -> u64 {
        self.job.number
    }

    fn secret(&self) -> Result<Secret> {
        Ok(self.job.secret)
    }

    fn hosts(&self) -> Result<Vec<HostId>> {
        Ok(self.job.hosts.clone())
    }

    fn put(&self, key: &str, value: &[u8]) -> Result<()> {
        self.job.store.lock().expect("no holder panics").insert(key.into(), value.into());
        Ok(())
    }

    fn barrier(&self) -> Result<()> {
        self.job.barrier.wait();
        Ok(())
    }

    fn get(&self, owner: u32, key: &str) -> Result<Vec<u8>> {
        let value = self.job.store.lock().expect("no holder panics").get(key).cloned();
        value.ok_or_else(|| error!(Other, "rank {owner} has not stored {key}"))
    }

    fn abort(&self, status: i32, message: &str) -> ! {
        eprintln!("{message}");
        std::process::exit(status)
    }
}
