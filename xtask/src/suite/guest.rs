//! The MPI tests on InfiniBand, which run in an emulated guest with Soft-RoCE.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use super::case::Case;
use super::network::can_make_cluster;
use crate::infiniband;
use crate::shell::{root, target};

/// Emulation is slow, so only these chapters run there.
const CHAPTERS: [&str; 6] = ["coll/", "datatypes/", "dynamic/spawn", "ib/", "p2p/", "rma/"];
const CLAIMS: &str = "claims";

/// Why there can be no guest here, if so.
pub fn obstacle() -> Option<&'static str> {
    if !can_make_cluster() || !cfg!(target_arch = "x86_64") {
        Some("the guest needs root on Debian for x86-64")
    } else if !infiniband::can_build() {
        Some("the netmod needs Debian's libibverbs-dev and libclang-dev")
    } else {
        None
    }
}

/// All that a guest can write. It caches only the other files.
fn folder() -> PathBuf {
    target().join("mpi-tests")
}

/// The command that runs another in a guest. With one CPU, no rank spins for one that is not running.
pub fn enclosure() -> Command {
    let mut command = Command::new(root().join("tests/tools/with-soft-roce"));
    command.current_dir(folder()).env("SOFT_ROCE_CPUS", "1").env("SOFT_ROCE_TIMEOUT", "900");
    command
}

/// Runs a command in several guests, which share the tests. Says whether all have succeeded.
pub fn run_side_by_side(command: &mut Command) -> Result<bool> {
    _ = fs::remove_dir_all(folder().join(CLAIMS));
    fs::create_dir_all(folder().join(CLAIMS))?;
    let count = std::thread::available_parallelism().map_or(1, |cpus| cpus.get().min(4));
    let guests = (0..count).map(|_| command.spawn()).collect::<Result<Vec<_>, _>>()?;
    guests.into_iter().try_fold(true, |all, mut guest| Ok(guest.wait()?.success() && all))
}

/// Takes a test for this guest, unless another has.
pub fn claim(case: &Case) -> bool {
    let claim = fs::create_dir(folder().join(CLAIMS).join(case.name.replace('/', "-")));
    !claim.is_err_and(|error| error.kind() == ErrorKind::AlreadyExists)
}

/// Keeps the tests that run in the guest, with more time, and gives those that take several sizes 2 and 4 ranks.
pub fn select(cases: &mut Vec<Case>) {
    cases.retain(|case| !case.heavy && CHAPTERS.iter().any(|name| case.name.starts_with(name)));
    for case in cases {
        case.seconds *= 4;
        if let [least, _, ..] = case.ranks[..] {
            case.ranks = if least > 2 { vec![least.max(4)] } else { vec![2, 4] };
        }
    }
}

/// How many packets the guest's device has sent.
pub fn packets() -> Option<u64> {
    let counter = "/sys/class/infiniband/rxe0/ports/1/hw_counters/sent_pkts";
    fs::read_to_string(counter).ok()?.trim().parse().ok()
}
