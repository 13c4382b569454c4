//! Builds the InfiniBand netmod, where the packages for that are installed.

use std::process::Command;

use anyhow::Result;

use crate::dist::Prefix;
use crate::shell::{self, run};

const LIBRARY: &str = "lib/libferry-ib.so";

/// Whether the verbs header and library are there, and a libclang to read the header with.
pub fn can_build() -> bool {
    let loader = ["ldconfig", "/sbin/ldconfig"].into_iter();
    let mut known = loader.filter_map(|program| shell::output(Command::new(program).arg("-p")));
    shell::has_library("libibverbs.so")
        && (std::env::var_os("LIBCLANG_PATH").is_some()
            || known.any(|list| list.contains("libclang.so") || list.contains("libclang-")))
}

/// Installs it, or says that it is left out.
pub fn install(prefix: &Prefix) -> Result<()> {
    if !can_build() {
        println!("InfiniBand is left out: it needs Debian's libibverbs-dev and libclang-dev");
        return Ok(());
    }
    let library = ["--package", "mpi-netmod-ib", "--features", "verbs", "--crate-type", "cdylib"];
    run(prefix.cargo("rustc").args(library))?;
    prefix.copy(&prefix.built("libmpi_netmod_ib.so"), LIBRARY)
}
