//! Runs the fuzz targets under libFuzzer, on stable Rust.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};

/// Has LLVM count edges and trace comparisons, which is all that libFuzzer needs.
const INSTRUMENTATION: &str = "--cfg fuzzing -Cpasses=sancov-module \
    -Cllvm-args=-sanitizer-coverage-level=3 -Cllvm-args=-sanitizer-coverage-inline-8bit-counters \
    -Cllvm-args=-sanitizer-coverage-pc-table -Cllvm-args=-sanitizer-coverage-trace-compares";

pub fn run(arguments: &[String]) -> Result<()> {
    let package = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("fuzz");
    let known = targets(&package)?;
    let (mut chosen, mut seconds, mut replay) = (vec![], 10, None);
    let mut arguments = arguments.iter();
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--seconds" => {
                let number = arguments.next().and_then(|text| text.parse::<u32>().ok());
                seconds = number.filter(|n| *n > 0).context("--seconds needs a number above 0")?;
            }
            "--replay" => replay = Some(arguments.next().context("--replay needs a file")?),
            _ if known.contains(argument) => chosen.push(argument),
            _ => bail!("there is no fuzz target {argument:?}; there are {}", known.join(", ")),
        }
    }
    ensure!(replay.is_none() || chosen.len() == 1, "--replay needs one target");
    for target in if chosen.is_empty() { known.iter().collect() } else { chosen } {
        let mut fuzzer = build(&package, target)?;
        let artifacts = package.join("artifacts").join(target);
        let corpus = package.join("corpus").join(target);
        fs::create_dir_all(&artifacts).and_then(|()| fs::create_dir_all(&corpus))?;
        fuzzer.args(["-timeout=60", "-print_final_stats=1", "-verbosity=0"]);
        fuzzer.arg(format!("-artifact_prefix={}/", artifacts.display()));
        match replay {
            Some(input) => fuzzer.arg(input),
            None => fuzzer.arg(format!("-max_total_time={seconds}")).arg(corpus),
        };
        ensure!(fuzzer.status()?.success(), "{target} failed: see {}", artifacts.display());
        println!("{target}: no failure");
    }
    Ok(())
}

fn targets(package: &Path) -> Result<Vec<String>> {
    let mut names = vec![];
    for entry in fs::read_dir(package.join("fuzz_targets"))? {
        let file = entry?.file_name();
        names.extend(file.to_str().and_then(|file| file.strip_suffix(".rs")).map(str::to_owned));
    }
    names.sort();
    Ok(names)
}

/// Builds a target, and returns the command that runs it.
fn build(package: &Path, target: &str) -> Result<Command> {
    // Naming the host as the target keeps the instrumentation out of build scripts and macros.
    let host = Command::new("rustc").args(["--print", "host-tuple"]).output()?.stdout;
    let (host, output) = (str::from_utf8(&host)?.trim(), package.join("target"));
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--release", "--bin", target, "--target", host, "--target-dir"]);
    cargo.arg(&output).current_dir(package).env("RUSTFLAGS", INSTRUMENTATION);
    ensure!(cargo.status()?.success(), "{target} did not build; libFuzzer needs a C++ compiler");
    Ok(Command::new(output.join(host).join("release").join(target)))
}
