//! The files that ranks have open or mapped, which a restart needs as they were.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use nix::unistd::Pid;

use super::fitting::describe;
use super::{libraries, tree};
use crate::checkpoint::manifest::{Input, SavedHost};
use crate::checkpoint::store;

/// How much of an input its checksum covers. The job stands still while that is read.
const SAMPLE: u64 = 64 << 20;

/// The ways in which a host's ranks use a file.
#[derive(Default)]
struct Uses {
    runs: bool,
    reads: bool,
    /// Mapped to follow what others write, as the caches of the name service are.
    watches: bool,
    /// Opened to append alone. It may be a log that others write too, and CRIU accepts any length.
    appends: bool,
    writes: bool,
}

/// A file without a name goes into the images, and the kernel's have no contents to keep.
fn is_kept(path: &Path) -> bool {
    path.metadata().is_ok_and(|status| status.is_file() && status.nlink() > 0)
}

fn in_use(processes: &[Pid]) -> Result<BTreeMap<PathBuf, Uses>> {
    let mut files = BTreeMap::<PathBuf, Uses>::new();
    // A dead process has no links.
    let named = |link: String| fs::read_link(&link).ok().filter(|_| is_kept(link.as_ref()));
    for &pid in processes {
        if let Some(path) = named(format!("/proc/{pid}/exe")) {
            files.entry(path).or_default().runs = true;
        }
        for fd in tree::numbered(&format!("/proc/{pid}/fd")) {
            let Some(path) = named(format!("/proc/{pid}/fd/{fd}")) else { continue };
            let flags = i32::from_str_radix(&describe(pid, fd, "flags")?, 8)?;
            let uses = files.entry(path).or_default();
            match flags & libc::O_ACCMODE {
                libc::O_RDONLY => uses.reads = true,
                libc::O_WRONLY if flags & libc::O_APPEND != 0 => uses.appends = true,
                _ => uses.writes = true,
            }
        }
        for line in fs::read(format!("/proc/{pid}/maps"))?.split(|&byte| byte == b'\n') {
            let Some(start) = line.iter().position(|&byte| byte == b'/') else { continue };
            let path = Path::new(OsStr::from_bytes(&line[start..]));
            if files.contains_key(path) || is_kept(path) {
                let uses = files.entry(path.into()).or_default();
                match line.split(|&byte| byte == b' ').nth(1) {
                    Some([_, b'w', _, b's']) => uses.writes = true,
                    Some([.., b's']) => uses.watches = true,
                    _ => uses.reads = true,
                }
            }
        }
    }
    files.retain(|path, _| !path.starts_with("/proc") && !path.starts_with("/sys"));
    Ok(files)
}

/// Syncs what the frozen processes have written.
pub fn sync(processes: &[Pid]) -> Result<()> {
    for (path, _) in in_use(processes)?.iter().filter(|(_, uses)| uses.writes || uses.appends) {
        match File::open(path).and_then(|file| file.sync_all()) {
            // Its file system has nothing to sync.
            Err(error) if error.kind() == ErrorKind::InvalidInput => {}
            synced => synced.with_context(|| format!("cannot write {}", path.display()))?,
        }
    }
    Ok(())
}

/// NFS shows what other hosts have written only to those who open the file afterwards.
fn length(path: &Path) -> Result<u64> {
    let status = File::open(path).and_then(|file| file.metadata());
    Ok(status.with_context(|| format!("{} was open", path.display()))?.len())
}

fn examine(path: &Path, with_contents: bool) -> Result<Input> {
    let length = length(path)?;
    let checksum = with_contents.then(|| store::checksum_of_start(path, SAMPLE)).transpose()?;
    Ok(Input { length, checksum })
}

/// Notes what the processes depend on besides their images. Every host must have synced.
pub fn note(processes: &[Pid], saved: &mut SavedHost) -> Result<()> {
    for (path, uses) in in_use(processes)? {
        if uses.runs {
            saved.executables.insert(path.clone(), store::checksum(&path)?);
        } else if uses.writes {
            saved.outputs.insert(path.clone(), length(&path)?);
        } else if libraries::is_ours(&path) {
            saved.libraries.insert(path.clone(), store::checksum(&path)?);
        } else if (uses.reads || uses.watches) && path.to_str().is_some() {
            // A name that JSON cannot hold is left to CRIU's check.
            saved.inputs.insert(path.clone(), examine(&path, !uses.watches)?);
        }
    }
    Ok(())
}

/// Checks that the files are as the saved ranks need them, or can be cut back to that.
pub fn verify(saved: &SavedHost) -> Result<()> {
    let unchanged = |path: &Path, same: bool| {
        ensure!(same, "{} has changed since the checkpoint was saved", path.display());
        Ok(())
    };
    for (path, &checksum) in &saved.executables {
        unchanged(path, store::checksum(path)? == checksum)?;
    }
    for (path, input) in &saved.inputs {
        unchanged(path, examine(path, input.checksum.is_some())? == *input)?;
    }
    for (path, &then) in &saved.outputs {
        let (now, path) = (length(path)?, path.display());
        ensure!(now >= then, "{path} was open and {then} bytes long, but now has {now}");
    }
    Ok(())
}
