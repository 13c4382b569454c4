//! Writes and checks one host's part of a checkpoint. All of it runs in errands.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use nix::unistd::Pid;

use super::errand::in_parallel;
use super::fitting::{MEMORY, OWN_MEMORY};
use super::{Keeper, Ward, files, libraries, memory, tree};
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

    fn processes(&self) -> Vec<Pid> {
        self.pids().flat_map(tree::processes).collect()
    }

    /// All hosts end this before any measures a file, which they may share.
    pub(super) fn freeze(&self) -> Result<()> {
        self.pids().try_for_each(tree::freeze)?;
        files::sync(&self.processes())
    }

    pub(super) fn dump(&self, folder: &Path) -> Result<SavedHost> {
        let mut saved = SavedHost { name: host_name(), ..SavedHost::default() };
        let processes = self.processes();
        saved.last_pid = processes.iter().copied().flat_map(tree::threads).fold(0, i32::max);
        files::note(&processes, &mut saved)?;
        store::make_private(folder)?;
        store::check_folder(folder)?;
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
        files::verify(saved)?;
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
