//! Dynamic processes and the name service.

use core::ffi::{CStr, c_char, c_int};
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;

use mpi_adi::{ContextId, Device, Error, ErrorClass, Rank, Result, error};
use mpi_core::Info;
use mpi_pmi::Program;

use crate::abi;
use crate::edge::{self, Argument, Slot, StringOut};
use crate::state::{self, Comm, CommObject};

/// What each side of `MPI_Comm_join` writes to the socket: a port name, padded with zeros.
const JOIN_BYTES: usize = 256;

/// Stores the handle of a new communicator, or the null handle if there is none.
fn hand_out(made: Result<Comm>, parent: &CommObject, slot: Slot<abi::Comm>) -> Result<()> {
    slot.store(abi::MPI_COMM_NULL);
    edge::new_comm(made?, parent).map(|handle| slot.store(handle))
}

/// Gives what the launcher refuses the class that the standard asks for.
fn refused(class: ErrorClass) -> impl Fn(mpi_pmi::Error) -> Error {
    move |cause| Error::new(class, cause)
}

/// # Safety
/// `command` is null or a string, and `argv` is null or strings that a null follows.
unsafe fn program(
    command: *const c_char,
    argv: *mut *mut c_char,
    maxprocs: c_int,
    info: abi::Info,
) -> Result<Program> {
    // SAFETY: the caller's promise.
    let word =
        |text| unsafe { edge::c_string(text) }.map(|text| OsStr::from_bytes(text.to_bytes()));
    // SAFETY: the caller's promise.
    let words = (0..).map_while(|index| (!argv.is_null()).then(|| unsafe { *argv.add(index) }));
    let arguments = words.map_while(|text| word(text).ok()).map(OsString::from).collect();
    let ranks = u32::try_from(maxprocs)
        .map_err(|_| error!(Arg, "{maxprocs} processes cannot be spawned"))
        .argument("maxprocs")?;
    let info = edge::info(info).argument("info")?;
    let info = info.iter().map(|(key, value)| (key.into(), value.into())).collect();
    Ok(Program { command: word(command).argument("command")?.into(), arguments, ranks, info })
}

fn spawn(
    programs: impl FnOnce() -> Result<Vec<Program>>,
    root: Rank,
    comm: &CommObject,
    intercomm: Slot<abi::Comm>,
    errcodes: *mut c_int,
) -> Result<()> {
    // Only the root knows this, until the processes have started.
    let mut asked = 0;
    let made = comm.spawn(root, |port| {
        let programs = programs()?;
        asked = programs.iter().map(|program| program.ranks as usize).sum();
        let preset = [(state::PARENT_PORT, port.as_bytes())];
        state::pmi()?.spawn(&programs, &preset).map_err(refused(ErrorClass::Spawn))
    });
    let (count, code) = match &made {
        Ok(made) => (made.peers().size() as usize, abi::MPI_SUCCESS),
        Err(_) => (asked, abi::MPI_ERR_SPAWN),
    };
    if errcodes != abi::MPI_ERRCODES_IGNORE {
        // SAFETY: the program has room for a code for each process that it asked for.
        unsafe { edge::slice_mut(errcodes, count) }?.fill(code);
    }
    hand_out(made, comm, intercomm)
}

pub fn comm_spawn(
    command: *const c_char,
    argv: *mut *mut c_char,
    maxprocs: c_int,
    info: abi::Info,
    root: Rank,
    comm: &CommObject,
    intercomm: Slot<abi::Comm>,
    errcodes: *mut c_int,
) -> Result<()> {
    // SAFETY: the standard's demands on the root's arguments.
    let programs = || Ok(vec![unsafe { program(command, argv, maxprocs, info) }?]);
    spawn(programs, root, comm, intercomm, errcodes)
}

pub fn comm_spawn_multiple(
    count: c_int,
    commands: *mut *mut c_char,
    argvs: *mut *mut *mut c_char,
    maxprocs: *const c_int,
    infos: *const abi::Info,
    root: Rank,
    comm: &CommObject,
    intercomm: Slot<abi::Comm>,
    errcodes: *mut c_int,
) -> Result<()> {
    // SAFETY: the standard's demands on the root's arguments.
    let programs = || unsafe {
        let count = edge::length(count).argument("count")?;
        let commands = edge::slice(commands, count).argument("array_of_commands")?;
        let maxprocs = edge::slice(maxprocs, count).argument("array_of_maxprocs")?;
        let infos = edge::slice(infos, count).argument("array_of_info")?;
        let argv = |index| if argvs.is_null() { abi::MPI_ARGV_NULL } else { *argvs.add(index) };
        (0..count).map(|n| program(commands[n], argv(n), maxprocs[n], infos[n])).collect()
    };
    spawn(programs, root, comm, intercomm, errcodes)
}

