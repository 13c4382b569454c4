//! `cargo xtask dist`: a relocatable installation.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use crate::shell::{self, cargo, run, target};
use crate::{bindings, codegen, infiniband, packages};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Profile {
    Release,
    /// Quick to build, with assertions on.
    Checked,
}

impl Profile {
    pub fn parse(name: &str) -> Result<Self> {
        match name {
            "release" => Ok(Self::Release),
            "checked" => Ok(Self::Checked),
            _ => bail!("the profiles are release and checked, not {name:?}"),
        }
    }

    pub fn name(self) -> &'static str {
        if self == Self::Release { "release" } else { "checked" }
    }
}

/// An installation.
pub struct Prefix {
    pub root: PathBuf,
    pub profile: Profile,
}

pub fn task(arguments: &[String]) -> Result<()> {
    let (mut profile, mut destination) = (Profile::Release, None);
    let c_only = arguments.iter().any(|word| word == "--c-only");
    let mut words = arguments
        .iter()
        .filter(|word| *word != "--c-only")
        .flat_map(|word| word.splitn(if word.starts_with("--") { 2 } else { 1 }, '='));
    while let Some(word) = words.next() {
        match (word, words.next()) {
            ("--profile", Some(name)) => profile = Profile::parse(name)?,
            ("--prefix", Some(folder)) => destination = Some(std::path::absolute(folder)?),
            _ => bail!(
                "dist takes --prefix DIR, --profile release|checked and --c-only, not {word:?}"
            ),
        }
    }
    let packs = destination.is_none() && profile == Profile::Release && !c_only;
    let prefix = destination.map_or_else(|| Prefix::of(profile), |root| Prefix { root, profile });
    prefix.fill()?;
    if !c_only {
        bindings::install(&prefix)?;
        infiniband::install(&prefix)?;
    }
    println!("installed in {}", prefix.root.display());
    if packs {
        packages::pack(&prefix.root, &target())?;
    }
    Ok(())
}

impl Prefix {
    /// The installation in the target directory, which [`Self::fill`] brings up to date.
    pub fn of(profile: Profile) -> Self {
        let folder = if profile == Profile::Release { "dist" } else { "dist-checked" };
        Self { root: target().join(folder), profile }
    }

    pub fn program(&self, name: &str) -> PathBuf {
        self.root.join("bin").join(name)
    }

    pub fn fill(&self) -> Result<()> {
        ensure!(shell::has("cc"), "Ferry needs a C compiler called cc (Debian's package gcc)");
        self.install_library()?;
        self.install_info()?;
        for name in ["LICENSE-MIT", "LICENSE-APACHE"] {
            self.copy(&shell::root().join(name), &format!("share/doc/ferry/{name}"))?;
        }
        self.install_launcher()
    }

    fn install_library(&self) -> Result<()> {
        run(self.cargo("build").args(["--package", "mpi-capi"]))?;
        self.copy(&self.built("libmpi.so"), "lib/libmpi.so.12")?;
        self.link("lib", "libmpi.so.12", &["libmpi.so", "libmpich.so.12", "libmpich.so"])?;
        fs::create_dir_all(self.root.join("include"))?;
        codegen::write_headers(&self.root.join("include"))?;
        for name in ["ferry", "mpi", "mpi-c", "mpi-cxx", "mpich"] {
            self.describe_package(name, "include", "-lmpi")?;
        }
        Ok(())
    }

    fn install_info(&self) -> Result<()> {
        let (source, built) =
            (shell::root().join("mpi-capi/tools/ferry-info.c"), self.built("ferry-info"));
        let mut compile = Command::new("cc");
        compile.args([
            "-std=c11",
            "-Wall",
            "-Wl,-rpath,$ORIGIN/../lib",
            "-Iinclude",
            "-Llib",
            "-o",
        ]);
        run(compile.args([&built, &source]).args(["-lmpi", "-ldl"]).current_dir(&self.root))?;
        self.copy(&built, "bin/ferry-info")
    }

