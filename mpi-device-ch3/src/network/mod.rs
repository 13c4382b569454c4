//! A rank's network, which is opened only if some peer needs it.

mod address;
mod book;
mod either;
mod frames;
mod hold;
mod infiniband;
mod other_jobs;
mod transports;
mod watcher;

use std::io::Write;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{Arc, Mutex, OnceLock};

use mpi_adi::{Bootstrap, Card, Lease, Netmod, Rdma, Reach, Result, Secret, Settings, Span, error};
use mpi_handles::locked;
use mpi_netmod_tcp::Tcp;

use self::book::Book;
use self::either::Either;
pub use self::hold::Hold;
pub use self::transports::{TRANSPORTS, Transports};
use self::watcher::Watcher;
use crate::peers::Peers;

/// One less than the number of turns after which a thread looks beyond its lane, which is also when
/// it polls the network. Where there is shared memory too, most turns make no system call.
const PACE_WITHOUT: u32 = 63;
const PACE_MIXED: u32 = 15;
const PACE_ALONE: u32 = 0;

pub struct Network {
    pace: AtomicU32,
    /// Whether this rank has ever offered itself to another job, or learnt of one.
    sociable: AtomicBool,
    /// How many leases there have been.
    leases: AtomicU64,
    open: OnceLock<Open>,
    /// Held while it is opened.
    settings: Mutex<Settings>,
    /// The reach of the address that the job knows.
    published: OnceLock<Reach>,
    /// Locked by a [`Hold`].
    closed: Mutex<bool>,
    pub book: Arc<Book>,
}

struct Open {
    netmod: Arc<dyn Netmod>,
    watcher: Watcher,
}

impl Network {
    pub fn new(bootstrap: &Arc<dyn Bootstrap>, settings: &Settings) -> Self {
        Self {
            pace: PACE_WITHOUT.into(),
            sociable: false.into(),
            leases: 0.into(),
            open: OnceLock::new(),
            settings: settings.clone().into(),
            published: OnceLock::new(),
            closed: false.into(),
            book: Arc::new(Book::new(bootstrap.clone())),
        }
    }

    /// Whether a thread should look beyond its lane on this turn.
    #[inline(always)]
    pub fn is_due(&self, turns: u32) -> bool {
        turns & self.pace.load(Relaxed) == 0
    }

    #[inline(always)]
    pub fn netmod(&self) -> Option<&Arc<dyn Netmod>> {
        self.open.get().map(|open| &open.netmod)
    }

    pub fn rdma(&self) -> Option<&dyn Rdma> {
        self.netmod()?.rdma()
    }

    pub fn lease(&self, memory: Span) -> Option<Lease> {
        let netmod = self.netmod().filter(|netmod| netmod.rdma().is_some() && memory.len > 0)?;
        Some(Lease::new(netmod.clone(), self.leases.fetch_add(1, Relaxed) + 1, memory))
    }

    pub fn knows_other_jobs(&self) -> bool {
        self.sociable.load(Relaxed)
    }

    /// Makes the next arrival ring the bell. Call it before each nap.
    #[inline]
    pub fn arm(&self) {
        if let Some(netmod) = self.netmod() {
            netmod.arm();
        }
    }

    pub fn close(&self) {
        *locked(&self.closed) = true;
        if let Some(Open { netmod, watcher }) = self.open.get() {
            watcher.stop();
            netmod.close();
        }
    }
}

impl Peers {
    /// Tells the job how to reach this rank. Collective over the job.
    pub fn publish(self: &Arc<Self>, reach: Reach) -> Result<()> {
        self.network.published.get_or_init(|| reach);
        self.network.book.publish(&self.listen(reach)?)
    }

    /// Opens the network if need be, and returns this rank's card.
    fn listen(self: &Arc<Self>, reach: Reach) -> Result<Card> {
        let Network { pace, open, settings, book, .. } = &self.network;
        let settings = locked(settings);
        let secret = self.bootstrap.secret()?;
        let Open { netmod, .. } = match open.get() {
            Some(open) => open,
            None => {
                let netmod = self.choose_netmod(secret, &settings)?;
                let watcher = Watcher::start(self, netmod.clone())?;
                pace.store(
                    if self.neighbours.len() > 1 { PACE_MIXED } else { PACE_ALONE },
                    Relaxed,
                );
                open.get_or_init(|| Open { netmod, watcher })
            }
        };
        Ok(book.own_card(secret, netmod.listen(reach)?, self.hosts[self.me.index()]))
    }

    fn choose_netmod(&self, secret: Secret, settings: &Settings) -> Result<Arc<dyn Netmod>> {
        let (book, allowed) = (&self.network.book, TRANSPORTS.get(settings)?);
        let me = book.name(self.me);
        let tcp = allowed.tcp.then(|| Tcp::new(me, secret, book.clone(), settings)).transpose()?;
        let open_ib = || {
            let ib = infiniband::open((me, secret), book, settings)?;
            ib.listen(Reach::Network).map(|address| (ib, address))
        };
        let either = |ib, tcp| -> Result<Arc<dyn Netmod>> {
            Ok(Arc::new(Either::new(ib, tcp, book.clone(), self.hosts.len())?))
        };
        let Some(tcp) = tcp else {
            return match allowed.ib {
                true => either(open_ib()?, None),
                false => Err(error!(
                    Other,
                    "other hosts and jobs are reached by tcp or ib, which FERRY_TRANSPORTS leaves out"
                )),
            };
        };
        if allowed.ib && self.neighbours.len() < self.hosts.len() && infiniband::has_device() {
            match open_ib() {
                Ok(ib) => return either(ib, Some(tcp)),
                Err(error) if self.neighbours[0] == self.me => {
                    let (rank, cause) = (self.me, error.cause());
                    let warning =
                        format!("rank {rank}: warning: using TCP, not InfiniBand: {cause}\n");
                    _ = std::io::stderr().write_all(warning.as_bytes());
                }
                Err(_) => {}
            }
        }
        Ok(Arc::new(tcp))
    }
}
