//! The opaque handles as a C program holds them.

use mpi_handles::{Handle, Kind};

/// The integer of the same size as a handle that is an `int` in the MPICH ABI.
#[cfg(not(feature = "standard-abi"))]
type Word = u32;
#[cfg(feature = "standard-abi")]
type Word = usize;

/// What all handle types share.
///
/// In both ABIs the handle of an object that the program made is its pool's 32-bit [`Handle`];
/// only the predefined handles differ.
pub trait Opaque: Copy + Eq {
    /// The type's null handle.
    const NULL: Self;
    /// The name of the null handle in C.
    const NULL_NAME: &'static str;
    /// Whether this is the one type whose predefined objects are in its pool.
    const IS_COMM: bool = matches!(Self::NULL_NAME.as_bytes(), b"MPI_COMM_NULL");

    /// The handle's value, widened.
    fn value(self) -> usize;

    /// The handle with this value, narrowed.
    fn from_value(value: usize) -> Self;

    /// The handle in a pool. A value too wide for one gives a handle that no pool accepts.
    #[inline(always)]
    fn pooled(self) -> Handle {
        // The standard ABI's small constants lack the bits that make a handle a built-in one.
        match self.value().wrapping_sub(Self::NULL.value() + 1) {
            index @ 0..2 if super::IS_STANDARD && Self::IS_COMM => {
                Handle::builtin(Kind::Comm, index as u32)
            }
            _ => Handle::from_raw(u32::try_from(self.value()).unwrap_or(0) as i32),
        }
    }

    /// The C form of a pool's handle.
    #[inline(always)]
    fn from_pooled(handle: Handle) -> Self {
        Self::from_value(handle.raw() as u32 as usize)
    }
}

macro_rules! handles {
    ($($name:ident($word:ty) $(= $null:ident)?,)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub struct $name($word);

        impl $name {
            #[inline(always)]
            pub const fn from_bits(bits: u32) -> Self {
                Self(bits as $word)
            }

            /// The handle as 32 bits; zero, which is never a live handle, if it is wider.
            #[inline(always)]
            pub const fn bits(self) -> u32 {
                if self.0 as u32 as $word == self.0 { self.0 as u32 } else { 0 }
            }
        }

        $(impl Opaque for $name {
            const NULL: Self = super::$null;
            const NULL_NAME: &'static str = stringify!($null);

            #[inline(always)]
            fn value(self) -> usize {
                self.0 as usize
            }

            #[inline(always)]
            fn from_value(value: usize) -> Self {
                Self(value as $word)
            }
        })?
    )*};
}

handles! {
    Comm(Word) = MPI_COMM_NULL,
    Datatype(Word) = MPI_DATATYPE_NULL,
    Errhandler(Word) = MPI_ERRHANDLER_NULL,
    File(usize) = MPI_FILE_NULL,
    Group(Word) = MPI_GROUP_NULL,
    Info(Word) = MPI_INFO_NULL,
    Message(Word) = MPI_MESSAGE_NULL,
    Op(Word) = MPI_OP_NULL,
    Request(Word) = MPI_REQUEST_NULL,
    Session(Word) = MPI_SESSION_NULL,
    Win(Word) = MPI_WIN_NULL,
    TEnum(usize) = MPI_T_ENUM_NULL,
    TCvarHandle(usize) = MPI_T_CVAR_HANDLE_NULL,
    TPvarHandle(usize) = MPI_T_PVAR_HANDLE_NULL,
    TPvarSession(usize) = MPI_T_PVAR_SESSION_NULL,
    TEventRegistration(usize),
    TEventInstance(usize),
}
