//! Callbacks written in C, C++ and Fortran. `H` is the type of a handle in C.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::OnceLock;

use crate::{Callbacks, Handle, Value};

/// `MPI_Comm_copy_attr_function` and its like.
pub type CCopy<H> =
    unsafe extern "C" fn(H, c_int, *mut c_void, *mut c_void, *mut c_void, *mut c_int) -> c_int;
/// `MPI_Comm_delete_attr_function` and its like.
pub type CDelete<H> = unsafe extern "C" fn(H, c_int, *mut c_void, *mut c_void) -> c_int;

/// A Fortran copy subroutine whose values and extra state have the type `I`.
pub type FortranCopy<I> =
    unsafe extern "C" fn(*mut i32, *mut i32, *mut I, *mut I, *mut I, *mut i32, *mut i32);
/// A Fortran delete subroutine whose value and extra state have the type `I`.
pub type FortranDelete<I> = unsafe extern "C" fn(*mut i32, *mut i32, *mut I, *mut I, *mut i32);

/// Calls its first argument, a copy callback in a convention that only the proxy knows.
pub type CopyProxy<H> = unsafe extern "C" fn(
    CCopy<H>,
    H,
    c_int,
    *mut c_void,
    *mut c_void,
    *mut *mut c_void,
    *mut c_int,
) -> c_int;
/// Calls its first argument, a delete callback in a convention that only the proxy knows.
pub type DeleteProxy<H> =
    unsafe extern "C" fn(CDelete<H>, H, c_int, *mut c_void, *mut c_void) -> c_int;

/// An object's handle in each language.
#[derive(Clone, Copy, Debug)]
pub struct Owner<H> {
    /// The handle in C.
    pub c: H,
    /// The handle in Fortran.
    pub fortran: i32,
}

/// The code, not zero, that a callback returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("it returned {0}")]
pub struct Code(pub i32);

impl Code {
    #[inline]
    fn check(code: i32) -> Result<(), Self> {
        if code == 0 { Ok(()) } else { Err(Self(code)) }
    }
}

/// The copy callback of a keyval.
#[derive(Clone, Copy, Debug)]
pub enum Copier<F> {
    /// `MPI_COMM_NULL_COPY_FN`: the duplicate gets no attribute.
    Null,
    /// `MPI_COMM_DUP_FN`: the duplicate gets the same value.
    Dup,
    /// The program's own function.
    User(F),
}

/// The copy callback, delete callback and extra state given to a keyval.
#[derive(Clone, Copy, Debug)]
pub enum Convention<H> {
    /// From C, or from C++ with [`Foreign::set_proxy`].
    C(Copier<CCopy<H>>, Option<CDelete<H>>, *mut c_void),
    /// From `MPI_KEYVAL_CREATE`, with default integers.
    Fortran77(Copier<FortranCopy<i32>>, Option<FortranDelete<i32>>, i32),
    /// From `MPI_COMM_CREATE_KEYVAL` and its like, with address-sized integers.
    Fortran90(Copier<FortranCopy<isize>>, Option<FortranDelete<isize>>, isize),
}

/// The [`Callbacks`] of a keyval that another language made.
///
/// Each callback sees a [`Value`] as its language reads it. A copy callback that returns what it was
/// shown keeps the value as it was, whichever language set it.
#[derive(Debug)]
pub struct Foreign<H> {
    convention: Convention<H>,
    proxies: OnceLock<(CopyProxy<H>, DeleteProxy<H>)>,
}

// SAFETY: the extra state is only passed on to the callbacks, which `new` allows on any thread.
unsafe impl<H> Send for Foreign<H> {}
// SAFETY: as for `Send`.
unsafe impl<H> Sync for Foreign<H> {}

impl<H> Foreign<H> {
    /// Wraps the program's functions.
    ///
    /// # Safety
    /// The functions must be safe to call in their convention, with their extra state and with any
    /// owner and value that the keyval is used with, on any thread that uses it.
    pub const unsafe fn new(convention: Convention<H>) -> Self {
        Self { convention, proxies: OnceLock::new() }
    }

    /// Has the C callbacks called through proxies, as C++ bindings need to wrap handles in classes.
    /// The first call for a keyval stands.
    ///
    /// # Safety
    /// What [`new`](Self::new) asks of the callbacks holds for the proxies instead.
    pub unsafe fn set_proxy(&self, copy: CopyProxy<H>, delete: DeleteProxy<H>) {
        self.proxies.get_or_init(|| (copy, delete));
    }
}

/// The integer type of one of the Fortran conventions.
trait Integer: Copy + Default + PartialEq {
    fn read(value: &Value) -> Self;
    fn store(self) -> Value;
}

