//! `cargo xtask consumers`: uses each library crate as another project would.
//!
//! Each README's first example becomes a program that takes the last commit from a git URL, with
//! no other crate of the workspace to switch its features on.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::shell::{cargo, output, root, run, target};

/// What the examples use besides Ferry's crates.
const OTHERS: &[&str] = &["tempfile"];

pub fn task(_: &[String]) -> Result<()> {
    let commit = output(Command::new("git").args(["rev-parse", "HEAD"]).current_dir(root()));
    let commit = commit.context("this is not a git repository")?;
    let url = format!("file://{}", root().display());
    let source = format!("{{ git = {url:?}, rev = {:?} }}", commit.trim());
    let examples = examples()?;
    // Outside the workspace, where its configuration of cargo does not apply.
    let scratch = tempfile::tempdir()?;
    let workspace =
        "[workspace]\nresolver = \"3\"\nmembers = [\"use-*\"]\n[profile.dev]\ndebug = false";
    fs::write(scratch.path().join("Cargo.toml"), workspace)?;
    for (name, code) in &examples {
        let ours = examples.iter().map(|(name, _)| (name.as_str(), source.as_str()));
        let needed = ours
            .chain(OTHERS.iter().map(|&name| (name, "\"*\"")))
            .filter(|(name, _)| code.contains(&format!("{}::", name.replace('-', "_"))));
        let dependencies: String =
            needed.map(|(name, from)| format!("{name} = {from}\n")).collect();
        write_package(scratch.path(), &format!("use-{name}"), &dependencies, code)?;
    }
    for (name, _) in &examples {
        run(cargo()
            .current_dir(&scratch)
            .env("CARGO_TARGET_DIR", target().join("consumers"))
            .args(["run", "--quiet", "--package", &format!("use-{name}")]))?;
        println!("{name}: its example runs");
    }
    Ok(())
}

/// Each crate that Rust programs can use, with the code of its first example.
fn examples() -> Result<Vec<(String, String)>> {
    let mut examples = vec![];
    for entry in fs::read_dir(root())? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if name == "mpi-capi" || !root().join(&name).join("src/lib.rs").exists() {
            continue;
        }
        let readme = fs::read_to_string(root().join(&name).join("README.md"))?;
        let lines = readme.lines().skip_while(|&line| line != "```rust").skip(1);
        let shown = lines.take_while(|&line| line != "```");
        let code: Vec<_> = shown.map(|line| line.strip_prefix("# ").unwrap_or(line)).collect();
        ensure!(!code.is_empty(), "the README of {name} has no example");
        examples.push((name, code.join("\n")));
    }
    examples.sort();
    Ok(examples)
}

fn write_package(workspace: &Path, name: &str, dependencies: &str, code: &str) -> Result<()> {
    let folder = workspace.join(name);
    fs::create_dir_all(folder.join("src"))?;
    let package = format!("[package]\nname = {name:?}\nedition = \"2024\"\n");
    fs::write(folder.join("Cargo.toml"), format!("{package}[dependencies]\n{dependencies}"))?;
    // An example ends in a result or in nothing, and `main` may return either.
    let main = format!("fn main() -> impl std::process::Termination {{\n{code}\n}}\n");
    Ok(fs::write(folder.join("src/main.rs"), main)?)
}
