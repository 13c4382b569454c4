//! Packs an installation as a tarball, a Debian package and a Python wheel.

use std::env::consts::ARCH;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::dist::VERSION;
use crate::shell::{self, root, run};

const SUMMARY: &str =
    "An MPI 5.0 library that runs programs built for MPICH, Intel MPI or the standard ABI";
/// Under its own prefix the package can be installed beside other MPIs.
const HOME: &str = "usr/lib/ferry";

/// `cargo xtask pack PREFIX FOLDER`.
pub fn task(arguments: &[String]) -> Result<()> {
    let [prefix, folder] = arguments else { anyhow::bail!("pack takes PREFIX FOLDER") };
    pack(&std::path::absolute(prefix)?, &std::path::absolute(folder)?)
}

/// Writes the packages of `prefix` into `folder`.
pub fn pack(prefix: &Path, folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    let formats =
        [("tar", tarball as fn(&Path, &Path) -> _), ("dpkg-deb", debian), ("python3", wheel)];
    for (tool, pack) in formats {
        match shell::has(tool) {
            true => println!("packed in {}", pack(prefix, folder)?.display()),
            false => println!("without {tool}, its package is left out"),
        }
    }
    Ok(())
}

fn tarball(prefix: &Path, folder: &Path) -> Result<PathBuf> {
    let name = format!("ferry-{VERSION}-{ARCH}-linux");
    let (tarball, rename) =
        (folder.join(format!("{name}.tar.gz")), format!("--transform=s,^\\.,{name},S"));
    let mut tar = Command::new("tar");
    tar.args(["--create", "--gzip", "--sort=name", "--owner=0", "--group=0", &rename, "--file"]);
    run(tar.arg(&tarball).arg("--directory").arg(prefix).arg("."))?;
    Ok(tarball)
}

/// The C library that the packages were linked with, such as `2.36`.
fn glibc() -> Result<String> {
    let answer = shell::output(Command::new("getconf").arg("GNU_LIBC_VERSION"));
    Ok(answer.context("the C library is not glibc")?.trim().trim_start_matches("glibc ").into())
}

fn debian(prefix: &Path, folder: &Path) -> Result<PathBuf> {
    let architecture = shell::output(Command::new("dpkg").arg("--print-architecture"));
    let architecture = architecture.context("dpkg does not run")?;
    let (architecture, tree) = (architecture.trim(), folder.join("debian-tree"));
    if tree.exists() {
        fs::remove_dir_all(&tree)?;
    }
    for name in ["DEBIAN", "usr/bin", "usr/lib", "usr/share/man/man1"] {
        fs::create_dir_all(tree.join(name))?;
    }
    run(Command::new("cp").arg("-a").arg(prefix).arg(tree.join(HOME)))?;
    for program in fs::read_dir(prefix.join("bin"))? {
        let program = program?.file_name().to_string_lossy().into_owned();
        let name =
            if program.contains("ferry") { program.clone() } else { format!("{program}.ferry") };
        if program != "mpiexec.ferry" {
            symlink(format!("../lib/ferry/bin/{program}"), tree.join("usr/bin").join(name))?;
        }
    }
    let page = "../../../lib/ferry/share/man/man1/mpiexec.1";
    symlink(page, tree.join("usr/share/man/man1/mpiexec.ferry.1"))?;
    let control = format!(
        "Package: ferry-mpi\nVersion: {VERSION}\nArchitecture: {architecture}\nSection: science\n\
         Priority: optional\nMaintainer: The Ferry MPI contributors\n\
         Depends: libc6 (>= {}), libgcc-s1\nSuggests: gcc, gfortran, ibverbs-providers\nDescription: {SUMMARY}\n",
        glibc()?
    );
    fs::write(tree.join("DEBIAN/control"), control)?;
    run(Command::new("chmod").args(["-R", "go=rX"]).arg(&tree))?;
    let package = folder.join(format!("ferry-mpi_{VERSION}_{architecture}.deb"));
    let mut build = Command::new("dpkg-deb");
    build.args(["--root-owner-group", "-Zgzip", "--build"]).arg(&tree).arg(&package);
    run(build.stdout(std::process::Stdio::null()))?;
    fs::remove_dir_all(&tree)?;
    Ok(package)
}

fn wheel(prefix: &Path, folder: &Path) -> Result<PathBuf> {
    let platform = format!("manylinux_{}_{ARCH}", glibc()?.replace('.', "_"));
    let wheel = folder.join(format!("ferry_mpi-{VERSION}-py3-none-{platform}.whl"));
    run(Command::new("python3")
        .arg(root().join("xtask/make_wheel.py"))
        .arg(prefix)
        .arg(&wheel)
        .arg(SUMMARY))?;
    Ok(wheel)
}
