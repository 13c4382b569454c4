//! One rank, from its start to its end.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::thread::{self, Thread};

use mpi_adi::{Bootstrap, Device, Rank, Result, Settings};
use mpi_coll::Team;

use crate::comm::Shape;
use crate::context::Lease;
use crate::hints::{MEMORY_KINDS, memory_kinds};
use crate::{Comm, Group};

/// How freely threads may call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ThreadLevel {
    /// The process has one thread.
    Single,
    /// Only the main thread calls.
    Funneled,
    /// One thread calls at a time.
    Serialized,
    /// Any thread calls at any time.
    Multiple,
}

/// What a rank is started with, besides its device.
pub struct Startup {
    /// Its link to whatever started it.
    pub bootstrap: Arc<dyn Bootstrap>,
    /// Its settings.
    pub settings: Settings,
    /// The thread level that the program was promised.
    pub thread_level: ThreadLevel,
}

/// What all communicators of a rank share.
pub(crate) struct Runtime<D> {
    pub device: Arc<D>,
    pub bootstrap: Arc<dyn Bootstrap>,
    pub settings: Settings,
    /// Tells its job from the others that it may meet.
    pub job: u64,
    pub ledger: Arc<mpi_coll::Ledger>,
    pub send_buffer: crate::p2p::SendBuffer,
    /// How many partitioned sends it has made.
    pub partitioned_sends: AtomicU32,
    /// Counts the blocks of contexts that this rank has issued.
    pub issued: AtomicU64,
    pub memory_kinds: String,
    pub dynamic: crate::dynamic::Dynamic,
}

/// One rank: a device with the two predefined communicators.
pub struct Process<D: Device> {
    world: Comm<D>,
    self_: Comm<D>,
    thread_level: ThreadLevel,
    /// Not just its id: Valgrind takes a handle that only the thread holds for a leak.
    main_thread: Thread,
}

impl<D: Device> Process<D> {
    /// Starts a rank on an open device, without communication. The caller is its main thread.
    pub fn new(device: Arc<D>, startup: Startup) -> Result<Self> {
        let Startup { bootstrap, settings, thread_level } = startup;
        let (me, size) = (device.endpoint(), device.job_size());
        let job = device.other_jobs().map_or(bootstrap.job(), |jobs| jobs.name(me).job);
        let ledger = mpi_coll::Ledger::new(&*device, &settings)?;
        let memory_kinds = memory_kinds(settings.text(&MEMORY_KINDS.declaration));
        let runtime = Arc::new(Runtime {
            ledger,
            device,
            bootstrap,
            settings,
            job,
            send_buffer: Default::default(),
            partitioned_sends: Default::default(),
            issued: AtomicU64::new(0),
            memory_kinds,
            dynamic: Default::default(),
        });
        if crate::request::ASYNC_PROGRESS.get(&runtime.settings)? {
            runtime.device.need_helper()?;
        }
        let predefined = |name, lease, group, rank| {
            let comm = Comm::assemble(&runtime, None, lease, Shape::intra(group, rank));
            comm.set_name(name);
            comm
        };
        let everyone = Group::consecutive(Default::default(), size);
        Ok(Self {
            world: predefined("MPI_COMM_WORLD", Lease::WORLD, everyone, Rank(me.0)),
            self_: predefined("MPI_COMM_SELF", Lease::SELF, Group::consecutive(me, 1), Rank(0)),
            thread_level,
            main_thread: thread::current(),
        })
    }

    /// `MPI_COMM_WORLD`.
    #[inline(always)]
    pub fn world(&self) -> &Comm<D> {
        &self.world
    }

    /// `MPI_COMM_SELF`.
    #[inline(always)]
    pub fn self_(&self) -> &Comm<D> {
        &self.self_
    }

    /// Its device.
    #[inline(always)]
    pub fn device(&self) -> &D {
        self.world.device()
    }

    /// Its link to whatever started it.
    pub fn bootstrap(&self) -> &Arc<dyn Bootstrap> {
        &self.world.0.runtime.bootstrap
    }

    /// Its settings.
    pub fn settings(&self) -> &Settings {
        self.world.settings()
    }

    /// The thread level that it was started with.
    pub fn thread_level(&self) -> ThreadLevel {
        self.thread_level
    }

    /// Whether the caller is the thread that started it.
    pub fn is_main_thread(&self) -> bool {
        thread::current().id() == self.main_thread.id()
    }

    /// Ends the whole job with this exit status, after showing `message` to the user.
    pub fn abort(&self, status: i32, message: &str) -> ! {
        self.bootstrap().abort(status, message)
    }

    /// Waits for every rank of the job to get here, and closes the device.
    /// No communicator of this rank may be used afterwards.
    pub fn finalize(&self) -> Result<()> {
        let (world, device) = (&self.world, self.device());
        world.setup().barrier(world.group(), world.rank());
        let audit = world.audit().and_then(|()| world.ledger().audit(device));
        device.close();
        audit
    }
}
