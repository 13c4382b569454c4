//! The descriptors that a rank gets from the launcher, and gets anew when it is restored.

use std::fs;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};

use nix::unistd::{Pid, getpid};
use rustix::fs::{FileType, Mode, OFlags, fstat};

use super::criu::Criu;
use super::{Keeper, Ward};
use crate::checkpoint::store;

// The roles that are needed by name. All are part of a checkpoint's format.
pub const STDIN: &str = "stdin";
pub const MEMORY: &str = "memory";
pub const OWN_MEMORY: &str = "own-memory";
const CUES: &str = "cues";

/// Where a rank finds the numbers of its line for cues and its own memory.
pub const VARIABLES: [&str; 2] = [mpi_pmi::Cue::VARIABLE, "FERRY_HOST_OWN_MEMORY_FD"];

/// What is added to a rank as it starts.
#[derive(Default)]
pub struct Fitting {
    pub arguments: Vec<std::ffi::OsString>,
    pub variables: Vec<(&'static str, String)>,
}

/// A field of what the kernel says about a descriptor.
pub fn describe(pid: Pid, fd: RawFd, field: &str) -> io::Result<String> {
    let text = fs::read_to_string(format!("/proc/{pid}/fdinfo/{fd}"))?;
    let value = text.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
    Ok(value.ok_or(io::ErrorKind::InvalidData)?.trim().into())
}

/// CRIU's name for a descriptor, unless it is one that CRIU should open again by its path.
fn name(role: &str, file: BorrowedFd) -> io::Result<Option<String>> {
    let status = fstat(file)?;
    let inode = status.st_ino;
    Ok(match FileType::from_raw_mode(status.st_mode) {
        FileType::Fifo => Some(format!("pipe:[{inode}]")),
        FileType::Socket => Some(format!("socket:[{inode}]")),
        FileType::RegularFile if role != STDIN => {
            let mount = describe(getpid(), file.as_raw_fd(), "mnt_id")?;
            Some(format!("file[{:x}:{inode:x}]", mount.parse::<u32>().map_err(io::Error::other)?))
        }
        _ => None,
    })
}

impl Ward {
    /// Its descriptors besides those of every rank, with their roles.
    fn extras(&self) -> impl Iterator<Item = (&'static str, BorrowedFd<'_>)> {
        let cues = self.their_line.iter().map(|line| (CUES, line.as_fd()));
        cues.chain([(OWN_MEMORY, self.own_memory.as_fd()), ("lifeline", self.lifeline.end())])
    }
}

impl Keeper {
    /// The host's memory, and its bell for inquiries. That is a pipe, open both ways so that it
    /// behaves as an `eventfd`, which CRIU could not replace.
    pub fn common(&self) -> io::Result<(OwnedFd, OwnedFd)> {
        let (end, _other) = io::pipe()?;
        let path = format!("/proc/self/fd/{}", end.as_raw_fd());
        let bell = rustix::fs::open(
            path,
            OFlags::RDWR | OFlags::NONBLOCK | OFlags::CLOEXEC,
            Mode::empty(),
        )?;
        Ok((self.memory.try_clone()?.into(), bell))
    }

    /// What the rank with this index must inherit as well.
    pub fn extras(&self, index: usize) -> impl Iterator<Item = BorrowedFd<'_>> {
        let ward = &self.wards[index];
        let for_criu = self.substitutes.iter().map(|(file, _)| file).chain(&ward.log);
        ward.extras().map(|(_, file)| file).chain(for_criu.map(AsFd::as_fd))
    }

    /// Prepares a rank that gets these standard streams, and these other descriptors in their roles.
    pub fn fit(
        &mut self,
        index: usize,
        streams: [BorrowedFd; 3],
        others: &[(&'static str, BorrowedFd)],
        announcement: &str,
    ) -> io::Result<Fitting> {
        let ward = &self.wards[index];
        let streams = [STDIN, "stdout", "stderr"].into_iter().zip(streams).zip(0..);
        let others = others.iter().copied().chain(ward.extras());
        let all: Vec<_> = streams.chain(others.map(|each| (each, each.1.as_raw_fd()))).collect();
        let number = |wanted: &str| all.iter().find(|each| each.0.0 == wanted).map(|each| each.1);

        let mut fitting = Fitting::default();
        if let (Some((folder, saved)), Some(log)) = (&self.source, &ward.log) {
            let old = saved.ranks[index].descriptors.iter();
            let old = old.filter_map(|(role, name)| Some((number(role)?, name)));
            let libraries = self.substitutes.iter().map(|(file, name)| (file.as_raw_fd(), name));
            let folder = store::rank_folder(folder, ward.rank);
            fitting.arguments = Criu::restoring(&folder, log.as_raw_fd(), old.chain(libraries));
        }
        for (variable, role) in VARIABLES.into_iter().zip([CUES, OWN_MEMORY]) {
            fitting.variables.extend(number(role).map(|number| (variable, number.to_string())));
        }
        let mut descriptors = std::collections::BTreeMap::new();
        for &((role, file), _) in &all {
            descriptors.extend(name(role, file)?.map(|name| (role.to_owned(), name)));
        }
        let ward = &mut self.wards[index];
        (ward.descriptors, ward.announcement) = (descriptors, announcement.into());
        Ok(fitting)
    }
}

/// Keeps from the ranks what this process has inherited, since CRIU could not save that.
pub fn withhold_strays() {
    for fd in super::tree::numbered("/proc/self/fd").filter(|&fd| fd > 2) {
        // SAFETY: `fcntl` touches no memory. It fails on the listing's own descriptor, if that is closed.
        unsafe { libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC) };
    }
}
