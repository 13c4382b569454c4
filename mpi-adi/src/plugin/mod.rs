//! The versioned table through which a device reaches a netmod in a shared library.
//!
//! The two sides may come from different compilers, so only C layouts cross, and neither side frees
//! what the other has allocated. The library exports [`Table::of`] its netmod under the name
//! [`SYMBOL`], and the device makes a [`Loaded`] from that.

mod exported;
mod loaded;

use std::ffi::{CStr, c_void};
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::sync::Arc;

pub use self::loaded::Loaded;
use crate::{
    Directory, Endpoint, Header, Netmod, ProcessName, Purpose, Rdma, RemoteAccess, Result, Secret,
    Settings, Span, Ticket,
};

/// The name of a library's table.
pub const SYMBOL: &CStr = c"FERRY_NETMOD";

/// Changes with the layout or the meaning of anything that crosses.
const VERSION: u64 = 1;

/// Writes all of its second argument with a frame's payload, from the offset that is its first.
pub type Fill<'a> = &'a mut dyn FnMut(usize, &mut [MaybeUninit<u8>]);

/// A netmod that a library can export.
pub trait Plugin: Netmod + Rdma + Sized {
    /// The netmod of process `me`, whose job has this secret.
    fn open(
        me: ProcessName,
        secret: Secret,
        directory: Arc<dyn Directory>,
        settings: &Settings,
    ) -> Result<Self>;

    /// [`Netmod::try_send`] of `len` bytes, without a datatype, which cannot cross.
    fn try_fill(&self, to: Endpoint, header: Header, len: usize, fill: Fill<'_>) -> bool;
}

/// The entry points of a library. Each but `open` takes what that has returned.
#[repr(C)]
pub struct Table {
    /// Comes first in every version.
    version: u64,
    /// Returns null after replying why.
    open: unsafe extern "C" fn(&Opening<'_>, Reply<'_>) -> Object,
    free: unsafe extern "C" fn(Object),
    send: unsafe extern "C" fn(Object, u32, &Head, usize, Callback<'_, Gap>) -> bool,
    poll: unsafe extern "C" fn(Object, Callback<'_, Report<'_>>) -> bool,
    /// A result below zero is an error, whose cause is the reply.
    obey: unsafe extern "C" fn(Object, Order<'_>, Reply<'_>) -> i64,
}

type Object = *const c_void;
type Reply<'a> = Callback<'a, Bytes<'a>>;

/// The calls that are too rare to need an entry of their own.
#[repr(C, u32)]
enum Order<'a> {
    MaxPayload,
    Descriptor,
    /// Replies with the address.
    Listen {
        network: bool,
    },
    Admit {
        secret: &'a [u8; 32],
        admitted: bool,
    },
    Expect {
        from: u32,
        into: Span,
        token: u64,
        grant: &'a mut [u64; 2],
    },
    Transfer {
        to: u32,
        grant: [u64; 2],
        data: Span,
        token: u64,
    },
    Flush,
    Tend,
    Arm,
    HangUp {
        peer: u32,
    },
    HangUpAll,
    Revive {
        peer: u32,
    },
    IsDrained,
    Close,
    Keep {
        lease: u64,
        memory: Span,
        purpose: Purpose,
    },
    Forget {
        lease: u64,
    },
    Access {
        peer: u32,
        access: RemoteAccess,
        ticket: &'a mut Ticket,
    },
    IsDone {
        peer: u32,
        ticket: Ticket,
    },
}

#[repr(C)]
struct Opening<'a> {
    me: [u8; 12],
    secret: [u8; 32],
    /// `NAME=VALUE` for each, with zero bytes between.
    settings: Bytes<'a>,
    /// Stays valid until the netmod is freed.
    directory: Object,
    /// A result below zero is a refusal.
    ask: unsafe extern "C" fn(Object, Question<'_>, Reply<'_>) -> i64,
}

