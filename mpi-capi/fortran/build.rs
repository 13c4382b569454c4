//! Links the library so that it loads the libmpi beside it.

#[path = "../link.rs"]
mod link;

use std::process::Command;

fn main() {
    link::shared_library("libmpifort.so.12");

    // Cargo cannot order one shared library after another, and the linker needs only the SONAME.
    let stand_in = format!("{}/libmpi.so", link::variable("OUT_DIR"));
    let empty = ["-shared", "-nostdlib", "-Wl,-soname,libmpi.so.12", "-xc", "/dev/null", "-o"];
    let status = Command::new("cc").args(empty).arg(&stand_in).status();
    assert!(status.expect("a C compiler named cc").success(), "cannot make {stand_in}");
    for argument in ["-Wl,--no-as-needed", &stand_in, "-Wl,-rpath,$ORIGIN"] {
        link::argument(argument);
    }
}
