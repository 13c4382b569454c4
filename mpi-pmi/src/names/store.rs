//! Published names, kept where all of one user's jobs can find them.
//!
//! A name is a file that holds the port. It counts only while its publisher holds a lock on it, so
//! the names of a killed job vanish with the job.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::{NameAction, NameRequest};
use crate::wire::escape;
use crate::{Error, Result};

/// The bytes of a name's file that stand for its two locks.
#[derive(Clone, Copy)]
enum Lock {
    /// Somebody has the name.
    Claimed,
    /// The port is written.
    Ready,
}

impl Lock {
    fn control(self, file: &File, command: i32, kind: i32) -> io::Result<libc::flock> {
        // SAFETY: `flock` is plain integers.
        let mut range: libc::flock = unsafe { std::mem::zeroed() };
        (range.l_type, range.l_start, range.l_len) = (kind as _, self as _, 1);
        // SAFETY: the locking commands take a pointer to one `flock`.
        match unsafe { libc::fcntl(file.as_raw_fd(), command, &raw mut range) } {
            0 => Ok(range),
            _ => Err(io::Error::last_os_error()),
        }
    }

    fn take(self, file: &File) -> io::Result<()> {
        self.control(file, libc::F_OFD_SETLK, libc::F_WRLCK).map(drop)
    }

    fn is_held(self, file: &File) -> io::Result<bool> {
        Ok(i32::from(self.control(file, libc::F_OFD_GETLK, libc::F_RDLCK)?.l_type) != libc::F_UNLCK)
    }
}

/// The names that one launcher or lone process has published. Dropping it unpublishes them.
#[derive(Debug, Default)]
pub struct NameStore {
    published: HashMap<PathBuf, File>,
}

impl NameStore {
    /// Carries a request out. A look-up returns the port; the others return nothing.
    /// A name that is taken, or is not there, is [`Error::Refused`].
    pub fn serve(&mut self, request: &NameRequest) -> Result<Vec<u8>> {
        let path = path_of(request).map_err(Error::system("open the name service's directory"))?;
        let service = String::from_utf8_lossy(&request.service);
        let (outcome, refusal) = match &request.action {
            NameAction::Publish(port) => (self.publish(&path, port), "is already published"),
            NameAction::Lookup => (lookup(&path), "is not published"),
            NameAction::Unpublish => (self.unpublish(&path), "was not published by this job"),
        };
        outcome.map_err(|error| match error.kind() {
            ErrorKind::NotFound | ErrorKind::WouldBlock => {
                Error::Refused(format!("the service name {service:?} {refusal}"))
            }
            _ => Error::system(format!("use {}", path.display()))(error),
        })
    }

    fn publish(&mut self, path: &Path, port: &[u8]) -> io::Result<Vec<u8>> {
        let mut options = File::options();
        options.write(true).create(true).mode(0o600).custom_flags(libc::O_NOFOLLOW);
        let mut file = loop {
            let file = options.open(path)?;
            Lock::Claimed.take(&file)?;
            // The last publisher may have removed the file between our opening and locking it.
            if file.metadata()?.nlink() > 0 {
                break file;
            }
        };
        file.set_len(0)?;
        file.write_all(port)?;
        file.sync_data()?;
        Lock::Ready.take(&file)?;
        self.published.insert(path.to_owned(), file);
        Ok(Vec::new())
    }

    fn unpublish(&mut self, path: &Path) -> io::Result<Vec<u8>> {
        let _locked = self.published.remove(path).ok_or(ErrorKind::NotFound)?;
        fs::remove_file(path).map(|()| Vec::new())
    }
}

impl Drop for NameStore {
    fn drop(&mut self) {
        for path in self.published.keys() {
            // Without its lock, a file that stays is no name.
            let _ = fs::remove_file(path);
        }
    }
}

fn lookup(path: &Path) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    if !Lock::Ready.is_held(&file)? {
        return Err(ErrorKind::NotFound.into());
    }
    let mut port = Vec::new();
    file.read_to_end(&mut port).map(|_| port)
}

fn path_of(request: &NameRequest) -> io::Result<PathBuf> {
    let word = |bytes| escape(bytes).replace('/', "%2F");
    let service = word(&request.service);
    if request.store.starts_with(b"/") {
        let directory = Path::new(OsStr::from_bytes(&request.store));
        create_private(directory)?;
        return Ok(directory.join(format!("@{service}")));
    }
    Ok(default_directory()?.join(format!("{}@{service}", word(&request.store))))
}

fn create_private(directory: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(directory)
}

/// In the home directory, which the hosts of a cluster share; on this host if there is none.
fn default_directory() -> io::Result<PathBuf> {
    // SAFETY: `geteuid` has no requirements.
    let user = unsafe { libc::geteuid() };
    let claim = |directory: PathBuf| {
        create_private(&directory)?;
        match fs::symlink_metadata(&directory)?.uid() == user {
            true => Ok(directory),
            false => Err(io::Error::other(format!("{} is another user's", directory.display()))),
        }
    };
    let home = std::env::var_os("HOME").map(PathBuf::from).filter(|home| home.is_absolute());
    match home.map(|home| claim(home.join(".local/state/ferry/names"))) {
        Some(Ok(directory)) => Ok(directory),
        _ => claim(format!("/tmp/ferry-names-{user}").into()),
    }
}
