//! Learning the facts from a launcher that does not announce them.

use super::connection::Connection;
use super::pmix::Pmix;
use super::{Client, Launcher};
use crate::{Error, Facts, Mapping, Result, Secret};

/// Joins through any PMI-1.1 server.
pub(super) fn by_pmi(
    mut connection: Connection,
    rank: u32,
    size: u32,
    spawned: bool,
) -> Result<Client> {
    connection.greet()?;
    let appnum = connection.ask("cmd=get_appnum\n", "appnum")?.number("appnum").ok();
    let universe = connection.ask("cmd=get_universe_size\n", "universe_size")?;
    let given = connection.get_word("PMI_process_mapping")?;
    let given = given.and_then(|text| Mapping::parse(&text, size).ok());
    let (job, launcher) = (connection.job(), Launcher::Pmi(connection));
    let mapping = agree(&launcher, rank, size, given)?;
    let universe_size = universe.number("size").ok().filter(|&universe| universe >= size);
    Ok(Client::new(Facts { job, rank, appnum, universe_size, spawned, mapping }, launcher))
}

pub(super) fn by_pmix() -> Result<Client> {
    let pmix = Pmix::join()?;
    let (job, rank, size, appnum) = (pmix.job(), pmix.rank(), pmix.size()?, pmix.appnum());
    let universe_size = pmix.universe_size().filter(|&universe| universe >= size);
    let given = pmix.mapping(size);
    let launcher = Launcher::Pmix(pmix.into());
    let mapping = agree(&launcher, rank, size, given)?;
    Ok(Client::new(Facts { job, rank, appnum, universe_size, spawned: false, mapping }, launcher))
}

/// Gives the job a secret, and a mapping if the launcher has none. Rank 0 works that out for all,
/// so that no work is done per pair of ranks.
fn agree(launcher: &Launcher, rank: u32, size: u32, given: Option<Mapping>) -> Result<Mapping> {
    const KEY: &str = "ferry-mapping";
    if rank >= size {
        return Err(Error::CannotJoin(format!("the launcher says this is rank {rank} of {size}")));
    }
    if rank == 0 {
        launcher.put(Secret::KEY, &Secret::generate()?.0)?;
    }
    if let Some(mapping) = given {
        return launcher.barrier().map(|()| mapping);
    }
    let host_key = |rank| format!("ferry-host-{rank}");
    let get = |owner, key: &str| {
        launcher.get(owner, key)?.ok_or_else(|| Error::Protocol(format!("the launcher lost {key}")))
    };
    // Containers on one kernel differ in their names, and cloned hosts in their boot ids.
    let identity = ["hostname", "random/boot_id"]
        .map(|name| std::fs::read(format!("/proc/sys/kernel/{name}")).unwrap_or_default());
    launcher.put(&host_key(rank), &identity.concat())?;
    launcher.barrier()?;
    if rank == 0 {
        let hosts = (0..size).map(|rank| get(rank, &host_key(rank))).collect::<Result<Vec<_>>>()?;
        launcher.put(KEY, Mapping::new(hosts).to_string().as_bytes())?;
    }
    launcher.barrier()?;
    Mapping::parse(&String::from_utf8_lossy(&get(0, KEY)?), size)
}
