//! Ferry's own libraries, which a checkpoint carries so that it outlives an upgrade.
//!
//! A saved rank can go on only with the very code that it had mapped.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::unistd::Pid;

use crate::checkpoint::store;

/// The checksum of each library. The copies are numbered in this order.
pub type Libraries = BTreeMap<PathBuf, u32>;

fn copy_of(folder: &Path, index: usize) -> PathBuf {
    folder.join(format!("ferry-library-{index}.img"))
}

/// The path in a line of a process's `maps`, if it is one of ours. What has been deleted since it
/// was mapped is for CRIU to save.
fn ours(line: &[u8]) -> Option<&Path> {
    let path = &line[line.iter().position(|&byte| byte == b'/')?..];
    let name = path.rsplit(|&byte| byte == b'/').next()?;
    let is_ours = name.starts_with(b"libmpi") || name.starts_with(b"libferry");
    (is_ours && !name.ends_with(b" (deleted)")).then(|| OsStr::from_bytes(path).as_ref())
}

pub fn note(pid: Pid, libraries: &mut Libraries) -> Result<()> {
    let maps = fs::read(format!("/proc/{pid}/maps"))?;
    for path in maps.split(|&byte| byte == b'\n').filter_map(ours) {
        if !libraries.contains_key(path) {
            libraries.insert(path.into(), store::checksum(path)?);
        }
    }
    Ok(())
}

pub fn save(libraries: &Libraries, folder: &Path) -> Result<()> {
    for (index, path) in libraries.keys().enumerate() {
        let copy = copy_of(folder, index);
        store::create_private(&copy)
            .and_then(|mut copy| io::copy(&mut File::open(path)?, &mut copy))
            .with_context(|| format!("cannot write {}", copy.display()))?;
    }
    Ok(())
}

/// For each library that is no longer as it was, its copy, and the name that CRIU knows it by. The
/// copy is in memory, so later checkpoints hold it among CRIU's images and need no earlier one.
pub fn substitutes(libraries: &Libraries, folder: &Path) -> Result<Vec<(File, String)>> {
    let mut substitutes = Vec::new();
    for (index, (path, &checksum)) in libraries.iter().enumerate() {
        if store::checksum(path).ok() != Some(checksum) {
            let copy = copy_of(folder, index);
            let mut file = File::from(memfd_create(c"library", MFdFlags::MFD_CLOEXEC)?);
            File::open(&copy)
                .and_then(|mut copy| io::copy(&mut copy, &mut file))
                .with_context(|| format!("cannot read {}", copy.display()))?;
            substitutes.push((file, path.strip_prefix("/")?.to_string_lossy().into()));
        }
    }
    Ok(substitutes)
}
