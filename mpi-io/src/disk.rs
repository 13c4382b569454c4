//! One rank's descriptor of a file, with errors in MPI's classes.

use std::ffi::OsStr;
use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{self, Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use libc::iovec;
use mpi_adi::{Error, ErrorClass, Result};
use mpi_handles::locked;

use crate::{Direction, Mode};

/// The most spans that one system call takes.
pub(crate) const MAX_SPANS: usize = libc::UIO_MAXIOV as usize;

/// What ROMIO lets a name start with, before a colon, to choose its driver.
const DRIVERS: [&str; 11] =
    ["ufs", "nfs", "lustre", "gpfs", "xfs", "panfs", "pvfs2", "daos", "ime", "quobyte", "testfs"];

fn without_driver(name: &Path) -> &Path {
    let bytes = name.as_os_str().as_bytes();
    let Some(colon) = bytes.iter().position(|&byte| byte == b':') else { return name };
    let known = DRIVERS.iter().any(|driver| bytes[..colon].eq_ignore_ascii_case(driver.as_bytes()));
    if known { Path::new(OsStr::from_bytes(&bytes[colon + 1..])) } else { name }
}

#[cold]
fn failure(attempt: &str, path: &Path, cause: io::Error) -> Error {
    let class = match cause.kind() {
        ErrorKind::NotFound => ErrorClass::NoSuchFile,
        ErrorKind::AlreadyExists => ErrorClass::FileExists,
        ErrorKind::PermissionDenied => ErrorClass::Access,
        ErrorKind::ReadOnlyFilesystem => ErrorClass::ReadOnly,
        ErrorKind::StorageFull => ErrorClass::NoSpace,
        ErrorKind::QuotaExceeded => ErrorClass::Quota,
        ErrorKind::ResourceBusy | ErrorKind::ExecutableFileBusy => ErrorClass::FileInUse,
        ErrorKind::IsADirectory | ErrorKind::NotADirectory | ErrorKind::InvalidFilename => {
            ErrorClass::BadFile
        }
        _ if cause.raw_os_error() == Some(libc::ELOOP) => ErrorClass::BadFile,
        _ => ErrorClass::Io,
    };
    Error::new(class, format_args!("cannot {attempt} {path:?}: {cause}"))
}

/// `MPI_File_delete`
pub fn delete(name: impl AsRef<Path>) -> Result<()> {
    let path = without_driver(name.as_ref());
    fs::remove_file(path).map_err(|cause| failure("delete", path, cause))
}

/// Repeats a system call for as long as a signal interrupts it.
#[inline(always)]
fn uninterrupted<T>(mut call: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    loop {
        match call() {
            Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}

fn checked(result: isize) -> io::Result<usize> {
    usize::try_from(result).map_err(|_| io::Error::last_os_error())
}

/// Resumes `call`, which is also given the bytes moved so far, until no span is left or it moves
/// nothing. No span is empty.
#[inline(always)]
fn resume(
    mut spans: &mut [iovec],
    mut call: impl FnMut(&[iovec], usize) -> io::Result<usize>,
) -> io::Result<usize> {
    let mut total = 0;
    while !spans.is_empty() {
        let mut moved = uninterrupted(|| call(spans, total))?;
        if moved == 0 {
            break;
        }
        total += moved;
        while spans.first().is_some_and(|first| first.iov_len <= moved) {
            moved -= spans.split_off_first_mut().map_or(0, |first| first.iov_len);
        }
        if let Some(first) = spans.first_mut() {
            first.iov_base = first.iov_base.wrapping_byte_add(moved);
            first.iov_len -= moved;
        }
    }
    Ok(total)
}

pub(crate) struct Disk {
    file: fs::File,
    /// Absolute, since the program may change its directory.
    pub path: PathBuf,
    /// Something has changed since the last sync.
    dirty: AtomicBool,
    /// The kernel's locks belong to the descriptor, so this keeps a rank's threads apart.
    turn: Mutex<()>,
}

impl Disk {
    pub fn open(name: &Path, mode: Mode, permissions: u32) -> Result<Self> {
        let name = without_driver(name);
        let open = || {
            let path = path::absolute(name).map_err(|_| ErrorKind::InvalidFilename)?;
            let mut options = OpenOptions::new();
            options.read(mode.read).write(mode.write).mode(permissions);
            let file =
                options.create(mode.create).create_new(mode.create && mode.exclusive).open(name)?;
            if file.metadata()?.is_dir() {
                return Err(io::Error::from_raw_os_error(libc::EISDIR));
            }
            Ok(Self { file, path, dirty: false.into(), turn: Mutex::new(()) })
        };
        open().map_err(|cause| failure("open", name, cause))
    }

    fn attempt<T>(&self, attempt: &str, call: impl FnMut() -> io::Result<T>) -> Result<T> {
        uninterrupted(call).map_err(|cause| failure(attempt, &self.path, cause))
    }

    /// Moves adjacent bytes of the file. Returns how many: all, unless a read meets the end.
    ///
    /// # Safety
    /// There are at most [`MAX_SPANS`] spans, none empty, and their memory allows the access.
    #[inline(always)]
    pub unsafe fn transfer(
        &self,
        direction: Direction,
        offset: u64,
        spans: &mut [iovec],
    ) -> Result<usize> {
        let writes = direction == Direction::Write;
        let (attempt, file) = (if writes { "write" } else { "read" }, self.file.as_raw_fd());
        let result = resume(spans, |spans, done| {
            let at = (offset + done as u64) as libc::off_t;
            // SAFETY: the caller's promise.
            match checked(unsafe {
                match (spans, writes) {
                    ([one], true) => libc::pwrite(file, one.iov_base, one.iov_len, at),
                    ([one], false) => libc::pread(file, one.iov_base, one.iov_len, at),
                    (_, true) => libc::pwritev(file, spans.as_ptr(), spans.len() as _, at),
                    (_, false) => libc::preadv(file, spans.as_ptr(), spans.len() as _, at),
                }
            }) {
                Ok(0) if writes => Err(ErrorKind::WriteZero.into()),
                moved => moved,
            }
        });
        if writes {
            self.dirty.store(true, Relaxed);
        }
        result.map_err(|cause| failure(attempt, &self.path, cause))
    }

    /// Fills `bytes`, which is not empty, up to the end of the file; returns how many there were.
    pub fn read(&self, offset: u64, bytes: &mut [u8]) -> Result<usize> {
        let span = iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
        // SAFETY: the slice is writable.
        unsafe { self.transfer(Direction::Read, offset, &mut [span]) }
    }

    /// `bytes` is not empty.
    pub fn write(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        let span = iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() };
        // SAFETY: the slice is readable.
        unsafe { self.transfer(Direction::Write, offset, &mut [span]) }.map(drop)
    }

    pub fn size(&self) -> Result<u64> {
        self.attempt("find the size of", || Ok(self.file.metadata()?.len()))
    }

    pub fn set_size(&self, size: u64) -> Result<()> {
        self.dirty.store(true, Relaxed);
        self.attempt("resize", || self.file.set_len(size))
    }

    pub fn preallocate(&self, size: u64) -> Result<()> {
        self.dirty.store(true, Relaxed);
        self.attempt("allocate space for", || {
            let len = size.try_into().map_err(|_| ErrorKind::FileTooLarge)?;
            // SAFETY: it takes no pointer.
            match (len > 0).then(|| unsafe { libc::posix_fallocate(self.file.as_raw_fd(), 0, len) })
            {
                None | Some(0) => Ok(()),
                Some(code) => Err(io::Error::from_raw_os_error(code)),
            }
        })
    }

    /// Sends this rank's changes to the storage device.
    pub fn sync(&self) -> Result<()> {
        if !self.dirty.swap(false, Relaxed) {
            return Ok(());
        }
        let synced = self.attempt("sync", || match self.file.sync_data() {
            // A device such as /dev/null has nothing to sync.
            Err(cause) if cause.raw_os_error() == Some(libc::EINVAL) => Ok(()),
            result => result,
        });
        synced.inspect_err(|_| self.dirty.store(true, Relaxed))
    }

    /// Reports what a network file system says only when a descriptor is closed.
    pub fn flush(&self) -> Result<()> {
        self.attempt("close", || {
            // SAFETY: only the new duplicate is closed.
            unsafe {
                checked(libc::close(checked(libc::dup(self.file.as_raw_fd()) as _)? as _) as _)
            }
        })
        .map(drop)
    }

    /// Runs `access` while no other access in atomic mode conflicts with it.
    pub fn atomically<T>(
        &self,
        direction: Direction,
        range: Range<u64>,
        access: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let set = |kind: libc::c_int| {
            let (l_start, l_len) = (range.start as _, (range.end - range.start) as _);
            let (l_type, l_whence) = (kind as _, libc::SEEK_SET as _);
            let lock = libc::flock { l_type, l_whence, l_start, l_len, l_pid: 0 };
            self.attempt("lock, for atomic mode,", || {
                // SAFETY: the command reads one `flock`.
                checked(
                    unsafe { libc::fcntl(self.file.as_raw_fd(), libc::F_OFD_SETLKW, &lock) } as _
                )
            })
        };
        let _turn = locked(&self.turn);
        set(if direction == Direction::Write { libc::F_WRLCK } else { libc::F_RDLCK })?;
        let result = access();
        set(libc::F_UNLCK).and(result)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_and_interrupted_calls_are_resumed() {
        let span =
            |(at, iov_len)| iovec { iov_base: std::ptr::without_provenance_mut(at), iov_len };
        let (mut spans, mut seen) = ([(100, 5), (200, 3), (300, 4)].map(span), vec![]);
        let mut answers = [Some(2), None, Some(6), Some(1), Some(0)].into_iter();
        let total = resume(&mut spans, |spans, done| {
            seen.push((done, spans[0].iov_base.addr(), spans[0].iov_len));
            answers.next().unwrap().ok_or(ErrorKind::Interrupted.into())
        });
        assert_eq!(total.unwrap(), 9);
        assert_eq!(seen, [(0, 100, 5), (2, 102, 3), (2, 102, 3), (8, 300, 4), (9, 301, 3)]);
    }

    #[test]
    fn only_a_known_driver_is_cut_from_a_name() {
        assert_eq!(without_driver(Path::new("UFS:a:b")), Path::new("a:b"));
        assert_eq!(without_driver(Path::new("run-12:30.dat")), Path::new("run-12:30.dat"));
    }
}
