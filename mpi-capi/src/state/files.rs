//! The open files, and what belongs to MPI-IO as a whole.

use std::ops::Deref;
use std::sync::Mutex;

use mpi_handles::{Kind, Pool};
use mpi_io::Representation;

use super::{Device, Handler, HandlerSlot};

pub type File = mpi_io::File<Device>;

/// A file with what the bindings keep beside it.
pub struct FileObject {
    pub file: File,
    pub errhandler: HandlerSlot,
}

impl Deref for FileObject {
    type Target = File;

    fn deref(&self) -> &File {
        &self.file
    }
}

pub static FILES: Pool<FileObject> = Pool::new(Kind::File);

/// The handler of `MPI_FILE_NULL`, which new files start with.
pub static DEFAULT_FILE_HANDLER: HandlerSlot = HandlerSlot::new(Handler::Return);

/// The data representations that the program has registered.
pub static DATAREPS: Mutex<Vec<Representation>> = Mutex::new(Vec::new());
