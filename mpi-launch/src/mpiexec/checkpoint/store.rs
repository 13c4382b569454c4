//! The directory of a job's checkpoint: a manifest, and the folder of images that it names.
//!
//! A new checkpoint gets a new folder, and counts from the moment when its manifest is renamed.

use std::fs::{self, DirBuilder, File, Metadata, TryLockError};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use crc32fast::Hasher;

use super::manifest::Manifest;

const MANIFEST: &str = "ferry-manifest";
const DRAFT: &str = "ferry-manifest.new";
const LOCK: &str = "ferry-lock";
const FOLDER: &str = "ferry-checkpoint-";
const MAX_MANIFEST: u64 = 1 << 30;

pub fn folder(directory: &Path, number: u64) -> PathBuf {
    directory.join(format!("{FOLDER}{number}"))
}

pub fn rank_folder(folder: &Path, rank: u32) -> PathBuf {
    folder.join(format!("rank-{rank}"))
}

/// A checkpoint is code, and says which user it is to run as, so nobody else may have a hand in it.
fn check_ours(path: &Path, status: io::Result<Metadata>) -> Result<Metadata> {
    let name = path.display();
    let status = status.with_context(|| format!("cannot read {name}"))?;
    ensure!(status.uid() == rustix::process::geteuid().as_raw(), "{name} belongs to another user");
    ensure!(!status.is_symlink(), "{name} is a symbolic link");
    ensure!(status.mode() & 0o022 == 0, "other users can write to {name}; run chmod go-w on it");
    Ok(status)
}

/// The user may reach the directory by a link.
pub fn check_directory(directory: &Path) -> Result<()> {
    check_ours(directory, directory.metadata()).map(drop)
}

/// Checks a folder of images, with the directory that it is in.
pub fn check_folder(folder: &Path) -> Result<()> {
    folder.parent().into_iter().try_for_each(check_directory)?;
    check_ours(folder, folder.symlink_metadata()).map(drop)
}

pub fn make_private(folder: &Path) -> Result<()> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    made.with_context(|| format!("cannot make {}", folder.display()))?;
    check_directory(folder)
}

pub fn is_same(one: &Path, other: &Path) -> bool {
    one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}

pub fn create_private(path: &Path) -> io::Result<File> {
    File::options().write(true).create_new(true).mode(0o600).open(path)
}

pub fn sync(path: &Path) -> Result<()> {
    let synced = File::open(path).and_then(|file| file.sync_all());
    synced.with_context(|| format!("cannot write {}", path.display()))
}

/// Keeps other jobs out of the directory while the file is open. NFS tells other hosts only of the
/// locks of regular files that are open for writing.
pub fn lock(directory: &Path) -> Result<File> {
    let path = directory.join(LOCK);
    let mut options = File::options();
    options.write(true).create(true).mode(0o600).custom_flags(libc::O_NOFOLLOW);
    let file = options.open(&path).with_context(|| format!("cannot write {}", path.display()))?;
    // The helpers of a job that has just been killed may take a moment to follow it.
    for _ in 0..40 {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(50)),
            Ok(()) => return Ok(file),
            // Some cluster file systems have no locks.
            Err(TryLockError::Error(error)) => {
                let path = path.display();
                eprintln!(
                    "mpiexec: cannot lock {path} ({error}); make sure that no other job uses it"
                );
                return Ok(file);
            }
        }
    }
    bail!("{} is in use by a job that is still running", directory.display())
}

fn has_checkpoint(directory: &Path) -> bool {
    directory.join(MANIFEST).exists()
}

/// Refuses a directory that has a checkpoint, which a new job would overwrite.
pub fn check_unused(directory: &Path) -> Result<()> {
    let name = directory.display();
    ensure!(
        !has_checkpoint(directory),
        "{name} already holds a checkpoint; go on from that with --restart, or remove it"
    );
    Ok(())
}

