//! The networks that the MPI tests run on.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::guest;
use crate::shell::{self, root};

/// What carries the tests' messages.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Network {
    Shm,
    Tcp,
    /// Three hosts that are all this one.
    Hosts,
    /// Three hosts in namespaces, reached by ssh.
    Cluster,
    /// Soft-RoCE, in an emulated guest.
    Ib,
}

impl Network {
    const NAMES: [(Self, &str); 5] = [
        (Self::Shm, "shm"),
        (Self::Tcp, "tcp"),
        (Self::Hosts, "hosts"),
        (Self::Cluster, "cluster"),
        (Self::Ib, "ib"),
    ];

    pub fn parse(name: &str) -> Result<Self> {
        let found = Self::NAMES.iter().find(|entry| entry.1 == name);
        Ok(found.context("--on takes shm, tcp, hosts, cluster or ib")?.0)
    }

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].1
    }

    pub fn variables(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Tcp => &[("FERRY_TRANSPORTS", "tcp")],
            Self::Ib => &[("FERRY_TRANSPORTS", "ib")],
            _ => &[],
        }
    }

    /// Two ranks to a host, unless that would put all on one.
    pub fn launcher_flags(self, ranks: u32) -> Vec<&'static str> {
        let spread = ["-hosts", "node1,node2,node3", "-ppn", if ranks > 2 { "2" } else { "1" }];
        match self {
            Self::Shm | Self::Tcp | Self::Ib => Vec::new(),
            Self::Hosts => [&["-launcher", "fork"][..], &spread].concat(),
            Self::Cluster => spread.into(),
        }
    }

    /// The command that runs another where its traffic stays among the tests.
    pub fn enclosure(self) -> Option<Command> {
        if self == Self::Cluster {
            let mut command = Command::new(with_cluster());
            command.arg("3");
            return Some(command);
        } else if self == Self::Ib {
            return Some(guest::enclosure());
        }
        let loopback_only = || {
            let mut command = Command::new("unshare");
            command.arg("--net").args((!is_root()).then_some("--map-root-user"));
            command.args(["sh", "-c", "ip link set lo up && exec \"$@\"", "sh"]);
            command
        };
        shell::output(loopback_only().arg("true")).map(|_| loopback_only())
    }
}

fn is_root() -> bool {
    std::fs::metadata("/proc/self").is_ok_and(|data| data.uid() == 0)
}

pub fn with_cluster() -> PathBuf {
    root().join("tests/tools/with-cluster")
}

pub fn can_make_cluster() -> bool {
    is_root() && Path::new("/etc/debian_version").exists()
}
