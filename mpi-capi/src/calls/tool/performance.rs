//! Performance variables, and the sessions in which tools watch them.

use core::ffi::{c_int, c_void};
use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};

use mpi_adi::Result;
use mpi_handles::locked;

use super::{Optional, Text, named, nth, refusal};
use crate::abi::{self, Opaque, TPvarHandle, TPvarSession};
use crate::edge;
use crate::state::counters::{self, Counter};

static SESSIONS: Mutex<Sessions> =
    Mutex::new(Sessions { last_handle: 1 << 12, open: BTreeMap::new() });

struct Sessions {
    /// Handles start above the predefined ones and are never used again.
    last_handle: usize,
    open: BTreeMap<usize, BTreeMap<usize, Watch>>,
}

/// One tool's view of a variable. A level always runs; a total counts only while it is started.
struct Watch {
    counter: Counter,
    counted: u64,
    started_at: Option<u64>,
}

impl Watch {
    fn read(&self) -> u64 {
        let since = self.started_at.map_or(0, |start| self.counter.read().wrapping_sub(start));
        self.counted.wrapping_add(since)
    }

    fn write(&mut self, value: u64) {
        self.counted = value;
        self.started_at = self.started_at.map(|_| self.counter.read());
    }
}

impl Sessions {
    fn lock() -> MutexGuard<'static, Self> {
        locked(&SESSIONS)
    }

    fn new_handle(&mut self) -> usize {
        self.last_handle += 1;
        self.last_handle
    }

    fn watches(&mut self, session: TPvarSession) -> Result<&mut BTreeMap<usize, Watch>> {
        self.open.get_mut(&session.value()).ok_or_else(|| refusal(abi::MPI_T_ERR_INVALID_SESSION))
    }

    fn watch(&mut self, session: TPvarSession, handle: TPvarHandle) -> Result<&mut Watch> {
        let watch = self.watches(session)?.get_mut(&handle.value());
        watch.ok_or_else(|| refusal(abi::MPI_T_ERR_INVALID_HANDLE))
    }

    /// The watch of a total. A level cannot be changed, and gets the error `code`.
    fn total(
        &mut self,
        session: TPvarSession,
        handle: TPvarHandle,
        code: c_int,
    ) -> Result<&mut Watch> {
        let watch = self.watch(session, handle)?;
        if watch.counter.is_level { Err(refusal(code)) } else { Ok(watch) }
    }
}

/// Changes one total, or all those of a session.
fn change(
    session: TPvarSession,
    handle: TPvarHandle,
    code: c_int,
    action: fn(&mut Watch),
) -> Result<()> {
    let mut sessions = Sessions::lock();
    if handle != abi::MPI_T_PVAR_ALL_HANDLES {
        return sessions.total(session, handle, code).map(action);
    }
    sessions
        .watches(session)?
        .values_mut()
        .filter(|watch| !watch.counter.is_level)
        .for_each(action);
    Ok(())
}

pub(super) fn close_sessions() {
    Sessions::lock().open.clear();
}

fn class(counter: &Counter) -> c_int {
    if counter.is_level { abi::MPI_T_PVAR_CLASS_LEVEL } else { abi::MPI_T_PVAR_CLASS_COUNTER }
}

pub fn pvar(index: c_int) -> Result<Counter> {
    nth(counters::all(), index)
}

pub fn t_pvar_get_num() -> Result<usize> {
    Ok(counters::all().count())
}

pub fn t_pvar_get_index(name: &str, var_class: c_int) -> Result<usize> {
    named(counters::all().position(|counter| counter.name == name && class(&counter) == var_class))
}

pub fn t_pvar_get_info(
    counter: Counter,
    name: Text,
    verbosity: Optional<c_int>,
    var_class: Optional<c_int>,
    datatype: Optional<abi::Datatype>,
    enumtype: Optional<abi::TEnum>,
    description: Text,
    bind: Optional<c_int>,
    readonly: Optional<c_int>,
    continuous: Optional<c_int>,
    atomic: Optional<c_int>,
) -> Result<()> {
    name.store(counter.name);
    verbosity.store(abi::MPI_T_VERBOSITY_USER_BASIC);
    var_class.store(class(&counter));
    datatype.store(abi::MPI_UNSIGNED_LONG_LONG);
    enumtype.store(abi::MPI_T_ENUM_NULL);
    description.store(counter.help);
    bind.store(abi::MPI_T_BIND_NO_OBJECT);
    readonly.store(counter.is_level.into());
    continuous.store(counter.is_level.into());
    atomic.store((!counter.is_level).into());
    Ok(())
}

