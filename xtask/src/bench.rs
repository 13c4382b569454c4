//! `cargo xtask bench`: Ferry beside other MPI libraries.

use std::process::Command;

use anyhow::Result;

use crate::bindings;
use crate::dist::{Prefix, Profile};
use crate::shell::{root, run};

pub fn task(arguments: &[String]) -> Result<()> {
    let prefix = Prefix::of(Profile::Release);
    prefix.fill()?;
    if arguments.iter().any(|word| ["--further", "--abi", "fortran"].contains(&word.as_str())) {
        bindings::install(&prefix)?;
    }
    run(Command::new("python3")
        .arg(root().join("bench/compare.py"))
        .arg(&prefix.root)
        .args(arguments))
}
