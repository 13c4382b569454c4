//! CRIU's command lines.

use std::ffi::OsString;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::os::fd::RawFd;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::Signal;
use nix::unistd::Pid;

/// Restored ranks belong in the control groups of the new job, and need a CPU that can run them.
const BOTH_WAYS: [&str; 3] = ["--manage-cgroups=ignore", "--file-locks", "--cpu-cap=fpu,ins"];
/// How many lines of a complaint are passed on. The first tend to name the cause.
const LINES: usize = 4;
/// CRIU calls it an error that it may not raise its own limit, and goes on.
const HARMLESS: &str = "Can't setup RLIMIT_NOFILE for self";

pub struct Criu(pub PathBuf);

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

fn command_line(action: &str) -> Vec<OsString> {
    let unprivileged = (!is_root()).then_some("--unprivileged");
    [action, "-v1"].into_iter().chain(unprivileged).map(Into::into).collect()
}

fn with_images(action: &str, folder: &Path) -> Vec<OsString> {
    let mut words = command_line(action);
    words.extend(BOTH_WAYS.map(Into::into));
    words.extend(["--images-dir".into(), folder.into()]);
    words
}

/// The start of what CRIU has said, as lines to add to a message.
pub fn complaint(log: impl Read) -> String {
    let lines = BufReader::new(log).split(b'\n').map_while(Result::ok);
    let lines = lines.map(|line| format!("\n  {}", String::from_utf8_lossy(&line)));
    lines.filter(|line| !line.contains(HARMLESS)).take(LINES).collect()
}

/// Whether a restore has failed in the way after which CRIU waits for ever.
pub fn is_stuck(log: &File) -> bool {
    let mut start = [0; 4096];
    let count = log.read_at(&mut start, 0).unwrap_or(0);
    String::from_utf8_lossy(&start[..count]).contains("BUG at")
}

impl Criu {
    /// The first candidate, once it has shown that it can work here.
    pub fn find(candidates: &[PathBuf]) -> Result<Self> {
        let Some(path) = candidates.iter().find(|path| path.is_file()) else {
            let which = match candidates {
                [only] => format!("there is no {}", only.display()),
                _ => "there is no criu on PATH".into(),
            };
            bail!("checkpoints need CRIU, but {which}; install it, or name it with --criu");
        };
        let criu = Self(path.clone());
        criu.run(command_line("check")).with_context(|| match is_root() {
            true => "CRIU cannot work on this host",
            false => "CRIU cannot work for this user; it needs root or CAP_CHECKPOINT_RESTORE",
        })?;
        Ok(criu)
    }

    fn run(&self, arguments: Vec<OsString>) -> Result<()> {
        let mut command = Command::new(&self.0);
        command.args(arguments).stdin(Stdio::null());
        // SAFETY: the closure makes only a system call.
        unsafe { command.pre_exec(|| Ok(set_pdeathsig(Signal::SIGKILL)?)) };
        let output =
            command.output().with_context(|| format!("cannot run {}", self.0.display()))?;
        if !output.status.success() {
            let said = complaint(&[output.stderr, output.stdout].concat()[..]);
            bail!("{} ended with {}{said}", self.0.display(), output.status);
        }
        Ok(())
    }

    /// Saves a frozen process with its descendants, but not the launcher's side of `descriptors`.
    pub fn dump<'a>(
        &self,
        pid: Pid,
        folder: &Path,
        descriptors: impl Iterator<Item = &'a String>,
    ) -> Result<()> {
        let mut words = with_images("dump", folder);
        words.push(format!("--tree={pid}").into());
        // Deleted files that are still open go into the images.
        words.extend(["--leave-running", "--ghost-limit=1G"].map(Into::into));
        let external = descriptors.filter(|name| !name.starts_with("pipe:"));
        words.extend(
            external.map(|name| format!("--external={}", name.replace("socket:", "unix")).into()),
        );
        self.run(words)
    }

    /// The arguments with which CRIU restores a process as its own sibling, with each of these
    /// descriptors in the place of the one that had the name.
    pub fn restoring<'a>(
        folder: &Path,
        log: RawFd,
        descriptors: impl Iterator<Item = (RawFd, &'a String)>,
    ) -> Vec<OsString> {
        let mut words = with_images("restore", folder);
        words.push(format!("--log-file=/proc/self/fd/{log}").into());
        words.extend(["--restore-detached", "--restore-sibling"].map(Into::into));
        words.extend(descriptors.map(|(fd, name)| format!("--inherit-fd=fd[{fd}]:{name}").into()));
        words
    }
}
