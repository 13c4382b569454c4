//! Sessions.

use core::ffi::{c_char, c_int};

use mpi_adi::{ErrorClass, Result, error};
use mpi_core::Info;
use mpi_handles::Ref;

use super::errors::session_handler;
use super::info::store_sized;
use crate::state::{
    self, COMMS, GroupObject, Handler, HandlerSlot, SESSIONS, Session, SessionObject,
};
use crate::{abi, edge};

pub fn session_init(info: Info, errhandler: Handler) -> Result<abi::Session> {
    let errhandler = HandlerSlot::new(session_handler(errhandler)?);
    let session = Session::new(state::open_session()?, &info);
    let handle =
        session.and_then(|session| edge::insert(&SESSIONS, SessionObject { session, errhandler }));
    handle.inspect_err(|_| state::close_session())
}

/// Also ends the handles of the session's communicators, so that any later use of one is an error.
pub fn session_finalize(handle: &mut abi::Session) -> Result<()> {
    let session: &Session = edge::session(*handle)?;
    session.send_buffer().close(session.device());
    for comm in COMMS.iter().filter(|comm| comm.session() == Some(session)) {
        comm.close()?;
        drop(COMMS.remove(Ref::handle(&comm)));
    }
    edge::remove(&SESSIONS, handle, ErrorClass::Session)?;
    state::close_session();
    Ok(())
}

pub fn session_get_info(session: &SessionObject) -> Result<Info> {
    Ok(session.hints())
}

pub fn session_get_num_psets(session: &SessionObject, _info: Info) -> Result<usize> {
    Ok(session.process_sets().len())
}

pub fn session_get_nth_pset(
    session: &SessionObject,
    _info: Info,
    n: usize,
    pset_len: &mut c_int,
    pset_name: *mut c_char,
) -> Result<()> {
    let names = session.process_sets();
    let name = names
        .get(n)
        .ok_or_else(|| error!(Arg, "there is no process set {n} among {}", names.len()))?;
    store_sized(name, pset_len, pset_name)
}

pub fn session_get_pset_info(session: &SessionObject, pset_name: &str) -> Result<Info> {
    session.describe(pset_name)
}

pub fn group_from_session_pset(session: &SessionObject, pset_name: &str) -> Result<GroupObject> {
    Ok(GroupObject { group: session.group(pset_name)?, session: Some(session.session.clone()) })
}