pub fn read(directory: &Path) -> Result<Manifest> {
    let path = directory.join(MANIFEST);
    let cannot = || format!("cannot read {}", path.display());
    ensure!(path.try_exists().with_context(cannot)?, "{} holds no checkpoint", directory.display());
    check_directory(directory)?;
    let (mut file, mut bytes) = (File::open(&path).with_context(cannot)?, Vec::new());
    let status = check_ours(&path, file.metadata())?;
    ensure!(status.len() <= MAX_MANIFEST, "{} is damaged: it is over 1 GiB", path.display());
    file.read_to_end(&mut bytes).with_context(cannot)?;
    let manifest = Manifest::decode(&bytes);
    manifest.map_err(|error| anyhow::anyhow!("{} {error:#}", path.display()))
}

pub fn commit(directory: &Path, manifest: &Manifest) -> Result<()> {
    let (draft, text) = (directory.join(DRAFT), manifest.encode()?);
    // It is there only if a job died at this point.
    _ = fs::remove_file(&draft);
    create_private(&draft)
        .and_then(|mut file| file.write_all(text.as_bytes()).and_then(|()| file.sync_all()))
        .and_then(|()| fs::rename(&draft, directory.join(MANIFEST)))
        .with_context(|| format!("cannot write {}", draft.display()))?;
    sync(directory)
}

/// Notes in the directory's checkpoint, if it has one, that its job has run to the end.
pub fn mark_finished(directory: &Path) -> Result<()> {
    if !has_checkpoint(directory) {
        return Ok(());
    }
    commit(directory, &Manifest { finished: true, ..read(directory)? })
}

/// Hosts that share the directory get in each other's way, so failures are ignored. What is left
/// goes the next time.
pub fn prune(directory: &Path, kept: &[u64]) {
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let number = name.to_str().and_then(|name| name.strip_prefix(FOLDER)?.parse().ok());
        if number.is_some_and(|number| !kept.contains(&number)) {
            _ = fs::remove_dir_all(entry.path());
        }
    }
}

/// Adds up to `limit` bytes of a file to a checksum, and returns their number.
fn add(hasher: &mut Hasher, path: &Path, limit: u64) -> Result<u64> {
    let mut read = || -> io::Result<u64> {
        let (mut file, mut length) =
            (BufReader::with_capacity(1 << 20, File::open(path)?.take(limit)), 0);
        while let piece @ [_, ..] = file.fill_buf()? {
            let count = piece.len();
            hasher.update(piece);
            file.consume(count);
            length += count as u64;
        }
        Ok(length)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

pub fn checksum(path: &Path) -> Result<u32> {
    checksum_of_start(path, u64::MAX)
}

pub fn checksum_of_start(path: &Path, limit: u64) -> Result<u32> {
    let mut hasher = Hasher::new();
    add(&mut hasher, path, limit).map(|_| hasher.finalize())
}

/// The images in a rank's folder, in the order of their names.
pub fn images(folder: &Path) -> Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder).and_then(|all| all.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<_> = paths.with_context(|| format!("cannot read {}", folder.display()))?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "img"));
    paths.sort();
    Ok(paths)
}

/// The length of the images in a rank's folder, and the checksum of their names and contents.
pub fn measure(folder: &Path) -> Result<(u64, u32)> {
    let (mut hasher, mut bytes) = (Hasher::new(), 0);
    for path in images(folder)? {
        hasher.update(path.file_name().unwrap_or_default().as_encoded_bytes());
        bytes += add(&mut hasher, &path, u64::MAX)?;
    }
    Ok((bytes, hasher.finalize()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_checksum_is_that_of_version_1() {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in [("b.img", "456789"), ("a.img", "123"), ("stats-restore", "x")] {
            fs::write(folder.path().join(name), text).unwrap();
        }
        assert_eq!(measure(folder.path()).unwrap(), (9, crc32fast::hash(b"a.img123b.img456789")));
    }

    #[test]
    fn pruning_spares_what_is_kept_or_is_not_ours() {
        let directory = tempfile::tempdir().unwrap();
        let names = ["ferry-checkpoint-1", "ferry-checkpoint-2", "ferry-checkpoint-x", "results"];
        let paths = names.map(|name| directory.path().join(name));
        paths.iter().for_each(|path| make_private(&rank_folder(path, 0)).unwrap());
        prune(directory.path(), &[2]);
        assert_eq!(paths.map(|path| path.exists()), [false, true, true, true]);
    }
}
