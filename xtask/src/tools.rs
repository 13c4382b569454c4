//! Installs the libraries that only a tool loads.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::dist::Prefix;
use crate::shell::run;

pub fn install(prefix: &Prefix) -> Result<()> {
    // No file has the names that these need: `mpi-launch/redirect/redirect.c` resolves them.
    for (soname, abi) in [("libmpi.so.12", ""), ("libmpi_abi.so.1", "-abi")] {
        let layer = empty_library(prefix, "ferry-layer", &[])?;
        let beneath = empty_library(prefix, &format!("ferry-beneath{abi}"), &[])?;
        let layered = empty_library(prefix, soname, &[layer, beneath])?;
        prefix.copy(&layered, &format!("lib/layered/{soname}"))?;
    }
    run(prefix.cargo("build").args(["--package", "mpi-capi-tracer"]))?;
    prefix.copy(&prefix.built("libferry_trace.so"), "lib/libferry-trace.so")?;
    prefix
        .copy(&crate::shell::root().join("mpi-capi/tools/ferry-gdb.py"), "share/ferry/ferry-gdb.py")
}

fn empty_library(prefix: &Prefix, soname: &str, needs: &[PathBuf]) -> Result<PathBuf> {
    let (built, mut link) = (prefix.built(&format!("empty-{soname}")), Command::new("cc"));
    link.args(["-shared", "-nostdlib", &format!("-Wl,-soname,{soname},--no-as-needed")]);
    run(link.args(needs).args(["-xc", "/dev/null", "-o"]).arg(&built))?;
    Ok(built)
}
