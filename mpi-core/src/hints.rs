//! What a program has said about a communicator: its name and its hints.

use mpi_adi::{Device, Setting};
use mpi_handles::locked;

use crate::{Comm, Info};

/// The key under which every object lists the kinds of memory that it works with.
pub const MEMORY_KINDS_KEY: &str = "mpi_memory_alloc_kinds";

pub(crate) const MEMORY_KINDS: Setting<String> = Setting::new(
    "FERRY_MEMORY_ALLOC_KINDS",
    "mpi,system",
    "The kinds of memory that the program asks for. Those that are supported are listed under the info key mpi_memory_alloc_kinds.",
);

const ASSERTED_KINDS_KEY: &str = "mpi_assert_memory_alloc_kinds";

const ASSERTIONS: [&str; 5] = [
    "mpi_assert_no_any_tag",
    "mpi_assert_no_any_source",
    "mpi_assert_exact_length",
    "mpi_assert_allow_overtaking",
    "mpi_assert_strict_persistent_collective_ordering",
];

/// Whether `kind` is one of the standard's kinds of host memory, with or without restrictors.
fn is_supported(kind: &str) -> bool {
    let is_restrictor = |word| matches!(word, "alloc_mem" | "win_allocate" | "win_allocate_shared");
    let restricted =
        kind.strip_prefix("mpi:").is_some_and(|rest| rest.split(':').all(is_restrictor));
    restricted || kind == "system" || kind == "mpi"
}

/// The value of [`MEMORY_KINDS_KEY`] for a program that has asked for the kinds in `requested`.
pub(crate) fn memory_kinds(requested: &str) -> String {
    let restricted = requested.split(',').filter(|kind| is_supported(kind) && kind.contains(':'));
    let mut kinds = vec![MEMORY_KINDS.declaration.default];
    for kind in restricted {
        if !kinds.contains(&kind) {
            kinds.push(kind);
        }
    }
    kinds.join(",")
}

/// A new communicator inherits neither.
#[derive(Default)]
pub(crate) struct Labels {
    pub name: String,
    hints: Info,
}

impl<D: Device> Comm<D> {
    /// Its name, which is empty until it is given one.
    pub fn name(&self) -> String {
        locked(&self.0.labels).name.clone()
    }

    /// Names it, on this process only.
    pub fn set_name(&self, name: &str) {
        name.clone_into(&mut locked(&self.0.labels).name);
    }

    /// The hints in force, defaults included.
    pub fn hints(&self) -> Info {
        let mut hints = Info::new();
        ASSERTIONS.iter().for_each(|key| hints.put(key, "false"));
        hints.put(MEMORY_KINDS_KEY, self.memory_kinds());
        locked(&self.0.labels).hints.iter().for_each(|(key, value)| hints.put(key, value));
        hints
    }

    /// The value of [`MEMORY_KINDS_KEY`], which windows and files made on it inherit.
    pub fn memory_kinds(&self) -> &str {
        self.session().map_or(&self.0.runtime.memory_kinds, |session| &session.0.memory_kinds)
    }

    /// Takes the hints that it knows from `info`, and keeps those that `info` does not mention.
    pub fn set_hints(&self, info: &Info) {
        let hints = &mut locked(&self.0.labels).hints;
        for key in ASSERTIONS {
            if let Some(flag) = info.flag(key) {
                hints.put(key, &flag.to_string());
            }
        }
        if let Some(kinds) =
            info.get(ASSERTED_KINDS_KEY).filter(|kinds| kinds.split(',').all(is_supported))
        {
            hints.put(ASSERTED_KINDS_KEY, kinds);
        }
    }
}
