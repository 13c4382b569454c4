//! MPI's error classes, with a cause in words.

use std::{fmt, io};

/// The result of anything that can fail in an MPI way.
pub type Result<T, E = Error> = std::result::Result<T, E>;

macro_rules! classes {
    ($($variant:ident $name:literal $meaning:literal)*) => {
        /// An error class of the standard. The number that stands for it belongs to an ABI.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum ErrorClass {
            $(#[doc = concat!("`", $name, "`: ", $meaning, ".")] $variant,)*
            /// An error code that the program supplied, such as a callback's result.
            User(i32),
        }

        impl ErrorClass {
            /// Every predefined class.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name of its constant, such as `MPI_ERR_TRUNCATE`.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                    Self::User(_) => "user-defined error",
                }
            }

            /// What the class means, in a few words.
            pub const fn meaning(self) -> &'static str {
                match self {
                    $(Self::$variant => $meaning,)*
                    Self::User(_) => "an error that the program defined",
                }
            }
        }
    };
}

classes! {
    Access "MPI_ERR_ACCESS" "permission denied"
    Amode "MPI_ERR_AMODE" "invalid file access mode"
    Arg "MPI_ERR_ARG" "invalid argument"
    Assert "MPI_ERR_ASSERT" "invalid assertion"
    BadFile "MPI_ERR_BAD_FILE" "invalid file name"
    Base "MPI_ERR_BASE" "invalid base address"
    Buffer "MPI_ERR_BUFFER" "invalid buffer"
    Comm "MPI_ERR_COMM" "invalid communicator"
    Conversion "MPI_ERR_CONVERSION" "a data conversion function failed"
    Count "MPI_ERR_COUNT" "invalid count"
    Dims "MPI_ERR_DIMS" "invalid dimensions"
    Disp "MPI_ERR_DISP" "invalid displacement"
    DupDatarep "MPI_ERR_DUP_DATAREP" "the data representation is already defined"
    Errhandler "MPI_ERR_ERRHANDLER" "invalid error handler"
    File "MPI_ERR_FILE" "invalid file handle"
    FileExists "MPI_ERR_FILE_EXISTS" "the file exists"
    FileInUse "MPI_ERR_FILE_IN_USE" "the file is in use"
    Group "MPI_ERR_GROUP" "invalid group"
    InStatus "MPI_ERR_IN_STATUS" "the error codes are in the statuses"
    Info "MPI_ERR_INFO" "invalid info object"
    InfoKey "MPI_ERR_INFO_KEY" "invalid info key"
    InfoNokey "MPI_ERR_INFO_NOKEY" "no such info key"
    InfoValue "MPI_ERR_INFO_VALUE" "invalid info value"
    Intern "MPI_ERR_INTERN" "internal error"
    Io "MPI_ERR_IO" "input or output failed"
    Keyval "MPI_ERR_KEYVAL" "invalid attribute key"
    Locktype "MPI_ERR_LOCKTYPE" "invalid lock type"
    Name "MPI_ERR_NAME" "no such service name"
    NoMem "MPI_ERR_NO_MEM" "out of memory"
    NoSpace "MPI_ERR_NO_SPACE" "no space left"
    NoSuchFile "MPI_ERR_NO_SUCH_FILE" "no such file"
    NotSame "MPI_ERR_NOT_SAME" "the ranks disagree about a collective call"
    Op "MPI_ERR_OP" "invalid reduction operation"
    Other "MPI_ERR_OTHER" "an error of no other class"
    Pending "MPI_ERR_PENDING" "the request is still pending"
    Port "MPI_ERR_PORT" "invalid port name"
    ProcAborted "MPI_ERR_PROC_ABORTED" "a peer process has aborted"
    Quota "MPI_ERR_QUOTA" "quota exceeded"
    Rank "MPI_ERR_RANK" "invalid rank"
    ReadOnly "MPI_ERR_READ_ONLY" "read-only file or file system"
    Request "MPI_ERR_REQUEST" "invalid request"
    RmaAttach "MPI_ERR_RMA_ATTACH" "the memory cannot be attached"
    RmaConflict "MPI_ERR_RMA_CONFLICT" "conflicting accesses to a window"
    RmaFlavor "MPI_ERR_RMA_FLAVOR" "the wrong flavour of window"
    RmaRange "MPI_ERR_RMA_RANGE" "the access lies outside the window"
    RmaShared "MPI_ERR_RMA_SHARED" "the memory cannot be shared"
    RmaSync "MPI_ERR_RMA_SYNC" "wrong synchronisation of a window"
    Root "MPI_ERR_ROOT" "invalid root"
    Service "MPI_ERR_SERVICE" "the service name is not published"
    Session "MPI_ERR_SESSION" "invalid session"
    Size "MPI_ERR_SIZE" "invalid size"
    Spawn "MPI_ERR_SPAWN" "processes could not be started"
    Tag "MPI_ERR_TAG" "invalid tag"
    Topology "MPI_ERR_TOPOLOGY" "invalid topology"
    Truncate "MPI_ERR_TRUNCATE" "message truncated"
    Type "MPI_ERR_TYPE" "invalid datatype"
    Unknown "MPI_ERR_UNKNOWN" "unknown error"
    UnsupportedDatarep "MPI_ERR_UNSUPPORTED_DATAREP" "unsupported data representation"
    UnsupportedOperation "MPI_ERR_UNSUPPORTED_OPERATION" "unsupported operation"
    ValueTooLarge "MPI_ERR_VALUE_TOO_LARGE" "the value is too large to store"
    Win "MPI_ERR_WIN" "invalid window"
    Abi "MPI_ERR_ABI" "an error in the use of the ABI"
}

/// An error class with its cause. It is one pointer wide, so that success is cheap to return.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<(ErrorClass, String)>);

impl Error {
    /// `cause` is a clause without the call's name, which the caller's binding adds.
    #[cold]
    #[inline(never)]
    pub fn new(class: ErrorClass, cause: impl fmt::Display) -> Self {
        Self(Box::new((class, cause.to_string())))
    }

    /// The operating system refused what `attempt` describes ("cannot map a segment").
    #[cold]
    pub fn os(attempt: impl fmt::Display, error: io::Error) -> Self {
        let out_of_memory = error.kind() == io::ErrorKind::OutOfMemory;
        let class = if out_of_memory { ErrorClass::NoMem } else { ErrorClass::Other };
        Self::new(class, format_args!("{attempt}: {error}"))
    }

    /// Its class.
    pub fn class(&self) -> ErrorClass {
        self.0.0
    }

    /// What went wrong.
    pub fn cause(&self) -> &str {
        &self.0.1
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.cause(), self.class().name())
    }
}

impl std::error::Error for Error {}

/// Makes an [`Error`] from the name of its class and a format string.
///
/// The values named in the string are captured by value in a cold closure, so that a check on a
/// fast path does not force them into memory. Borrow those that are not `Copy` beforehand.
///
/// ```
/// let rank = 9;
/// let error = mpi_adi::error!(Rank, "there is no rank {rank}");
/// assert_eq!(error.to_string(), "there is no rank 9 (MPI_ERR_RANK)");
/// ```
#[macro_export]
macro_rules! error {
    ($class:ident, $($cause:tt)+) => {
        $crate::Error::lazily(move || {
            $crate::Error::new($crate::ErrorClass::$class, format_args!($($cause)+))
        })
    };
}

impl Error {
    #[doc(hidden)]
    #[cold]
    #[inline(never)]
    pub fn lazily(make: impl FnOnce() -> Self) -> Self {
        make()
    }
}
