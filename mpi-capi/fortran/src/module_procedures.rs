//! The procedures that have no counterpart in C, under our modules' names and under MPICH's.

use crate::arguments::{Address, store};
use crate::constants::MPI_SUCCESS;
use crate::sections;

fn succeed(ierror: Option<&mut i32>) {
    if let Some(ierror) = ierror {
        *ierror = MPI_SUCCESS;
    }
}

/// Gives a symbol a second name for each `middle`.
macro_rules! family {
    ($target:literal, $prefix:literal [$($middle:ident)*] $suffix:literal) => {
        core::arch::global_asm!(concat!($(
            ".weak ", $prefix, stringify!($middle), $suffix,
            "\n.set ", $prefix, stringify!($middle), $suffix, ", ", $target, "\n",
        )*));
    };
}

#[unsafe(no_mangle)]
extern "C" fn mpir_equal_(a: &i32, b: &i32) -> i32 {
    (a == b).into()
}

#[unsafe(no_mangle)]
extern "C" fn mpir_unequal_(a: &i32, b: &i32) -> i32 {
    (a != b).into()
}

macro_rules! comparisons {
    ($($target:literal: $($prefix:literal $suffix:literal),*;)*) => {$($(
        family!($target, $prefix [comm datatype errhandler file group info message op request session win] $suffix);
    )*)*};
}

comparisons! {
    "mpir_equal_": "mpir_" "_eq_", "__mpi_constants_MOD_" "eq", "__mpi_f08_types_MOD_mpi_" "_eq",
        "__mpi_f08_types_MOD_mpi_" "_f08_eq_f", "__mpi_f08_types_MOD_mpi_" "_f_eq_f08";
    "mpir_unequal_": "mpir_" "_neq_", "__mpi_constants_MOD_" "neq", "__mpi_f08_types_MOD_mpi_" "_neq",
        "__mpi_f08_types_MOD_mpi_" "_f08_neq_f", "__mpi_f08_types_MOD_mpi_" "_f_neq_f08";
}

/// `MPI_SIZEOF` of anything that comes with a descriptor.
#[unsafe(no_mangle)]
unsafe extern "C" fn mpir_sizeof_(x: Address, size: &mut i32, ierror: Option<&mut i32>) {
    // SAFETY: the crate's contract.
    *size = unsafe { sections::element_len(x) } as i32;
    succeed(ierror);
}

macro_rules! sizeofs {
    ($($prefix:literal $suffix:literal),*) => {$(
        family!("mpir_sizeof_", $prefix [
            logical xint8 xint16 xint32 xint64 xint128 xreal32 xreal64 xreal128 xcomplex32 xcomplex64 xcomplex128
        ] $suffix);
        family!("mpir_sizeof_1_", $prefix [character] $suffix);
    )*};
}

sizeofs!("mpir_sizeof_" "_", "__mpi_f08_types_MOD_mpi_sizeof_" "");

/// `MPI_SIZEOF` where the name tells the size.
macro_rules! fixed_sizeofs {
    ($($size:literal $symbol:literal $types:tt,)*) => {$(
        const _: () = {
            #[unsafe(export_name = $symbol)]
            extern "C" fn sizeof(_: Address, size: &mut i32, ierror: Option<&mut i32>) {
                *size = $size;
                succeed(ierror);
            }
        };
        family!($symbol, "__mpi_sizeofs_MOD_mpi_sizeof_" $types "");
    )*};
}

fixed_sizeofs! {
    1 "mpir_sizeof_1_" [ch chv ch1 ch1v i1 i1v],
    2 "mpir_sizeof_2_" [i2 i2v],
    4 "mpir_sizeof_4_" [i iv l lv r rv i4 i4v l4 l4v r4 r4v],
    8 "mpir_sizeof_8_" [d dv cx cxv i8 i8v r8 r8v cx8 cx8v],
    16 "mpir_sizeof_16_" [cx16 cx16v],
}

/// Does its work by being a call that the compiler cannot see into.
#[unsafe(no_mangle)]
extern "C" fn mpi_f_sync_reg_(_: Address) {}

alias!(mpi_f_sync_reg_: mpi_f_sync_reg__ mpi_f_sync_reg mpi_f_sync_reg_f08ts_ pmpi_f_sync_reg_ pmpir_f_sync_reg_f08ts_);

