//! Every setting that the library reads, and the values that this process has.

use std::sync::{LazyLock, Mutex, MutexGuard};

use mpi_adi::{Declaration, Settings};
use mpi_handles::locked;

/// A name, a description and the declarations, for each layer that has settings.
pub const GROUPS: &[(&str, &str, &[Declaration])] = &[
    ("device", "Messages and shared memory", mpi_device_ch3::SETTINGS),
    ("tcp", "The TCP transport", mpi_device_ch3::TCP_SETTINGS),
    ("ib", "The InfiniBand transport", mpi_adi::infiniband::SETTINGS),
    ("collectives", "Collective communication", mpi_coll::SETTINGS),
    ("objects", "Communicators and sessions", mpi_core::SETTINGS),
    ("handles", "Handles and error handlers", super::HANDLE_SETTINGS),
];

static VALUES: LazyLock<Mutex<Values>> =
    LazyLock::new(|| Mutex::new(Values { settings: Settings::from_env(), fixed: false }));

struct Values {
    settings: Settings,
    /// The rank has started with these.
    fixed: bool,
}

fn values() -> MutexGuard<'static, Values> {
    locked(&VALUES)
}

pub fn declarations() -> impl Iterator<Item = &'static Declaration> {
    GROUPS.iter().flat_map(|group| group.2)
}

pub fn current() -> Settings {
    values().settings.clone()
}

/// Sets a value, unless it is too late for that.
pub fn change(setting: &Declaration, text: &str) -> bool {
    let mut values = values();
    if !values.fixed {
        values.settings = values.settings.clone().with(setting.name, text);
    }
    !values.fixed
}

/// The values to start the rank with.
pub(super) fn fix() -> Settings {
    values().fixed = true;
    current()
}

/// A warning for each variable that is no setting.
pub(super) fn warnings(settings: &Settings) -> impl Iterator<Item = String> {
    // `mpiexec` tells a rank about its host in variables that are not for users to set.
    let given = settings.names().filter(|name| !name.starts_with("FERRY_HOST_"));
    let unknown = given.filter(|name| declarations().all(|known| known.name != *name));
    unknown.filter_map(|name| {
        let nearest =
            declarations().min_by_key(|known| strsim::levenshtein(name, known.name))?.name;
        Some(format!(
            "warning: {name} is no setting of Ferry's and is ignored; the nearest is {nearest}"
        ))
    })
}
