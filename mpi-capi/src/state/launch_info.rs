//! What `MPI_INFO_ENV` says about how the process was started.

use std::env;
use std::sync::LazyLock;

use mpi_core::Info;

use super::Handler;

/// The same before `MPI_Init`, after `MPI_Finalize` and in between.
pub fn launch_info() -> Info {
    static INFO: LazyLock<Info> = LazyLock::new(gather);
    INFO.clone()
}

fn gather() -> Info {
    let mut words = env::args_os().map(|word| word.to_string_lossy().into_owned());
    let size = super::pmi().map(|client| client.size().to_string());
    let facts = [
        ("command", words.next()),
        ("argv", words.reduce(|line, word| line + " " + &word)),
        ("maxprocs", size.ok().or_else(|| env::var("PMI_SIZE").ok()).or(Some("1".into()))),
        ("mpi_initial_errhandler", Handler::initial().name().map(String::from)),
        (
            "host",
            std::fs::read_to_string("/proc/sys/kernel/hostname")
                .ok()
                .map(|name| name.trim().into()),
        ),
        ("arch", Some(env::consts::ARCH.into())),
        ("wdir", env::current_dir().ok().map(|path| path.display().to_string())),
    ];
    let mut info = Info::new();
    for (key, value) in facts {
        // The standard makes every key optional, so one whose value is too long is left out.
        value.map(|value| info.set(key, &value));
    }
    info
}