#[unsafe(no_mangle)]
extern "C" fn mpir_copy_status_(from: &[i32; 5], to: &mut [i32; 5], ierror: Option<&mut i32>) {
    *to = *from;
    succeed(ierror);
}

family!("mpir_copy_status_", "__mpi_f08_types_MOD_" [
    mpi_status_f2f08 mpi_status_f082f mpi_status_c2f08 mpi_status_f082c
    pmpi_status_f2f08 pmpi_status_f082f pmpi_status_c2f08 pmpi_status_f082c
] "");

/// Defines the predefined copy callbacks for attribute values of one type.
macro_rules! dup_fn {
    ($name:ident, $value:ty) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            _object: Address,
            _keyval: Address,
            _extra_state: Address,
            value_in: *const $value,
            value_out: Address,
            flag: &mut i32,
            ierror: Option<&mut i32>,
        ) {
            // SAFETY: the crate's contract.
            unsafe { store(value_out, *value_in) };
            *flag = 1;
            succeed(ierror);
        }
    };
}

dup_fn!(mpi_dup_fn_, i32);
dup_fn!(mpi_comm_dup_fn_, isize);

#[unsafe(no_mangle)]
extern "C" fn mpi_null_copy_fn_(
    _object: Address,
    _keyval: Address,
    _extra_state: Address,
    _value_in: Address,
    _value_out: Address,
    flag: &mut i32,
    ierror: Option<&mut i32>,
) {
    *flag = 0;
    succeed(ierror);
}

#[unsafe(no_mangle)]
extern "C" fn mpi_null_delete_fn_(
    _object: Address,
    _keyval: Address,
    _value: Address,
    _extra_state: Address,
    ierror: Option<&mut i32>,
) {
    succeed(ierror);
}

/// Never called: its address says that a data representation needs no conversion.
#[unsafe(no_mangle)]
extern "C" fn mpi_conversion_fn_null_() {}

macro_rules! callbacks {
    ($($prefix:literal $suffix:literal),*) => {$(
        family!("mpi_comm_dup_fn_", $prefix [type_dup_fn win_dup_fn] $suffix);
        family!("mpi_null_copy_fn_", $prefix [comm_null_copy_fn type_null_copy_fn win_null_copy_fn] $suffix);
        family!("mpi_null_delete_fn_", $prefix [comm_null_delete_fn type_null_delete_fn win_null_delete_fn] $suffix);
        family!("mpi_conversion_fn_null_", $prefix [conversion_fn_null_c] $suffix);
    )*};
}

callbacks!("mpi_" "_", "__mpi_f08_callbacks_MOD_mpi_" "");
alias!(mpi_comm_dup_fn_: __mpi_f08_callbacks_MOD_mpi_comm_dup_fn);
alias!(mpi_conversion_fn_null_: __mpi_f08_callbacks_MOD_mpi_conversion_fn_null);

/// What gfortran needs to know of a type to hold it in a `class(*)` variable.
#[repr(C)]
struct TypeTable {
    hash: i32,
    size: usize,
    extends: usize,
    initial: &'static [i32; 5],
    copy: unsafe extern "C" fn(Address, Address),
    finalise_and_deallocate: [usize; 2],
}

unsafe extern "C" fn copy<const SIZE: usize>(from: Address, to: Address) {
    // SAFETY: gfortran passes two objects of the table's type.
    unsafe { to.copy_from(from, SIZE) }
}

macro_rules! type_tables {
    ($($name:ident $size:literal $hash:literal)*) => {$(
        type_tables!(@one "mpi_f08_types" $name $size $hash);
        type_tables!(@one "mpi_constants" $name $size $hash);
    )*};
    (@one $module:literal $name:ident $size:literal $hash:literal) => {
        const _: () = {
            #[unsafe(export_name = concat!("__", $module, "_MOD___vtab_", $module, "_Mpi_", stringify!($name)))]
            static TABLE: TypeTable = TypeTable {
                hash: $hash,
                size: $size,
                extends: 0,
                initial: &[0; 5],
                copy: copy::<$size>,
                finalise_and_deallocate: [0; 2],
            };
        };
    };
}

// The hashes need only differ: a program cannot name these interoperable types in `select type`.
type_tables! {
    status 20 1 comm 4 2 datatype 4 3 errhandler 4 4 file 4 5 group 4 6
    info 4 7 message 4 8 op 4 9 request 4 10 session 4 11 win 4 12
}