impl Integer for i32 {
    fn read(value: &Value) -> Self {
        value.to_int()
    }

    fn store(self) -> Value {
        Value::from_int(self)
    }
}

impl Integer for isize {
    fn read(value: &Value) -> Self {
        value.to_aint()
    }

    fn store(self) -> Value {
        Value::from_aint(self)
    }
}

impl<F: Copy> Copier<F> {
    #[inline]
    fn fixed(self) -> Option<bool> {
        match self {
            Self::Null => Some(false),
            Self::Dup => Some(true),
            Self::User(_) => None,
        }
    }

    #[inline]
    fn run(
        self,
        value: &Value,
        call: impl FnOnce(F) -> Result<Option<Value>, Code>,
    ) -> Result<Option<Value>, Code> {
        match self {
            Self::Null => Ok(None),
            Self::Dup => Ok(Some(value.clone())),
            Self::User(function) => call(function),
        }
    }
}

fn copy_in_fortran<I: Integer>(
    copier: Copier<FortranCopy<I>>,
    (mut owner, mut key, mut extra): (i32, i32, I),
    value: &Value,
) -> Result<Option<Value>, Code> {
    copier.run(value, |copy| {
        let (mut old, mut new, mut flag, mut code) = (I::read(value), I::default(), 0, 0);
        // SAFETY: the maker of the `Foreign` vouched for the function. Every argument is a local.
        unsafe { copy(&mut owner, &mut key, &mut extra, &mut old, &mut new, &mut flag, &mut code) };
        Code::check(code)?;
        Ok((flag != 0).then(|| if new == I::read(value) { value.clone() } else { new.store() }))
    })
}

fn delete_in_fortran<I: Integer>(
    delete: FortranDelete<I>,
    (mut owner, mut key, mut extra): (i32, i32, I),
    value: &Value,
) -> i32 {
    let mut code = 0;
    // SAFETY: the maker of the `Foreign` vouched for the function. Every argument is a local.
    unsafe { delete(&mut owner, &mut key, &mut I::read(value), &mut extra, &mut code) };
    code
}

impl<H: Copy> Callbacks for Foreign<H> {
    type Owner = Owner<H>;
    type Value = Value;
    type Error = Code;

    #[inline]
    fn copy(&self, owner: Owner<H>, key: Handle, value: &Value) -> Result<Option<Value>, Code> {
        let key = key.raw();
        match self.convention {
            Convention::C(copier, _, extra) => copier.run(value, |copy| {
                let (old, mut new, mut flag) = (value.to_c(), ptr::null_mut(), 0);
                // SAFETY: the callers of `new` and `set_proxy` vouched for the functions.
                Code::check(unsafe {
                    match self.proxies.get() {
                        Some((proxy, _)) => {
                            proxy(copy, owner.c, key, extra, old, &mut new, &mut flag)
                        }
                        None => copy(owner.c, key, extra, old, (&raw mut new).cast(), &mut flag),
                    }
                })?;
                Ok((flag != 0).then(|| if new == old { value.clone() } else { Value::from_c(new) }))
            }),
            Convention::Fortran77(copier, _, extra) => {
                copy_in_fortran(copier, (owner.fortran, key, extra), value)
            }
            Convention::Fortran90(copier, _, extra) => {
                copy_in_fortran(copier, (owner.fortran, key, extra), value)
            }
        }
    }

    #[inline]
    fn fixed_copy(&self) -> Option<bool> {
        match self.convention {
            Convention::C(copier, ..) => copier.fixed(),
            Convention::Fortran77(copier, ..) => copier.fixed(),
            Convention::Fortran90(copier, ..) => copier.fixed(),
        }
    }

    #[inline]
    fn ignores_delete(&self) -> bool {
        use Convention::{C, Fortran77, Fortran90};
        matches!(self.convention, C(_, None, _) | Fortran77(_, None, _) | Fortran90(_, None, _))
    }

    #[inline]
    fn delete(&self, owner: Owner<H>, key: Handle, value: &Value) -> Result<(), Code> {
        let key = key.raw();
        Code::check(match self.convention {
            // SAFETY: the callers of `new` and `set_proxy` vouched for the functions.
            Convention::C(_, Some(delete), extra) => unsafe {
                match self.proxies.get() {
                    Some((_, proxy)) => proxy(delete, owner.c, key, value.to_c(), extra),
                    None => delete(owner.c, key, value.to_c(), extra),
                }
            },
            Convention::Fortran77(_, Some(delete), extra) => {
                delete_in_fortran(delete, (owner.fortran, key, extra), value)
            }
            Convention::Fortran90(_, Some(delete), extra) => {
                delete_in_fortran(delete, (owner.fortran, key, extra), value)
            }
            _ => 0,
        })
    }
}
