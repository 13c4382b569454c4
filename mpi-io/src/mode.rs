//! How a file is opened.

use mpi_adi::{Result, error};

use crate::Direction;

/// The `amode` of `MPI_File_open`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mode {
    /// It may be read.
    pub read: bool,
    /// It may be written.
    pub write: bool,
    /// Create it if it does not exist.
    pub create: bool,
    /// With `create`: fail if it exists.
    pub exclusive: bool,
    /// Delete it when it is closed.
    pub delete_on_close: bool,
    /// Nobody else has it open. This changes nothing.
    pub unique: bool,
    /// Only the shared pointer is used.
    pub sequential: bool,
    /// The pointers start at its end.
    pub append: bool,
}

impl Mode {
    /// Reading a file that exists.
    pub fn read_only() -> Self {
        Self { read: true, ..Self::default() }
    }

    /// Reading and writing a file, which is created if need be.
    pub fn create() -> Self {
        Self { write: true, create: true, ..Self::read_only() }
    }

    #[inline]
    pub(crate) fn allows(self, direction: Direction) -> bool {
        match direction {
            Direction::Read => self.read,
            Direction::Write => self.write,
        }
    }

    pub(crate) fn check(self) -> Result<()> {
        Err(match self {
            Self { read: false, write: false, .. } => {
                error!(Amode, "the mode allows neither reading nor writing")
            }
            Self { write: false, create, exclusive, .. } if create || exclusive => {
                error!(Amode, "MPI_MODE_RDONLY does not go with MPI_MODE_CREATE or MPI_MODE_EXCL")
            }
            Self { read: true, write: true, sequential: true, .. } => {
                error!(Amode, "MPI_MODE_RDWR does not go with MPI_MODE_SEQUENTIAL")
            }
            _ => return Ok(()),
        })
    }

    /// A number that tells modes apart.
    pub(crate) fn bits(self) -> u64 {
        let Self { read, write, create, exclusive, delete_on_close, unique, sequential, append } =
            self;
        let flags = [read, write, create, exclusive, delete_on_close, unique, sequential, append];
        u64::from_le_bytes(flags.map(u8::from))
    }
}