/// The methods of a [`Directory`].
#[repr(C, u32)]
enum Question<'a> {
    /// Replies with a card, or with the cause of a refusal.
    Contact {
        peer: u32,
    },
    Endpoint {
        name: [u8; 12],
    },
    Lost {
        peer: u32,
        cause: Bytes<'a>,
    },
}

/// An [`Event`](crate::Event).
#[repr(C, u32)]
enum Report<'a> {
    Frame { from: u32, head: Head, payload: Bytes<'a> },
    Sent(u64),
    Received(u64),
}

/// A [`Header`].
#[derive(Clone, Copy)]
#[repr(C)]
struct Head {
    kind: u8,
    words: [u64; 3],
}

/// The arguments of a [`Fill`].
#[repr(C)]
struct Gap {
    offset: usize,
    start: *mut MaybeUninit<u8>,
    len: usize,
}

/// A slice.
#[derive(Clone, Copy)]
#[repr(C)]
struct Bytes<'a> {
    start: *const u8,
    len: usize,
    borrow: PhantomData<&'a [u8]>,
}

impl<'a> Bytes<'a> {
    fn of(bytes: &'a [u8]) -> Self {
        Self { start: bytes.as_ptr(), len: bytes.len(), borrow: PhantomData }
    }

    fn get(self) -> &'a [u8] {
        // SAFETY: `of` took the parts from a slice with this lifetime.
        unsafe { std::slice::from_raw_parts(self.start, self.len) }
    }
}

/// A borrowed closure. Its argument is valid only during the call.
#[repr(C)]
struct Callback<'a, T> {
    closure: *mut c_void,
    call: unsafe extern "C" fn(*mut c_void, *const c_void),
    borrow: PhantomData<&'a mut dyn FnMut(&T)>,
}

impl<'a, T> Callback<'a, T> {
    fn of<F: FnMut(&T)>(closure: &'a mut F) -> Self {
        unsafe extern "C" fn call<T, F: FnMut(&T)>(closure: *mut c_void, argument: *const c_void) {
            // SAFETY: `Callback::call` passes the borrowed `F` and a reference to a `T`.
            unsafe { (*closure.cast::<F>())(&*argument.cast()) }
        }
        Self { closure: (&raw mut *closure).cast(), call: call::<T, F>, borrow: PhantomData }
    }

    /// # Safety
    /// `argument` must be a `T` but for its lifetimes, and the closure must keep nothing of it.
    unsafe fn call<U>(&mut self, argument: &U) {
        // SAFETY: `of` paired the function with the closure.
        unsafe { (self.call)(self.closure, std::ptr::from_ref(argument).cast()) }
    }
}

impl Reply<'_> {
    /// Returns `result`, for a function to end with.
    fn with<R>(mut self, bytes: impl AsRef<[u8]>, result: R) -> R {
        // SAFETY: `with_reply` makes every reply, and its closure copies the bytes.
        unsafe { self.call(&Bytes::of(bytes.as_ref())) };
        result
    }
}

/// Makes a call, and returns what it replied beside its result.
#[inline]
fn with_reply<R>(call: impl FnOnce(Reply<'_>) -> R) -> (R, Vec<u8>) {
    let mut reply = Vec::new();
    let result = call(Callback::of(&mut |bytes: &Bytes<'_>| reply = bytes.get().into()));
    (result, reply)
}

fn failure(cause: &[u8]) -> crate::Error {
    crate::Error::new(crate::ErrorClass::Other, String::from_utf8_lossy(cause))
}

#[cfg(target_pointer_width = "64")]
mod layouts {
    use static_assertions::const_assert_eq;

    use super::*;

    const_assert_eq!(size_of::<Table>(), 48);
    const_assert_eq!(size_of::<Order<'_>>(), 64);
    const_assert_eq!(size_of::<Opening<'_>>(), 80);
    const_assert_eq!(size_of::<Question<'_>>(), 32);
    const_assert_eq!(size_of::<Report<'_>>(), 64);
    const_assert_eq!(size_of::<Gap>(), 24);
    const_assert_eq!(size_of::<Reply<'_>>(), 16);
}
