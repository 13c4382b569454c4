//! What the build scripts of the shared libraries tell the linker.

use std::env;
use std::process::Command;

/// Gives the library its SONAME, and the exports that the package's `exports.map` lists.
pub fn shared_library(soname: &str) {
    argument(&format!("-Wl,-soname,{soname}"));

    // rustc exports only what Rust defines, and second names are assembly. Another version script
    // adds them, which takes LLD: the toolchain brings its own.
    argument(&format!("-Wl,--version-script={}/exports.map", variable("CARGO_MANIFEST_DIR")));
    let sysroot = Command::new(variable("RUSTC")).args(["--print", "sysroot"]).output();
    let sysroot = String::from_utf8(sysroot.expect("rustc runs").stdout).expect("a UTF-8 path");
    argument(&format!("-B{}/lib/rustlib/{}/bin/gcc-ld", sysroot.trim(), variable("HOST")));
    argument("-fuse-ld=lld");

    // With the unwinder inside, a program need not load libgcc_s to start.
    println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    // Handlers run at exit and threads sleep in this code, so it must outlive `dlclose`.
    argument("-Wl,-z,nodelete");
    println!("cargo::rerun-if-changed=exports.map");
}

pub fn argument(argument: &str) {
    println!("cargo::rustc-cdylib-link-arg={argument}");
}

pub fn variable(name: &str) -> String {
    env::var(name).expect("cargo sets this for build scripts")
}
