//! Compiles the symbols that debuggers look for into `mpiexec`.

use std::process::Command;

fn main() {
    let object = std::env::var("OUT_DIR").expect("cargo sets this for build scripts") + "/mpir.o";
    let status = Command::new("cc")
        .args(["-c", "-g", "-O0", "-fPIC", "mpir/mpir.c", "-o", &object])
        .status();
    assert!(status.expect("a C compiler named cc").success(), "cannot make {object}");
    println!("cargo::rustc-link-arg-bin=mpiexec={object}");
    println!("cargo::rerun-if-changed=mpir/mpir.c");
}
