//! The 32-bit name of an object.

use std::fmt;

/// The type of object that a [`Handle`] names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Kind {
    /// A communicator.
    Comm = 0x1,
    /// A group.
    Group = 0x2,
    /// A datatype.
    Datatype = 0x3,
    /// A file.
    File = 0x4,
    /// An error handler.
    Errhandler = 0x5,
    /// A reduction operation.
    Op = 0x6,
    /// An info object.
    Info = 0x7,
    /// A window.
    Win = 0x8,
    /// An attribute key.
    Keyval = 0x9,
    /// A matched message. MPICH's two predefined messages carry [`Kind::Request`].
    Message = 0xa,
    /// A request.
    Request = 0xb,
    /// An object of a type that this list does not name.
    Other = 0xc,
    /// A class of generalized requests.
    RequestClass = 0xd,
    /// A session.
    Session = 0xe,
    /// A stream.
    Stream = 0xf,
}

impl Kind {
    const NAMED: [(Kind, &str); 15] = [
        (Kind::Comm, "communicator"),
        (Kind::Group, "group"),
        (Kind::Datatype, "datatype"),
        (Kind::File, "file"),
        (Kind::Errhandler, "error handler"),
        (Kind::Op, "operation"),
        (Kind::Info, "info object"),
        (Kind::Win, "window"),
        (Kind::Keyval, "keyval"),
        (Kind::Message, "message"),
        (Kind::Request, "request"),
        (Kind::Other, "object"),
        (Kind::RequestClass, "request class"),
        (Kind::Session, "session"),
        (Kind::Stream, "stream"),
    ];
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(Self::NAMED[*self as usize - 1].1)
    }
}

/// Where the object behind a [`Handle`] is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Storage {
    /// Nowhere: a null handle.
    Null = 0,
    /// A predefined object, whose handle is a constant.
    Builtin = 1,
    /// A pool's preallocated array.
    Direct = 2,
    /// A block that a pool allocated when its array was full.
    Indirect = 3,
}

/// A name for an object: from the top, 2 bits of [`Storage`], 4 of [`Kind`] and 26 of index.
///
/// Every bit pattern is a `Handle`. Only a [`Pool`](crate::Pool) can say whether it names anything.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(transparent)]
pub struct Handle(u32);

static_assertions::assert_eq_size!(Handle, std::ffi::c_int);

impl Handle {
    /// The width of the index.
    pub const INDEX_BITS: u32 = 26;

    /// Puts a handle together.
    ///
    /// # Panics
    /// If `index` needs more than [`INDEX_BITS`](Self::INDEX_BITS).
    #[inline]
    pub const fn new(storage: Storage, kind: Kind, index: u32) -> Self {
        assert!(index >> Self::INDEX_BITS == 0, "a handle's index has 26 bits");
        Self((storage as u32) << 30 | (kind as u32) << Self::INDEX_BITS | index)
    }

    /// The null handle of `kind`.
    pub const fn null(kind: Kind) -> Self {
        Self::new(Storage::Null, kind, 0)
    }

    /// The handle of a predefined object. Panics as [`new`](Self::new) does.
    pub const fn builtin(kind: Kind, index: u32) -> Self {
        Self::new(Storage::Builtin, kind, index)
    }

    /// The handle that C code holds as `raw`.
    #[inline]
    pub const fn from_raw(raw: i32) -> Self {
        Self(raw as u32)
    }

    /// The `int` that C code holds.
    #[inline]
    pub const fn raw(self) -> i32 {
        self.0 as i32
    }

    /// The top two bits.
    #[inline]
    pub const fn storage(self) -> Storage {
        match self.0 >> 30 {
            0 => Storage::Null,
            1 => Storage::Builtin,
            2 => Storage::Direct,
            _ => Storage::Indirect,
        }
    }

    /// The kind, unless its bits are zero.
    #[inline]
    pub const fn kind(self) -> Option<Kind> {
        match (self.0 >> Self::INDEX_BITS) & 0xf {
            0 => None,
            bits => Some(Kind::NAMED[bits as usize - 1].0),
        }
    }

    /// The low 26 bits.
    #[inline]
    pub const fn index(self) -> u32 {
        self.0 & ((1 << Self::INDEX_BITS) - 1)
    }
}

impl fmt::Display for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#010x}", self.0)
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Handle({self})")
    }
}
