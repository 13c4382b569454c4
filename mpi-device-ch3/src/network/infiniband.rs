//! Opens the InfiniBand netmod, whose library links libibverbs and so stays apart from this one.

use std::ffi::{CStr, CString, OsStr};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::ptr::NonNull;
use std::sync::Arc;

use mpi_adi::plugin::{Loaded, SYMBOL};
use mpi_adi::{
    Contact, Directory, Endpoint, ProcessName, Result, Secret, Settings, error, infiniband,
};

use super::address;
use super::book::Book;

const LIBRARY: &str = "libferry-ib.so";

/// Whether the kernel offers this process any verbs device.
pub fn has_device() -> bool {
    let mut files = std::fs::read_dir("/dev/infiniband").into_iter().flatten().flatten();
    files.any(|file| file.file_name().as_bytes().starts_with(b"uverbs"))
}

/// The library beside the one that holds this code.
fn library() -> Option<PathBuf> {
    // SAFETY: zeros are a valid `Dl_info`, and after a success its name is a string.
    let own = unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(SYMBOL.as_ptr().cast(), &raw mut found) != 0).then_some(())?;
        CStr::from_ptr(found.dli_fname)
    };
    let own = Path::new(OsStr::from_bytes(own.to_bytes())).canonicalize().ok()?;
    Some(own.with_file_name(LIBRARY)).filter(|path| path.exists())
}

pub fn open(me: (ProcessName, Secret), book: &Arc<Book>, settings: &Settings) -> Result<Loaded> {
    if !has_device() {
        return Err(error!(Other, "this host has no verbs device in /dev/infiniband"));
    }
    let path = library().and_then(|path| CString::new(path.into_os_string().into_vec()).ok());
    let path = path.ok_or_else(|| error!(Other, "this Ferry was built without {LIBRARY}"))?;
    // SAFETY: the library is part of this installation and is never closed, and the loader has a
    // message after each failure.
    unsafe {
        let library = NonNull::new(libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL));
        let table = library.and_then(|it| NonNull::new(libc::dlsym(it.as_ptr(), SYMBOL.as_ptr())));
        let Some(table) = table else {
            let cause = CStr::from_ptr(libc::dlerror()).to_string_lossy();
            return Err(error!(Other, "cannot load {LIBRARY}: {cause}"));
        };
        let directory = Arc::new(InfinibandPages(book.clone()));
        Loaded::open(table.cast(), me, directory, (settings, infiniband::SETTINGS))
    }
}

/// The book, with the other part of each address.
struct InfinibandPages(Arc<Book>);

impl Directory for InfinibandPages {
    fn contact(&self, peer: Endpoint) -> Result<Contact> {
        let contact = self.0.card(peer)?.contact;
        Ok(Contact { address: address::split(&contact.address).ib.into(), ..contact })
    }

    fn endpoint(&self, name: ProcessName) -> Option<Endpoint> {
        self.0.endpoint(name)
    }

    fn lost(&self, peer: Endpoint, cause: &str) {
        self.0.lost(peer, cause);
    }
}
