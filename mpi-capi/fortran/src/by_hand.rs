//! The procedures whose callbacks or attribute values need more than a conversion for each argument.
//!
//! Each has the name of its row, and gets the row's C function and then Fortran's arguments.

use std::mem::transmute;

use crate::arguments::{Address, NULL, store, value};
use crate::constants::MPI_SUCCESS;
use crate::strings;

/// An attribute remembers the language that set it, so these go to C functions of their own.
macro_rules! attributes {
    ($($create:ident $c_create:ident, $set:ident $c_set:ident, $get:ident $c_get:ident: $integer:ty;)*) => {$(
        #[allow(non_snake_case)]
        mod $c_set {
            unsafe extern "C" {
                pub fn $c_create(copy: super::Address, delete: super::Address, keyval: super::Address, state: $integer) -> i32;
                pub fn $c_set(object: i32, keyval: i32, value: $integer) -> i32;
                pub fn $c_get(object: i32, keyval: i32, value: &mut isize, flag: super::Address) -> i32;
            }
        }

        pub unsafe fn $create(_: Address, copy: Address, delete: Address, keyval: Address, state: Address) -> i32 {
            // SAFETY: the crate's contract.
            unsafe { $c_set::$c_create(copy, delete, keyval, value(state)) }
        }

        pub unsafe fn $set(_: Address, object: Address, keyval: Address, attribute: Address) -> i32 {
            // SAFETY: the crate's contract.
            unsafe { $c_set::$c_set(value(object), value(keyval), value(attribute)) }
        }

        pub unsafe fn $get(_: Address, object: Address, keyval: Address, attribute: Address, flag: Address) -> i32 {
            let mut found = 0;
            // SAFETY: the crate's contract.
            unsafe {
                let code = $c_set::$c_get(value(object), value(keyval), &mut found, flag);
                if code == MPI_SUCCESS && value::<i32>(flag) != 0 {
                    store(attribute, found as $integer);
                }
                code
            }
        }
    )*};
}

attributes! {
    comm_create_keyval PMPIX_Comm_create_keyval_fortran, comm_set_attr PMPIX_Comm_set_attr_fortran,
        comm_get_attr PMPIX_Comm_get_attr_fortran: isize;
    type_create_keyval PMPIX_Type_create_keyval_fortran, type_set_attr PMPIX_Type_set_attr_fortran,
        type_get_attr PMPIX_Type_get_attr_fortran: isize;
    win_create_keyval PMPIX_Win_create_keyval_fortran, win_set_attr PMPIX_Win_set_attr_fortran,
        win_get_attr PMPIX_Win_get_attr_fortran: isize;
    keyval_create PMPIX_Keyval_create_fortran, attr_put PMPIX_Attr_put_fortran,
        attr_get PMPIX_Comm_get_attr_fortran: i32;
}

/// Three subroutines, and the variable that the program gave as their extra state.
pub struct Callbacks([Address; 3], Address);

/// Runs a subroutine whose last argument is its error code.
fn code_of(subroutine: impl FnOnce(&mut i32)) -> i32 {
    let mut code = MPI_SUCCESS;
    subroutine(&mut code);
    code
}

pub unsafe fn grequest_start(
    c: unsafe extern "C" fn(Address, Address, Address, *mut Callbacks, Address) -> i32,
    query_fn: Address,
    free_fn: Address,
    cancel_fn: Address,
    extra_state: Address,
    request: Address,
) -> i32 {
    type Subroutine = extern "C" fn(Address, Address, &mut i32);

    unsafe extern "C" fn query(own: &Callbacks, status: Address) -> i32 {
        // SAFETY: the standard gives the subroutine these arguments.
        code_of(|code| unsafe { transmute::<_, Subroutine>(own.0[0])(own.1, status, code) })
    }
    unsafe extern "C" fn free(own: Box<Callbacks>) -> i32 {
        // SAFETY: as above.
        code_of(|code| unsafe {
            transmute::<_, extern "C" fn(Address, &mut i32)>(own.0[1])(own.1, code)
        })
    }
    unsafe extern "C" fn cancel(own: &Callbacks, mut complete: i32) -> i32 {
        // SAFETY: as above.
        code_of(|code| unsafe {
            transmute::<_, Subroutine>(own.0[2])(own.1, (&raw mut complete).cast(), code)
        })
    }

    let own = Box::into_raw(Box::new(Callbacks([query_fn, free_fn, cancel_fn], extra_state)));
    // SAFETY: the crate's contract. `free` is the request's last callback, and takes the box.
    unsafe { c(query as Address, free as Address, cancel as Address, own, request) }
}

type RegisterDatarep =
    unsafe extern "C" fn(Address, Address, Address, Address, *mut Callbacks) -> i32;

macro_rules! register_datarep {
    ($($name:ident $count:ty),*) => {$(
        pub unsafe fn $name(
            c: RegisterDatarep,
            name: Address,
            read: Address,
            write: Address,
            extent: Address,
            extra_state: Address,
            name_length: usize,
        ) -> i32 {
            // A data representation lasts as long as the process.
            let own = Box::into_raw(Box::new(Callbacks([read, write, extent], extra_state)));
            let read = unless_null(read, convert::<$count, 0> as Address);
            let write = unless_null(write, convert::<$count, 1> as Address);
            // SAFETY: the crate's contract.
            unsafe { c(strings::Input::new(name, name_length).address(), read, write, file_extent as Address, own) }
        }
    )*};
}

register_datarep!(register_datarep i32, register_datarep_c i64);

fn unless_null(subroutine: Address, proxy: Address) -> Address {
    // Through the loader, which may have put the program's own stub in its place.
    unsafe extern "C" {
        fn mpi_conversion_fn_null_();
        fn mpi_conversion_fn_null_c_();
    }
    let nulls = [mpi_conversion_fn_null_ as Address, mpi_conversion_fn_null_c_ as Address];
    if nulls.contains(&subroutine) { NULL } else { proxy }
}

unsafe extern "C" fn convert<C, const WHICH: usize>(
    user: Address,
    mut datatype: i32,
    mut count: C,
    file: Address,
    mut position: i64,
    own: &Callbacks,
) -> i32 {
    type Conversion<C> =
        extern "C" fn(Address, &mut i32, &mut C, Address, &mut i64, Address, &mut i32);
    // SAFETY: the standard gives the subroutine these arguments.
    let subroutine = unsafe { transmute::<Address, Conversion<C>>(own.0[WHICH]) };
    code_of(|code| subroutine(user, &mut datatype, &mut count, file, &mut position, own.1, code))
}

unsafe extern "C" fn file_extent(mut datatype: i32, extent: Address, own: &Callbacks) -> i32 {
    // SAFETY: the standard gives the subroutine these arguments.
    let subroutine =
        unsafe { transmute::<_, extern "C" fn(&mut i32, Address, Address, &mut i32)>(own.0[2]) };
    code_of(|code| subroutine(&mut datatype, extent, own.1, code))
}
