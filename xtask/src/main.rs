//! The project's build tasks.

mod bench;
mod bindings;
mod codegen;
mod consumers;
mod demo;
mod dist;
mod fuzz;
mod infiniband;
mod packages;
mod shell;
mod suite;
mod tools;

use std::process::ExitCode;

use anyhow::{Result, bail};

/// A subcommand: its name, its arguments with what it does, and its code.
type Task = (&'static str, &'static str, fn(&[String]) -> Result<()>);

const TASKS: &[Task] = &[
    ("demo", "\n    build Ferry and run the example on 4 ranks", demo::task),
    (
        "dist",
        "[--prefix DIR] [--profile checked] [--c-only]\n    install in target/dist, or DIR",
        dist::task,
    ),
    (
        "pack",
        "PREFIX FOLDER\n    make the packages of an installation, as dist does",
        packages::task,
    ),
    ("test", "[--mpi [FILTER...]] [--on NETWORK,...] [--release]\n    run the tests", suite::task),
    (
        "bench",
        "[--groups NAME...] [--vary SEED] [--check]\n    time Ferry beside its peers",
        bench::task,
    ),
    ("codegen", "\n    write the entry points from the function table", |_| codegen::run()),
    ("headers", "DIR\n    write the C headers into DIR", codegen::headers_task),
    ("fuzz", "[TARGET...] [--seconds N] [--replay FILE]\n    run the fuzz targets", fuzz::run),
    ("consumers", "\n    run each crate's example alone, from a git URL", consumers::task),
    ("help", "\n    list these tasks", help),
];

fn help(_: &[String]) -> Result<()> {
    for (name, text, _) in TASKS {
        println!("cargo xtask {name} {text}");
    }
    Ok(())
}

fn main() -> ExitCode {
    run().map_or_else(
        |error| {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run() -> Result<()> {
    let words: Vec<String> = std::env::args().skip(1).collect();
    let Some((name, arguments)) = words.split_first() else { return help(&[]) };
    match TASKS.iter().find(|task| task.0 == name.trim_start_matches('-')) {
        Some((.., run)) => run(arguments),
        None => bail!("there is no task {name:?}; `cargo xtask help` lists them"),
    }
}
