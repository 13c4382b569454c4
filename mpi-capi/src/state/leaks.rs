//! Lists the handles that a program has not freed by the time its rank leaves.

use std::fmt::Write;

use mpi_adi::{Result, Setting};
use mpi_handles::{Pool, Ref, Storage};

use super::{COMMS, DATATYPES, ERRHANDLERS, GROUPS, INFOS, Process, SESSIONS, launcher};

pub const REPORT_LEAKS: Setting<bool> = Setting::new(
    "FERRY_REPORT_LEAKS",
    "0",
    "Lists the handles that the program has not freed when MPI ends.",
);

/// How many handles of one type are listed.
const LISTED: usize = 20;

pub fn report(process: &Process) -> Result<()> {
    if !REPORT_LEAKS.get(process.settings())? {
        return Ok(());
    }
    let leaks = [
        list(&COMMS, |comm| format!(" {:?} of size {}", comm.name(), comm.size())),
        list(&GROUPS, |group| format!(" of size {}", group.size())),
        list(&DATATYPES, |_| String::new()),
        list(&INFOS, |_| String::new()),
        list(&ERRHANDLERS, |_| String::new()),
        list(&SESSIONS, |_| String::new()),
    ];
    for line in leaks.iter().flatten() {
        launcher::last_words(&format!("rank {}: {line}", process.world().rank()));
    }
    Ok(())
}

fn list<T>(pool: &Pool<T>, describe: impl Fn(&T) -> String) -> Option<String> {
    let made = |object: &Ref<'_, T>| Ref::handle(object).storage() != Storage::Builtin;
    let leaked: Vec<_> = pool.iter().filter(made).collect();
    let mut line = format!("{} {} handle(s) not freed", leaked.len(), pool.kind());
    for (index, object) in leaked.iter().take(LISTED).enumerate() {
        let separator = if index == 0 { ':' } else { ',' };
        write!(line, "{separator} {}{}", Ref::handle(object), describe(object)).ok()?;
    }
    (!leaked.is_empty()).then_some(line)
}
