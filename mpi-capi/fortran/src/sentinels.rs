//! The variables whose addresses stand for `MPI_IN_PLACE` and its kin.
//!
//! A program has its own copy of each common block, which the loader puts in the place of ours.
//! They are defined in assembly so that the compiler cannot assume otherwise.

use crate::arguments::Address;

macro_rules! variables {
    ($($name:ident = $symbol:literal [$bytes:literal],)*) => {
        core::arch::global_asm!(concat!(".pushsection .bss\n", $(
            ".globl ", $symbol, "\n.type ", $symbol, ", %object\n.size ", $symbol, ", ", $bytes,
            "\n.balign 32\n", $symbol, ": .zero ", $bytes, "\n",
        )* ".popsection"));
        unsafe extern "C" {
            $(#[link_name = $symbol] static mut $name: [u8; $bytes];)*
        }
    };
}

variables! {
    BUFFERS = "mpipriv1_" [28],
    ARRAYS = "mpipriv2_" [24],
    ARGUMENTS = "mpiprivc_" [2],
    UNWEIGHTED = "mpifcmb5_" [4],
    WEIGHTS_EMPTY = "mpifcmb9_" [4],
    AUTOMATIC = "mpifcmba_" [4],
    F08_BOTTOM = "MPIR_F08_MPI_BOTTOM" [4],
    F08_IN_PLACE = "MPIR_F08_MPI_IN_PLACE" [4],
    F08_ARGV = "__mpi_f08_link_constants_MOD_mpi_argv_null" [1],
    F08_ARGVS = "__mpi_f08_link_constants_MOD_mpi_argvs_null" [1],
    F08_ERRCODES = "__mpi_f08_link_constants_MOD_mpi_errcodes_ignore" [4],
    F08_UNWEIGHTED = "__mpi_f08_link_constants_MOD_mpi_unweighted" [4],
    F08_WEIGHTS_EMPTY = "__mpi_f08_link_constants_MOD_mpi_weights_empty" [4],
    F08_AUTOMATIC = "__mpi_f08_link_constants_MOD_mpi_buffer_automatic" [4],
}

unsafe extern "C" {
    static mut MPIR_F08_MPI_STATUS_IGNORE_OBJ: [u8; 20];
    static mut MPIR_F08_MPI_STATUSES_IGNORE_OBJ: [u8; 20];
    static mut MPI_F_STATUS_IGNORE: Address;
    static mut MPI_F_STATUSES_IGNORE: Address;
}

macro_rules! sentinels {
    ($($name:ident = $block:ident + $offset:literal, $f08:ident;)*) => {$(
        /// Its address in `mpif.h` and in `mpi_f08`.
        #[inline(always)]
        pub fn $name() -> [Address; 2] {
            [(&raw mut $block).wrapping_byte_add($offset).cast(), (&raw mut $f08).cast()]
        }
    )*};
}

sentinels! {
    bottom = BUFFERS + 0, F08_BOTTOM;
    in_place = BUFFERS + 4, F08_IN_PLACE;
    status_ignore = BUFFERS + 8, MPIR_F08_MPI_STATUS_IGNORE_OBJ;
    statuses_ignore = ARRAYS + 0, MPIR_F08_MPI_STATUSES_IGNORE_OBJ;
    errcodes_ignore = ARRAYS + 20, F08_ERRCODES;
    argvs_null = ARGUMENTS + 0, F08_ARGVS;
    argv_null = ARGUMENTS + 1, F08_ARGV;
    unweighted = UNWEIGHTED + 0, F08_UNWEIGHTED;
    weights_empty = WEIGHTS_EMPTY + 0, F08_WEIGHTS_EMPTY;
    buffer_automatic = AUTOMATIC + 0, F08_AUTOMATIC;
}

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = tell_c;

extern "C" fn tell_c() {
    // SAFETY: the loader runs this before any code can read them.
    unsafe {
        MPI_F_STATUS_IGNORE = status_ignore()[0];
        MPI_F_STATUSES_IGNORE = statuses_ignore()[0];
    }
}
