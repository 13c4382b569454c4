//! The MPI tests on InfiniBand, which run in an emulated guest with Soft-RoCE.

use std::process::Command;

use super::can_make_cluster;
use super::case::Case;
use crate::infiniband;
use crate::shell::{root, target};

/// Emulation is slow, so only these chapters run there.
const CHAPTERS: [&str; 6] = ["coll/", "datatypes/", "dynamic/spawn", "ib/", "p2p/", "rma/"];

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

/// The command that runs another in the guest, which can write only the target directory.
pub fn enclosure() -> Command {
    let mut command = Command::new(root().join("tests/tools/with-soft-roce"));
    command.current_dir(target());
    command
}

/// Keeps the tests that run in the guest, and gives those that take several sizes 2 and 4 ranks.
pub fn select(cases: &mut Vec<Case>) {
    cases.retain(|case| !case.heavy && CHAPTERS.iter().any(|name| case.name.starts_with(name)));
    for case in cases.iter_mut().filter(|case| case.ranks.len() > 1) {
        let least = case.ranks[0];
        case.ranks = [2, 4].into_iter().filter(|&ranks| ranks >= least).collect();
    }
}

/// How many packets the guest's device has sent.
pub fn packets() -> Option<u64> {
    let counter = "/sys/class/infiniband/rxe0/ports/1/hw_counters/sent_pkts";
    std::fs::read_to_string(counter).ok()?.trim().parse().ok()
}
