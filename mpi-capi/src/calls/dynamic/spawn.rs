//! Starting new jobs.

use core::ffi::{c_char, c_int};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use mpi_adi::{ErrorClass, Rank, Result, error};
use mpi_pmi::Program;

use super::{hand_out, refused};
use crate::abi;
use crate::edge::{self, Argument, Slot};
use crate::state::{self, CommObject};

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
