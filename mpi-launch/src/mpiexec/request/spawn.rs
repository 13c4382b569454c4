//! What a spawning rank asks for.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use anyhow::Result;

use super::{Section, count, hosts, split_at_equals};

impl TryFrom<mpi_pmi::Program> for Section {
    type Error = anyhow::Error;

    /// Info keys that mean nothing here are ignored, as MPI says.
    fn try_from(program: mpi_pmi::Program) -> Result<Self> {
        let mut section = Self {
            command: [program.command].into_iter().chain(program.arguments).collect(),
            ranks: Some(count(&program.ranks.to_string())?),
            ..Self::default()
        };
        for (key, value) in program.info {
            match key.as_str() {
                "wdir" => section.directory = Some(value.into()),
                "path" => section.path = Some(value),
                "host" | "hosts" => section.hosts = hosts::parse_list(&value.to_string_lossy())?,
                "hostfile" => section.hosts = hosts::read_file(value.as_ref())?,
                "mpi_initial_errhandler" => {
                    drop(section.variables.set.insert("FERRY_INITIAL_ERRHANDLER".into(), value))
                }
                "mpi_memory_alloc_kinds" => {
                    drop(section.variables.set.insert("FERRY_MEMORY_ALLOC_KINDS".into(), value))
                }
                "env" => {
                    for line in value.as_bytes().split(|&byte| byte == b'\n') {
                        if let (name, Some(value)) = split_at_equals(OsStr::from_bytes(line)) {
                            section.variables.set.insert(name.into(), value.into());
                        }
                    }
                }
                _ => {}
            }
        }
        Ok(section)
    }
}
