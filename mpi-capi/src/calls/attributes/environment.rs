//! The predefined attributes of communicators.

use core::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use mpi_adi::Result;
use mpi_attr::{Handle, Value};

use crate::{abi, state};

/// Each predefined keyval, and its value if it has one.
fn numbers() -> Result<[(c_int, Option<c_int>); 7]> {
    let facts = state::pmi()?.facts();
    let number = |fact: Option<u32>| fact.and_then(|fact| fact.try_into().ok());
    let hosts = facts.mapping.hosts();
    let one_clock = hosts.iter().all(|host| *host == hosts[0]) && !state::may_be_saved();
    Ok([
        (abi::MPI_TAG_UB, Some(c_int::MAX)),
        (abi::MPI_HOST, Some(abi::MPI_PROC_NULL)),
        (abi::MPI_IO, Some(abi::MPI_ANY_SOURCE)),
        (abi::MPI_WTIME_IS_GLOBAL, Some(one_clock.into())),
        (abi::MPI_UNIVERSE_SIZE, number(facts.universe_size)),
        (abi::MPI_APPNUM, number(facts.appnum)),
        (abi::MPI_LASTUSEDCODE, Some(abi::MPI_ERR_LASTCODE)),
    ])
}

/// The attribute under `key`, if that is one of the predefined keyvals.
pub fn value(key: Handle) -> Result<Option<&'static Option<Value>>> {
    static VALUES: OnceLock<[(c_int, Option<Value>); 7]> = OnceLock::new();
    let values = match VALUES.get() {
        Some(values) => values,
        None => {
            let values = numbers()?.map(|(keyval, number)| (keyval, number.map(Value::from_int)));
            VALUES.get_or_init(|| values)
        }
    };
    let found = values.iter().find(|(keyval, _)| super::key(*keyval).is_ok_and(|own| own == key));
    if let Some((abi::MPI_LASTUSEDCODE, Some(Value::Int(last)))) = found {
        last.store(crate::edge::codes::added().last_used(), Relaxed);
    }
    Ok(found.map(|(_, value)| value))
}
