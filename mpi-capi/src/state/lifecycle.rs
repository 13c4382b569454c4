//! Starts the rank for its first user, and ends it after its last.

use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::thread::{self, ThreadId};

use mpi_adi::{Bootstrap, Error, Result, error};
use mpi_core::{Startup, ThreadLevel};
use mpi_handles::{Ref, locked};
use mpi_pmi::Client;

use super::console::{self, tell_user};
use super::{COMMS, Comm, CommObject, Handler, Process, device, settings};
use crate::abi::{self, Opaque};

static LAUNCHER: OnceLock<Arc<Client>> = OnceLock::new();
static RANK: OnceLock<Rank> = OnceLock::new();
static WORLD: OnceLock<World> = OnceLock::new();
static FINALIZED: AtomicBool = AtomicBool::new(false);
/// The open sessions, counting the World Model as one.
static USERS: AtomicUsize = AtomicUsize::new(0);
/// Held while the statics above change.
static ENDING: Mutex<Ending> = Mutex::new(Ending::WithWorld);

struct Rank {
    process: Process,
    /// The world and self, which keep their slots while their handles are not valid.
    predefined: [Ref<'static, CommObject>; 2],
}

/// What `MPI_Init` promised, and to whom.
pub struct World {
    pub thread_level: ThreadLevel,
    pub main_thread: ThreadId,
}

/// When the rank leaves its job, which it cannot join again.
#[derive(Clone, Copy, PartialEq)]
enum Ending {
    WithWorld,
    /// The process with this id uses sessions, and may open another at any time.
    AtExit(u32),
    Over,
}

fn ending() -> MutexGuard<'static, Ending> {
    locked(&ENDING)
}

#[inline(always)]
pub fn require_active() -> Result<()> {
    if USERS.load(Acquire) == 0 { Err(inactive()) } else { Ok(()) }
}

/// Why the World Model cannot be used now.
#[cold]
#[inline(never)]
pub fn inactive() -> Error {
    match is_finalized() {
        true => error!(Other, "called after MPI_Finalize"),
        false => error!(Other, "called before MPI_Init"),
    }
}

/// The rank, while the World Model or a session is open.
#[inline(always)]
pub fn process() -> Result<&'static Process> {
    active_process().ok_or_else(inactive)
}

#[inline(always)]
pub fn active_process() -> Option<&'static Process> {
    RANK.get().filter(|_| USERS.load(Acquire) > 0).map(|rank| &rank.process)
}

/// The launcher's client, once the rank has started.
pub fn pmi() -> Result<&'static Client> {
    LAUNCHER.get().map(|launcher| &**launcher).ok_or_else(inactive)
}

/// The World Model, from `MPI_Init` on.
pub fn world() -> Option<&'static World> {
    WORLD.get()
}

/// Whether anything but the World Model is open.
pub fn uses_sessions() -> bool {
    is_finalized() || USERS.load(Acquire) > usize::from(world().is_some())
}

pub fn is_finalized() -> bool {
    FINALIZED.load(Acquire)
}

/// Ends the whole job.
pub fn abort(status: i32, message: &str) -> ! {
    let Some(launcher) = LAUNCHER.get() else {
        tell_user(message);
        std::process::exit(Client::exit_status(status).into())
    };
    tell_user(&format!("rank {}: {message}", launcher.rank()));
    Client::abort(launcher, status)
}

/// Counts one more user. The caller holds `ENDING`.
fn join(thread_level: ThreadLevel) -> Result<&'static Rank> {
    let rank = match RANK.get() {
        Some(rank) => rank,
        None => {
            let process = start(thread_level)?;
            let world = reserve(abi::MPI_COMM_WORLD, process.world());
            let predefined = [world, reserve(abi::MPI_COMM_SELF, process.self_())];
            super::parent::meet(&process)?;
            RANK.get_or_init(|| Rank { process, predefined })
        }
    };
    USERS.fetch_add(1, Release);
    Ok(rank)
}

fn reserve(handle: abi::Comm, comm: &Comm) -> Ref<'static, CommObject> {
    comm.set_handle(handle.bits());
    let (slot, object) = (handle.pooled(), CommObject::new(comm.clone(), Handler::initial()));
    let held = COMMS.insert_as(slot, object).and_then(|()| COMMS.acquire(slot));
    COMMS.remove(slot).and(held).expect("the pool is empty before the rank starts")
}

