//! Ferry's own libraries, which a checkpoint carries so that it outlives an upgrade.
//!
//! A saved rank can go on only with the very code that it had mapped.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use nix::sys::memfd::{MFdFlags, memfd_create};

use crate::checkpoint::store;

/// The checksum of each library. The copies are numbered in this order.
pub type Libraries = BTreeMap<PathBuf, u32>;

fn copy_of(folder: &Path, index: usize) -> PathBuf {
    folder.join(format!("ferry-library-{index}.img"))
}

pub fn is_ours(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    name.starts_with(b"libmpi") || name.starts_with(b"libferry")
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
