//! The info hints of a window. None changes what it guarantees: accesses are always ordered.

use mpi_adi::Device;
use mpi_core::{Info, MEMORY_KINDS_KEY};

use crate::Window;

pub(crate) const NONCONTIGUOUS: &str = "alloc_shared_noncontig";
const ALIGNMENT: &str = "mpi_minimum_memory_alignment";

/// A key, its default, and the test of a value.
type Hint = (&'static str, &'static str, fn(&str) -> bool);

const HINTS: [Hint; 7] = [
    ("no_locks", "false", is_flag),
    ("accumulate_ordering", "rar,raw,war,waw", |value| {
        value == "none"
            || value.split(',').all(|pair| matches!(pair, "rar" | "raw" | "war" | "waw"))
    }),
    ("accumulate_ops", "same_op_no_op", |value| matches!(value, "same_op" | "same_op_no_op")),
    ("mpi_accumulate_granularity", "0", |value| value.parse::<usize>().is_ok()),
    ("same_size", "false", is_flag),
    ("same_disp_unit", "false", is_flag),
    (NONCONTIGUOUS, "false", is_flag),
];

fn is_flag(value: &str) -> bool {
    matches!(value, "true" | "false")
}

/// The alignment that `info` asks of allocated memory.
pub fn minimum_alignment(info: &Info) -> usize {
    let asked = info.get(ALIGNMENT).and_then(|text| text.trim().parse().ok());
    asked.filter(|alignment: &usize| alignment.is_power_of_two()).unwrap_or(1)
}

impl<D: Device> Window<D> {
    /// The hints in force, defaults included.
    pub fn hints(&self) -> mpi_adi::Result<Info> {
        let (given, mut hints) = (self.hints.lock(), Info::new());
        for (key, default, _) in HINTS {
            hints.set(key, given.get(key).unwrap_or(default))?;
        }
        hints.set(MEMORY_KINDS_KEY, self.comm.memory_kinds())?;
        Ok(hints)
    }

    /// Takes the hints that it knows from `info`, and keeps those that `info` does not mention.
    pub fn set_hints(&self, info: &Info) -> mpi_adi::Result<()> {
        for (key, _, is_valid) in HINTS {
            if let Some(value) = info.get(key).filter(|value| is_valid(value)) {
                self.hints.lock().set(key, value)?;
            }
        }
        Ok(())
    }
}