fn start(thread_level: ThreadLevel) -> Result<Process> {
    if LAUNCHER.get().is_some() {
        return Err(error!(Other, "an earlier attempt to start MPI failed"));
    }
    super::twin::check()?;
    super::reserve::refill()?;
    let launcher = Arc::new(Client::from_env()?);
    let launcher = LAUNCHER.get_or_init(|| launcher);
    let settings = settings::fix();
    if launcher.started_by_ferry() || launcher.size() > 1 {
        console::write_whole_lines();
    }
    if launcher.rank() == 0 {
        settings::warnings(&settings).for_each(|warning| tell_user(&warning));
    }
    // Under another launcher this was inherited from an enclosing job, and describes that.
    let settings = match launcher.started_by_ferry() {
        true => settings,
        false => settings.with("FERRY_HOST_MEMORY_FD", "auto"),
    };
    let (cues, settings) = super::checkpoints::Line::adopt(launcher, settings)?;
    crate::debugger::wait_for_attach(launcher, &settings)?;
    let bootstrap: Arc<dyn Bootstrap> = launcher.clone();
    super::checks::decide(&settings)?;
    mpi_handles::prepare_locks();
    let device = device::open(bootstrap.clone(), &settings, thread_level)?;
    super::stalls::watch(&device, &settings)?;
    super::inquiries::listen(&device, &settings)?;
    cues.map(|cues| cues.serve(device.clone(), launcher)).transpose()?;
    Process::new(device, Startup { bootstrap, settings, thread_level })
}

fn leave(ending: &mut Ending) -> Result<()> {
    *ending = Ending::Over;
    let reported = RANK.get().map_or(Ok(()), |rank| super::leaks::report(&rank.process));
    let audited = RANK.get().map_or(Ok(()), |rank| rank.process.finalize());
    super::inquiries::stop();
    LAUNCHER.get().map_or(Ok(()), |launcher| Ok(launcher.finalize()?)).and(audited).and(reported)
}

pub fn open_world(thread_level: ThreadLevel) -> Result<()> {
    let _changing = ending();
    if is_finalized() {
        return Err(inactive());
    } else if world().is_some() {
        return Err(error!(Other, "MPI is already initialised"));
    }
    for comm in &join(thread_level)?.predefined {
        super::veil_if_checked(Ref::share(comm));
    }
    WORLD.get_or_init(|| World { thread_level, main_thread: thread::current().id() });
    Ok(())
}

/// Frees the World Model's communicators, so that any later use of one is an error.
/// `raise` gets an error in leaving the job first, while their handlers exist.
pub fn close_world<E>(raise: impl FnOnce(Error) -> E) -> Result<Result<(), E>> {
    let mut ending = ending();
    if world().is_none() || is_finalized() {
        return Err(inactive());
    }
    let left = if *ending == Ending::WithWorld {
        leave(&mut ending).map_err(raise)
    } else {
        detach_buffers(process()?);
        Ok(())
    };
    for object in COMMS.iter().filter(|object| object.session().is_none()) {
        drop(COMMS.remove(Ref::handle(&object)));
    }
    FINALIZED.store(true, Release);
    USERS.fetch_sub(1, Release);
    Ok(left)
}

/// The program may reuse these after `MPI_Finalize`. A rank that stays in its job passes no barrier
/// there, so it does not know yet that their messages have been received.
fn detach_buffers(process: &Process) {
    for comm in COMMS.iter().filter(|comm| comm.session().is_none()) {
        comm.send_buffer().close(process.device());
    }
    process.send_buffer().close(process.device());
}

/// Starts the rank if need be. Each success needs one [`close_session`].
pub fn open_session() -> Result<&'static Process> {
    let mut ending = ending();
    if *ending == Ending::Over {
        return Err(error!(Other, "the rank has left its job: open a session before MPI_Finalize"));
    }
    let process = &join(ThreadLevel::Multiple)?.process;
    if *ending == Ending::WithWorld {
        *ending = Ending::AtExit(std::process::id());
        // SAFETY: the library is never unloaded, so the function stays.
        unsafe { libc::atexit(leave_at_exit) };
    }
    Ok(process)
}

pub fn close_session() {
    USERS.fetch_sub(1, Release);
}

/// A rank that exits with something still open does not sign off, and so fails its job.
extern "C" fn leave_at_exit() {
    if USERS.load(Acquire) == 0
        && let Ok(mut ending) = ENDING.try_lock()
        && *ending == Ending::AtExit(std::process::id())
        && let Err(error) = leave(&mut ending)
    {
        tell_user(&error.to_string());
    }
}
