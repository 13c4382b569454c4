//! Fetches what some tests compare Ferry with, since they run where there is no network.

use std::fs;
use std::process::Command;

use crate::shell::{run, target};

/// Puts MPICH's headers and libraries in `target/reference`, for the tests that compare ours with
/// them. Without it they say why they are skipped.
pub fn fetch_mpich() {
    let folder = target().join("reference");
    if !fs::exists(folder.join("lib/libmpi.so.12")).unwrap_or(false) {
        let mut pip = Command::new(folder.join("bin/pip"));
        pip.args(["install", "--quiet", "--only-binary=:all:", "mpich==5.0.2"]);
        let made = run(Command::new("python3").args(["-m", "venv"]).arg(&folder));
        if let Err(error) = made.and_then(|()| run(&mut pip)) {
            println!("no MPICH to compare with: {error}");
        }
    }
}

/// Puts Perfetto's package, which has the schema of its format, in `target/perfetto`.
pub fn fetch_perfetto() {
    let folder = target().join("perfetto");
    if !folder.join("perfetto").exists() {
        let mut pip = Command::new("python3");
        pip.args(["-m", "pip", "install", "--quiet", "--only-binary=:all:", "perfetto==0.60.0"]);
        if let Err(error) = run(pip.arg("--target").arg(&folder)) {
            println!("no schema to check traces against: {error}");
        }
    }
}