pub fn t_pvar_session_create() -> Result<TPvarSession> {
    let mut sessions = Sessions::lock();
    let session = sessions.new_handle();
    sessions.open.insert(session, BTreeMap::new());
    Ok(TPvarSession::from_value(session))
}

pub fn t_pvar_session_free(session: &mut TPvarSession) -> Result<()> {
    let mut sessions = Sessions::lock();
    sessions.watches(*session)?;
    sessions.open.remove(&session.value());
    *session = abi::MPI_T_PVAR_SESSION_NULL;
    Ok(())
}

pub fn t_pvar_handle_alloc(
    session: TPvarSession,
    counter: Counter,
    _object: *mut c_void,
) -> Result<(TPvarHandle, usize)> {
    let mut sessions = Sessions::lock();
    let handle = sessions.new_handle();
    let watch = Watch { counter, counted: 0, started_at: counter.is_level.then_some(0) };
    sessions.watches(session)?.insert(handle, watch);
    Ok((TPvarHandle::from_value(handle), 1))
}

pub fn t_pvar_handle_free(session: TPvarSession, handle: &mut TPvarHandle) -> Result<()> {
    let mut sessions = Sessions::lock();
    sessions.watch(session, *handle)?;
    sessions.watches(session)?.remove(&handle.value());
    *handle = abi::MPI_T_PVAR_HANDLE_NULL;
    Ok(())
}

pub fn t_pvar_start(session: TPvarSession, handle: TPvarHandle) -> Result<()> {
    change(session, handle, abi::MPI_T_ERR_PVAR_NO_STARTSTOP, |watch| {
        watch.started_at.get_or_insert_with(|| watch.counter.read());
    })
}

pub fn t_pvar_stop(session: TPvarSession, handle: TPvarHandle) -> Result<()> {
    change(session, handle, abi::MPI_T_ERR_PVAR_NO_STARTSTOP, |watch| {
        (watch.counted, watch.started_at) = (watch.read(), None);
    })
}

pub fn t_pvar_reset(session: TPvarSession, handle: TPvarHandle) -> Result<()> {
    change(session, handle, abi::MPI_T_ERR_PVAR_NO_WRITE, |watch| watch.write(0))
}

pub unsafe fn t_pvar_read(
    session: TPvarSession,
    handle: TPvarHandle,
    buffer: *mut c_void,
) -> Result<()> {
    // SAFETY: the tool passes one item of the variable's datatype.
    let result = unsafe { edge::result(buffer.cast()) }?;
    Sessions::lock().watch(session, handle).map(|watch| result.store(watch.read()))
}

pub unsafe fn t_pvar_readreset(
    session: TPvarSession,
    handle: TPvarHandle,
    buffer: *mut c_void,
) -> Result<()> {
    // SAFETY: the tool passes one item of the variable's datatype.
    let result = unsafe { edge::result(buffer.cast()) }?;
    Sessions::lock().total(session, handle, abi::MPI_T_ERR_PVAR_NO_WRITE).map(|watch| {
        // Taking away what was read loses nothing that is counted meanwhile.
        let value = watch.read();
        watch.counted = watch.counted.wrapping_sub(value);
        result.store(value);
    })
}

pub unsafe fn t_pvar_write(
    session: TPvarSession,
    handle: TPvarHandle,
    buffer: *const c_void,
) -> Result<()> {
    // SAFETY: the tool passes one item of the variable's datatype.
    let value = *unsafe { edge::by_reference(buffer.cast()) }?;
    Sessions::lock()
        .total(session, handle, abi::MPI_T_ERR_PVAR_NO_WRITE)
        .map(|watch| watch.write(value))
}
