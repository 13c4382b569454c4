//! `cargo xtask demo`: builds Ferry and runs the example with it.

use std::process::Command;

use anyhow::Result;

use crate::dist::{Prefix, Profile};
use crate::shell::{root, run, target};

pub fn task(_: &[String]) -> Result<()> {
    let prefix = Prefix::of(Profile::Release);
    prefix.fill()?;
    crate::infiniband::install(&prefix)?;
    let (source, program) = (root().join("examples/halo.c"), target().join("halo"));
    println!("$ mpicc -O2 -o halo examples/halo.c -lm");
    run(Command::new(prefix.program("mpicc"))
        .args(["-O2", "-o"])
        .arg(&program)
        .arg(source)
        .arg("-lm"))?;
    println!("$ mpiexec -n 4 ./halo");
    run(Command::new(prefix.program("mpiexec")).args(["-n", "4"]).arg(&program))?;
    println!("mpicc and mpiexec are in {}", prefix.root.join("bin").display());
    Ok(())
}
