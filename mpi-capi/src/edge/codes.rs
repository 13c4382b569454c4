//! Turns errors into the numbers that C sees, and those back into words.
//!
//! A code has its class in the low bits and a serial number above, under which the message is kept
//! for a while.

use core::ffi::c_int;
use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard};

use mpi_adi::{Error, ErrorClass};
use mpi_core::ErrorCodes;
use mpi_handles::locked;

use crate::abi;

const CLASS_BITS: u32 = 7;
const LAST_SERIAL: c_int = abi::MPI_ERR_LASTCODE >> CLASS_BITS;
/// How many of the latest messages `MPI_Error_string` can give in full.
const KEPT: usize = 100;

static RECENT: Mutex<VecDeque<(c_int, String)>> = Mutex::new(VecDeque::new());

static ADDED: Mutex<ErrorCodes> = Mutex::new(ErrorCodes::new(abi::MPI_ERR_LASTCODE));

/// The classes and codes that the program has added.
pub fn added() -> MutexGuard<'static, ErrorCodes> {
    locked(&ADDED)
}

/// The class of any code that the program can have got, `MPI_SUCCESS` included.
pub fn class_number(code: c_int) -> Option<c_int> {
    let success = (code == abi::MPI_SUCCESS).then_some(code);
    success.or(class(code).map(number)).or_else(|| added().class(code))
}

/// What such a code means.
pub fn text(code: c_int) -> Option<String> {
    let success = (code == abi::MPI_SUCCESS).then(|| "no error (MPI_SUCCESS)".into());
    success.or(message(code)).or_else(|| added().text(code).map(String::from))
}

/// The ABI's number for a class.
pub fn number(class: ErrorClass) -> c_int {
    match class {
        ErrorClass::Access => abi::MPI_ERR_ACCESS,
        ErrorClass::Amode => abi::MPI_ERR_AMODE,
        ErrorClass::Arg => abi::MPI_ERR_ARG,
        ErrorClass::Assert => abi::MPI_ERR_ASSERT,
        ErrorClass::BadFile => abi::MPI_ERR_BAD_FILE,
        ErrorClass::Base => abi::MPI_ERR_BASE,
        ErrorClass::Buffer => abi::MPI_ERR_BUFFER,
        ErrorClass::Comm => abi::MPI_ERR_COMM,
        ErrorClass::Conversion => abi::MPI_ERR_CONVERSION,
        ErrorClass::Count => abi::MPI_ERR_COUNT,
        ErrorClass::Dims => abi::MPI_ERR_DIMS,
        ErrorClass::Disp => abi::MPI_ERR_DISP,
        ErrorClass::DupDatarep => abi::MPI_ERR_DUP_DATAREP,
        ErrorClass::Errhandler => abi::MPI_ERR_ERRHANDLER,
        ErrorClass::File => abi::MPI_ERR_FILE,
        ErrorClass::FileExists => abi::MPI_ERR_FILE_EXISTS,
        ErrorClass::FileInUse => abi::MPI_ERR_FILE_IN_USE,
        ErrorClass::Group => abi::MPI_ERR_GROUP,
        ErrorClass::InStatus => abi::MPI_ERR_IN_STATUS,
        ErrorClass::Info => abi::MPI_ERR_INFO,
        ErrorClass::InfoKey => abi::MPI_ERR_INFO_KEY,
        ErrorClass::InfoNokey => abi::MPI_ERR_INFO_NOKEY,
        ErrorClass::InfoValue => abi::MPI_ERR_INFO_VALUE,
        ErrorClass::Intern => abi::MPI_ERR_INTERN,
        ErrorClass::Io => abi::MPI_ERR_IO,
        ErrorClass::Keyval => abi::MPI_ERR_KEYVAL,
        ErrorClass::Locktype => abi::MPI_ERR_LOCKTYPE,
        ErrorClass::Name => abi::MPI_ERR_NAME,
        ErrorClass::NoMem => abi::MPI_ERR_NO_MEM,
        ErrorClass::NoSpace => abi::MPI_ERR_NO_SPACE,
        ErrorClass::NoSuchFile => abi::MPI_ERR_NO_SUCH_FILE,
        ErrorClass::NotSame => abi::MPI_ERR_NOT_SAME,
        ErrorClass::Op => abi::MPI_ERR_OP,
        ErrorClass::Other => abi::MPI_ERR_OTHER,
        ErrorClass::Pending => abi::MPI_ERR_PENDING,
        ErrorClass::Port => abi::MPI_ERR_PORT,
        ErrorClass::ProcAborted => abi::MPI_ERR_PROC_ABORTED,
        ErrorClass::Quota => abi::MPI_ERR_QUOTA,
        ErrorClass::Rank => abi::MPI_ERR_RANK,
        ErrorClass::ReadOnly => abi::MPI_ERR_READ_ONLY,
        ErrorClass::Request => abi::MPI_ERR_REQUEST,
        ErrorClass::RmaAttach => abi::MPI_ERR_RMA_ATTACH,
        ErrorClass::RmaConflict => abi::MPI_ERR_RMA_CONFLICT,
        ErrorClass::RmaFlavor => abi::MPI_ERR_RMA_FLAVOR,
        ErrorClass::RmaRange => abi::MPI_ERR_RMA_RANGE,
        ErrorClass::RmaShared => abi::MPI_ERR_RMA_SHARED,
        ErrorClass::RmaSync => abi::MPI_ERR_RMA_SYNC,
        ErrorClass::Root => abi::MPI_ERR_ROOT,
        ErrorClass::Service => abi::MPI_ERR_SERVICE,
        ErrorClass::Session => abi::MPI_ERR_SESSION,
        ErrorClass::Size => abi::MPI_ERR_SIZE,
        ErrorClass::Spawn => abi::MPI_ERR_SPAWN,
        ErrorClass::Tag => abi::MPI_ERR_TAG,
        ErrorClass::Topology => abi::MPI_ERR_TOPOLOGY,
        ErrorClass::Truncate => abi::MPI_ERR_TRUNCATE,
        ErrorClass::Type => abi::MPI_ERR_TYPE,
        ErrorClass::Unknown => abi::MPI_ERR_UNKNOWN,
        ErrorClass::UnsupportedDatarep => abi::MPI_ERR_UNSUPPORTED_DATAREP,
        ErrorClass::UnsupportedOperation => abi::MPI_ERR_UNSUPPORTED_OPERATION,
        ErrorClass::ValueTooLarge => abi::MPI_ERR_VALUE_TOO_LARGE,
        ErrorClass::Win => abi::MPI_ERR_WIN,
        ErrorClass::Abi => abi::MPI_ERR_ABI,
        ErrorClass::User(code) => code,
    }
}

