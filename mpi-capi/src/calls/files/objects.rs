//! Opens, closes and describes files.

use core::ffi::{c_char, c_int};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use mpi_adi::{ErrorClass, Result, error};
use mpi_core::Info;
use mpi_io::{Mode, agree};

use crate::abi;
use crate::edge::{self, Argument, Slot, Subject};
use crate::state::{
    self, CommObject, DEFAULT_FILE_HANDLER, FILES, File, FileObject, GroupObject, Handler,
    HandlerSlot,
};

pub fn file(handle: abi::File) -> Result<&'static FileObject> {
    edge::lookup(&FILES, handle, ErrorClass::File)
}

/// # Safety
/// As for [`edge::c_string`].
pub unsafe fn name<'a>(name: *const c_char) -> Result<&'a Path> {
    // SAFETY: the caller's promise.
    Ok(Path::new(OsStr::from_bytes(unsafe { edge::c_string(name) }?.to_bytes())))
}

pub fn natural(value: i64) -> Result<u64> {
    value.try_into().map_err(|_| error!(Arg, "{value} is negative"))
}

/// The bits of `amode` that may be added to its one bit for reading and writing.
fn options(mode: &mut Mode) -> [(c_int, &mut bool); 6] {
    [
        (abi::MPI_MODE_CREATE, &mut mode.create),
        (abi::MPI_MODE_EXCL, &mut mode.exclusive),
        (abi::MPI_MODE_DELETE_ON_CLOSE, &mut mode.delete_on_close),
        (abi::MPI_MODE_UNIQUE_OPEN, &mut mode.unique),
        (abi::MPI_MODE_SEQUENTIAL, &mut mode.sequential),
        (abi::MPI_MODE_APPEND, &mut mode.append),
    ]
}

/// A mode that neither reads nor writes stands for any other invalid one, so that opening can
/// refuse it on all ranks together.
fn mode(mut amode: c_int) -> Mode {
    let mut mode = Mode::default();
    for (bit, flag) in options(&mut mode) {
        (*flag, amode) = (amode & bit != 0, amode & !bit);
    }
    mode.read = matches!(amode, abi::MPI_MODE_RDONLY | abi::MPI_MODE_RDWR);
    mode.write = matches!(amode, abi::MPI_MODE_WRONLY | abi::MPI_MODE_RDWR);
    mode
}

pub unsafe fn file_open(
    comm: &CommObject,
    filename: *const c_char,
    amode: c_int,
    info: abi::Info,
    fh: Slot<abi::File>,
) -> Result<()> {
    fh.store(abi::MPI_FILE_NULL);
    comm.require_intra()?;
    // SAFETY: the program passes a string.
    let name = unsafe { name(filename) }.argument("filename");
    let (name, info) =
        agree(comm, name.and_then(|name| Ok((name, edge::info(info).argument("info")?))))?;
    let file = File::open(comm, name, mode(amode), &info)?;
    let errhandler = HandlerSlot::new(DEFAULT_FILE_HANDLER.get());
    edge::insert(&FILES, FileObject { file, errhandler }).map(|handle| fh.store(handle))
}

/// The handle goes even after an error, which its handler still hears of.
pub fn file_close(fh: &mut abi::File) -> Result<()> {
    let object = file(*fh).argument("fh")?;
    let (closed, handler, context) =
        (object.close(), object.errhandler.get(), object.comm().context());
    edge::remove(&FILES, fh, ErrorClass::File)?;
    closed.or_else(|error| {
        // Nobody would free a new handle for a function of the program's.
        let subject = if let Handler::User(_) = handler {
            state::retire(context, handler);
            Subject::Freed(context)
        } else {
            Subject::Errhandler(edge::errhandler_handle(handler)?)
        };
        Err(edge::raise_on(subject, error))
    })
}

pub fn file_delete(name: &Path, _: Info) -> Result<()> {
    mpi_io::delete(name)
}

pub fn file_set_size(file: &File, size: i64) -> Result<()> {
    file.set_size(agree(file.comm(), natural(size).argument("size"))?)
}

pub fn file_preallocate(file: &File, size: i64) -> Result<()> {
    file.preallocate(agree(file.comm(), natural(size).argument("size"))?)
}

pub fn file_get_size(file: &File) -> Result<u64> {
    file.size()
}

pub fn file_get_group(file: &File) -> Result<GroupObject> {
    Ok(GroupObject::of(file.comm()))
}

pub fn file_get_amode(file: &File) -> Result<c_int> {
    let access = match file.mode() {
        Mode { write: false, .. } => abi::MPI_MODE_RDONLY,
        Mode { read: false, .. } => abi::MPI_MODE_WRONLY,
        _ => abi::MPI_MODE_RDWR,
    };
    Ok(options(&mut file.mode())
        .iter()
        .filter(|option| *option.1)
        .fold(access, |all, option| all | option.0))
}

pub fn file_set_info(file: &File, info: Info) -> Result<()> {
    file.set_hints(&info);
    Ok(())
}

pub fn file_get_info(file: &File) -> Result<Info> {
    Ok(file.hints())
}

pub fn file_set_atomicity(file: &File, atomic: bool) -> Result<()> {
    file.set_atomic(atomic)
}

pub fn file_get_atomicity(file: &File) -> Result<bool> {
    Ok(file.is_atomic())
}

pub fn file_sync(file: &File) -> Result<()> {
    file.sync()
}
