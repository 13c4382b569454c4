//! Writes and checks one host's part of a checkpoint. All of it runs in errands.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use nix::unistd::Pid;

use super::errand::in_parallel;
use super::fitting::{MEMORY, OWN_MEMORY, describe};
use super::{Keeper, Ward, libraries, memory, tree};
use crate::checkpoint::manifest::{SavedHost, SavedRank};
use crate::checkpoint::store;
use crate::host::host_name;

impl Keeper {
    /// The memories that are kept in a rank's folder, with their paths. The host's is with its first.
    fn memories<'a>(&'a self, ward: &'a Ward, folder: &Path) -> Vec<(&'a File, PathBuf)> {
        let shared = (ward.rank == self.wards[0].rank).then_some((&self.memory, MEMORY));
        let all = shared.into_iter().chain([(&ward.own_memory, OWN_MEMORY)]);
        all.map(|(file, role)| (file, folder.join(format!("ferry-{role}.img")))).collect()
    }

    pub(super) fn dump(&self, folder: &Path) -> Result<SavedHost> {
        let mut saved = SavedHost { name: host_name(), ..SavedHost::default() };
        for pid in self.pids().flat_map(tree::processes) {
            survey(pid, &mut saved)?;
        }
        let dump = |ward: &Ward| {
            let dumped = self.dump_rank(ward, &saved, &store::rank_folder(folder, ward.rank));
            dumped.with_context(|| format!("cannot save rank {}", ward.rank))
        };
        let ranks = in_parallel(&self.wards, dump)?;
        self.pids().try_for_each(tree::check_frozen)?;
        folder.ancestors().take(2).try_for_each(store::sync)?;
        Ok(SavedHost { ranks, ..saved })
    }

    fn dump_rank(&self, ward: &Ward, host: &SavedHost, folder: &Path) -> Result<SavedRank> {
        let pid = ward.pid.context("it has ended")?;
        // It is there only if a job died while saving.
        _ = fs::remove_dir_all(folder);
        store::make_private(folder)?;
        for (file, path) in self.memories(ward, folder) {
            memory::save(file, &path)?;
        }
        if ward.rank == self.wards[0].rank {
            libraries::save(&host.libraries, folder)?;
        }
        self.criu.dump(pid, folder, ward.descriptors.values())?;
        for path in store::images(folder)? {
            fs::set_permissions(&path, PermissionsExt::from_mode(0o600))?;
            store::sync(&path)?;
        }
        store::sync(folder)?;
        let ((bytes, checksum), descriptors) = (store::measure(folder)?, ward.descriptors.clone());
        Ok(SavedRank { rank: ward.rank, pid: pid.as_raw(), bytes, checksum, descriptors })
    }

    /// Checks all that can be checked, and fills the memories. It changes no file.
    pub(super) fn verify(&self, folder: &Path, saved: &SavedHost) -> Result<()> {
        for (path, &checksum) in &saved.executables {
            let same = store::checksum(path)? == checksum;
            ensure!(same, "{} has changed since the checkpoint was saved", path.display());
        }
        for (path, &length) in &saved.outputs {
            let now =
                path.metadata().with_context(|| format!("{} was open", path.display()))?.len();
            let path = path.display();
            ensure!(now >= length, "{path} was open and {length} bytes long, but now has {now}");
        }
        let ranks: Vec<_> = self.wards.iter().zip(&saved.ranks).collect();
        let verify = |&(ward, saved): &(&Ward, &SavedRank)| {
            let folder = store::rank_folder(folder, saved.rank);
            let ((bytes, checksum), path) = (store::measure(&folder)?, folder.display());
            let had = saved.bytes;
            ensure!(bytes == had, "{path} is damaged: it holds {bytes} bytes instead of {had}");
            ensure!(checksum == saved.checksum, "{path} is damaged: its checksum is wrong");
            let (rank, pid) = (saved.rank, Pid::from_raw(saved.pid));
            ensure!(
                tree::is_vacated(pid),
                "rank {rank} needs the process number {pid}, which is taken; root would get a namespace"
            );
            let memories = self.memories(ward, &folder);
            memories.iter().try_for_each(|(file, path)| memory::load(file, path))
        };
        in_parallel(&ranks, verify).map(drop)
    }
}

/// Notes what a process depends on besides its images, and syncs what it has written.
fn survey(pid: Pid, saved: &mut SavedHost) -> Result<()> {
    saved.last_pid = tree::threads(pid).fold(saved.last_pid, i32::max);
    // A file without a name goes into the images, and a dead process has none.
    let named = |link: &Path| {
        let status =
            link.metadata().ok().filter(|status| status.is_file() && status.nlink() > 0)?;
        Some((link.read_link().ok()?, status.len()))
    };
    let program = PathBuf::from(format!("/proc/{pid}/exe"));
    if let Some((path, _)) =
        named(&program).filter(|(path, _)| !saved.executables.contains_key(path))
    {
        saved.executables.insert(path, store::checksum(&program)?);
    }
    libraries::note(pid, &mut saved.libraries)?;
    for fd in tree::numbered(&format!("/proc/{pid}/fd")) {
        let link = PathBuf::from(format!("/proc/{pid}/fd/{fd}"));
        let Some((path, length)) = named(&link) else { continue };
        let flags = i32::from_str_radix(&describe(pid, fd, "flags")?, 8)?;
        if flags & libc::O_ACCMODE == libc::O_RDONLY {
            continue;
        }
        match File::open(&link).and_then(|file| file.sync_all()) {
            // A file of the kernel's, with no contents to keep.
            Err(error) if error.kind() == ErrorKind::InvalidInput => continue,
            synced => synced.with_context(|| format!("cannot write {}", path.display()))?,
        }
        // Such a file may be a log that others write too, and CRIU accepts any length for it.
        if flags & (libc::O_ACCMODE | libc::O_APPEND) != libc::O_WRONLY | libc::O_APPEND {
            saved.outputs.insert(path, length);
        }
    }
    Ok(())
}

/// Cuts from the ranks' open files what was added after the checkpoint, and says what it has cut.
pub fn rewind_outputs(saved: &SavedHost) -> Result<Vec<String>> {
    let mut notices = Vec::new();
    for (path, &length) in &saved.outputs {
        let cannot = || format!("cannot cut {} back to {length} bytes", path.display());
        let now = path.metadata().with_context(cannot)?.len();
        if now > length {
            let file = File::options().write(true).open(path);
            file.and_then(|file| file.set_len(length)).with_context(cannot)?;
            let path = path.display();
            notices.push(format!("cut {path} from {now} bytes to the {length} that it had then"));
        }
    }
    Ok(notices)
}
