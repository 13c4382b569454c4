//! Gives the shared library its SONAME and its list of exports.

use std::env;
use std::process::Command;

fn main() {
    let standard = env::var_os("CARGO_FEATURE_STANDARD_ABI").is_some();
    link(&format!("-Wl,-soname,{}", if standard { "libmpi_abi.so.1" } else { "libmpi.so.12" }));

    // rustc exports only what Rust defines, and the weak `MPI_` names are assembly. A second
    // version script adds them, which takes LLD: the toolchain brings its own.
    let variable = |name| env::var(name).expect("cargo sets this for build scripts");
    link(&format!("-Wl,--version-script={}/exports.map", variable("CARGO_MANIFEST_DIR")));
    let sysroot = Command::new(variable("RUSTC")).args(["--print", "sysroot"]).output();
    let sysroot = String::from_utf8(sysroot.expect("rustc runs").stdout).expect("a UTF-8 path");
    link(&format!("-B{}/lib/rustlib/{}/bin/gcc-ld", sysroot.trim(), variable("HOST")));
    link("-fuse-ld=lld");

    // With the unwinder inside, a program need not load libgcc_s to start.
    println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    // Handlers run at exit and threads sleep in this code, so it must outlive `dlclose`.
    link("-Wl,-z,nodelete");
    println!("cargo::rerun-if-changed=exports.map");
}

fn link(argument: &str) {
    println!("cargo::rustc-cdylib-link-arg={argument}");
}