    fn install_launcher(&self) -> Result<()> {
        let package = ["--package", "mpi-launch"];
        if self.profile == Profile::Release && shell::has_library("libc.a") {
            // Loading shared libraries would take a fifth of a short job's time.
            let flags = ["--", "-Ctarget-feature=+crt-static", "-Crelocation-model=static"];
            run(self.cargo("rustc").args(package).args(["--bin", "mpiexec"]).args(flags))?;
            run(self.cargo("rustc").args(package).args([
                "--bin",
                "mpicc",
                "--",
                "-Cstrip=debuginfo",
            ]))?;
        } else {
            run(self.cargo("build").args(package))?;
        }
        self.install_redirect()?;
        crate::tools::install(self)?;
        self.copy(&self.built("mpiexec"), "bin/mpiexec")?;
        self.link("bin", "mpiexec", &["mpirun", "mpiexec.ferry"])?;
        self.copy(&self.built("mpicc"), "bin/mpicc")?;
        self.link("bin", "mpicc", &["mpicxx", "mpic++"])?;
        let page = shell::output(Command::new(self.program("mpiexec")).arg("--man-page"));
        self.write("share/man/man1/mpiexec.1", page.context("mpiexec does not run")?.as_bytes())?;
        self.link("share/man/man1", "mpiexec.1", &["mpirun.1"])
    }

    fn install_redirect(&self) -> Result<()> {
        let (library, mut compiler) = (self.built("libferry-redirect.so"), Command::new("cc"));
        compiler.args(["-Os", "-Wall", "-Wextra", "-fPIC", "-shared", "-s", "-Wl,-z,defs"]);
        compiler.args(["-nostdlib", "-ffreestanding", "-fno-stack-protector", "-o"]).arg(&library);
        run(compiler.arg(shell::root().join("mpi-launch/redirect/redirect.c")))?;
        self.copy(&library, "lib/libferry-redirect.so")
    }

    /// A cargo subcommand in this installation's profile.
    pub fn cargo(&self, subcommand: &str) -> Command {
        let mut command = cargo();
        command.args([subcommand, "--profile", self.profile.name()]);
        command
    }

    /// Where cargo has put a file.
    pub fn built(&self, name: &str) -> PathBuf {
        target().join(self.profile.name()).join(name)
    }

    /// Puts a file in place by renaming, since a running job may have the old one mapped.
    fn replace(&self, name: &str, make: impl FnOnce(&Path) -> std::io::Result<()>) -> Result<()> {
        let (path, draft) = (self.root.join(name), self.root.join(format!("{name}.new")));
        let steps = || {
            fs::create_dir_all(path.parent().unwrap_or(&self.root))?;
            fs::remove_file(&draft).or_else(|error| {
                if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) }
            })?;
            make(&draft)?;
            fs::rename(&draft, &path)
        };
        steps().with_context(|| format!("cannot install {}", path.display()))
    }

    pub fn copy(&self, source: &Path, name: &str) -> Result<()> {
        self.replace(name, |draft| fs::copy(source, draft).map(drop))
    }

    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<()> {
        self.replace(name, |draft| fs::write(draft, bytes))
    }

    /// Gives a file in `folder` other names.
    pub fn link(&self, folder: &str, file: &str, names: &[&str]) -> Result<()> {
        let link = |name| {
            self.replace(&format!("{folder}/{name}"), |draft| {
                std::os::unix::fs::symlink(file, draft)
            })
        };
        names.iter().try_for_each(link)
    }

    /// Writes a pkg-config file.
    pub fn describe_package(&self, name: &str, include: &str, libraries: &str) -> Result<()> {
        let text = format!(
            "prefix=${{pcfiledir}}/../..\nincludedir=${{prefix}}/{include}\nlibdir=${{prefix}}/lib\n\n\
             Name: Ferry\nDescription: An MPI 5.0 library\nVersion: {VERSION}\nCflags: -I${{includedir}}\n\
             Libs: -L${{libdir}} -Wl,-rpath,${{libdir}} -Wl,--enable-new-dtags {libraries}\n"
        );
        self.write(&format!("lib/pkgconfig/{name}.pc"), text.as_bytes())
    }
}
