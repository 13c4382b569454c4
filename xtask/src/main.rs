//! The project's build tasks.

mod codegen;
mod fuzz;

use anyhow::{Result, bail};

/// A subcommand: its name, its arguments with what it does, and its code.
type Task = (&'static str, &'static str, fn(&[String]) -> Result<()>);

const TASKS: &[Task] = &[
    // Keep one task to a line.
    ("codegen", "\n    write the entry points from the function table", |_| codegen::run()),
    ("headers", "DIR\n    write the C headers into DIR", codegen::headers_task),
    ("fuzz", "[TARGET...] [--seconds N] [--replay FILE]\n    run the fuzz targets", fuzz::run),
    ("help", "\n    list these tasks", help),
];

fn help(_: &[String]) -> Result<()> {
    for (name, text, _) in TASKS {
        println!("cargo xtask {name} {text}");
    }
    Ok(())
}

fn main() -> Result<()> {
    let words: Vec<String> = std::env::args().skip(1).collect();
    let Some((name, arguments)) = words.split_first() else { return help(&[]) };
    match TASKS.iter().find(|task| task.0 == name.trim_start_matches('-')) {
        Some((.., run)) => run(arguments),
        None => bail!("there is no task {name:?}; `cargo xtask help` lists them"),
    }
}