pub fn comm_get_parent() -> Result<abi::Comm> {
    Ok(state::parent())
}

pub fn open_port(_info: Info, port_name: StringOut) -> Result<()> {
    state::expect_strangers();
    port_name.store(state::process()?.open_port()?);
    Ok(())
}

pub fn close_port(port_name: &str) -> Result<()> {
    state::process()?.close_port(port_name)
}

/// # Safety
/// `name` is null or a string.
unsafe fn port_with_hints(name: *const c_char, info: abi::Info) -> Result<(String, Info)> {
    // SAFETY: the caller's promise.
    let name = unsafe { edge::c_string(name) }.argument("port_name")?;
    Ok((name.to_string_lossy().into(), edge::info(info).argument("info")?))
}

pub fn comm_accept(
    port_name: *const c_char,
    info: abi::Info,
    root: Rank,
    comm: &CommObject,
    newcomm: Slot<abi::Comm>,
) -> Result<()> {
    state::expect_strangers();
    // SAFETY: the standard's demand on the root's argument.
    let port = || Ok(unsafe { port_with_hints(port_name, info) }?.0);
    hand_out(comm.accept(root, port), comm, newcomm)
}

pub fn comm_connect(
    port_name: *const c_char,
    info: abi::Info,
    root: Rank,
    comm: &CommObject,
    newcomm: Slot<abi::Comm>,
) -> Result<()> {
    state::expect_strangers();
    // SAFETY: the standard's demand on the root's argument.
    let port = || unsafe { port_with_hints(port_name, info) };
    hand_out(comm.connect_to_port(root, port), comm, newcomm)
}

/// Moves all of `bytes` with a call that does not block, and makes progress meanwhile.
fn move_all(mut bytes: &mut [u8], step: impl Fn(&mut [u8]) -> isize) -> Result<()> {
    state::process()?.device().wait_until(ContextId::default(), || {
        match usize::try_from(step(bytes)).map_err(|_| io::Error::last_os_error()) {
            Ok(0) => return Some(Err(error!(Other, "the other side has closed the socket"))),
            Ok(len) => _ = bytes.split_off_mut(..len),
            Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => {}
            Err(cause) => return Some(Err(error!(Arg, "fd is no connected socket: {cause}"))),
        }
        bytes.is_empty().then_some(Ok(()))
    })
}

pub fn comm_join(fd: c_int) -> Result<abi::Comm> {
    const FLAGS: c_int = libc::MSG_DONTWAIT | libc::MSG_NOSIGNAL;
    let parent = edge::comm(abi::MPI_COMM_SELF)?;
    state::expect_strangers();
    let joined = parent.join_process(|port| {
        let mut text = [0; JOIN_BYTES];
        text[..port.len()].copy_from_slice(port.as_bytes());
        // SAFETY: the pointers and lengths describe slices.
        unsafe {
            move_all(&mut text, |rest| libc::send(fd, rest.as_ptr().cast(), rest.len(), FLAGS))?;
            move_all(&mut text, |rest| {
                libc::recv(fd, rest.as_mut_ptr().cast(), rest.len(), FLAGS)
            })?;
        }
        Ok(String::from_utf8_lossy(&text).trim_end_matches('\0').into())
    })?;
    edge::new_comm(joined, parent)
}

pub fn publish_name(service_name: &CStr, _info: Info, port_name: &CStr) -> Result<()> {
    let (port, limit) = (port_name.to_bytes(), abi::MPI_MAX_PORT_NAME as usize);
    if port.len() >= limit {
        return Err(error!(Port, "a port name has fewer than {limit} characters"));
    }
    state::pmi()?.publish(service_name.to_bytes(), port).map_err(refused(ErrorClass::Service))
}

pub fn unpublish_name(service_name: &CStr, _info: Info, _port_name: &CStr) -> Result<()> {
    state::pmi()?.unpublish(service_name.to_bytes()).map_err(refused(ErrorClass::Service))
}

pub fn lookup_name(service_name: &CStr, _info: Info, port_name: StringOut) -> Result<()> {
    let port = state::pmi()?.lookup(service_name.to_bytes()).map_err(refused(ErrorClass::Name))?;
    port_name.store(port);
    Ok(())
}

/// A root that is a rank of the local group.
pub fn own_root(root: c_int, comm: &CommObject) -> Result<Rank> {
    let size = comm.size();
    let rank = u32::try_from(root).ok().filter(|rank| *rank < size);
    rank.map(Rank).ok_or_else(|| error!(Root, "there is no rank {root} among {size}"))
}