/// A code for `error`, from which [`message`] recovers the call and the cause.
#[cold]
pub fn encode(call: &str, error: &Error) -> c_int {
    let class = number(error.class());
    // Programs compare these with `==`.
    if matches!(error.class(), ErrorClass::InStatus | ErrorClass::Pending | ErrorClass::User(_)) {
        return class;
    }
    let mut recent = locked(&RECENT);
    let previous = recent.front().map_or(0, |(code, _)| code >> CLASS_BITS);
    let code = (previous % LAST_SERIAL + 1) << CLASS_BITS | class;
    recent.truncate(KEPT - 1);
    recent.push_front((code, format!("{call}: {error}")));
    code
}

/// The class of a code, unless it is `MPI_SUCCESS` or none of the library's.
pub fn class(code: c_int) -> Option<ErrorClass> {
    let low = (0..=abi::MPI_ERR_LASTCODE).contains(&code).then_some(code % (1 << CLASS_BITS))?;
    ErrorClass::ALL.iter().copied().find(|class| number(*class) == low)
}

/// What a code means, if it has a [`class`].
pub fn message(code: c_int) -> Option<String> {
    let class = class(code)?;
    let recent = locked(&RECENT);
    let kept = recent.iter().find(|kept| kept.0 == code).map(|kept| kept.1.clone());
    Some(kept.unwrap_or_else(|| format!("{} ({})", class.meaning(), class.name())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_keeps_its_class_for_ever_and_its_cause_for_a_while() {
        let first = encode("MPI_Send", &Error::new(ErrorClass::Tag, "-7 is negative"));
        assert_eq!(message(first).unwrap(), "MPI_Send: -7 is negative (MPI_ERR_TAG)");
        for &expected in ErrorClass::ALL.iter().cycle().take(1000) {
            let code = encode("MPI_Recv", &Error::new(expected, "cause"));
            assert_eq!(class(code), Some(expected));
        }
        assert_eq!(class(first), Some(ErrorClass::Tag));
        assert_eq!([class(0), class(-1), class(abi::MPI_ERR_LASTCODE + 1)], [None; 3]);
    }
}
