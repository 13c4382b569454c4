//! Makes room for restored processes, which need the numbers that they had.

use anyhow::{Context, Result};
use nix::sched::{CloneFlags, unshare};
use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::Signal;
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, fork, setsid};
use rustix::mount::{MountFlags, MountPropagationFlags, mount, mount_change};

/// Goes on as the first process of a new PID namespace, whose others get numbers past `last_pid`.
/// Without the privilege it does nothing, and the numbers have to be free. Only for an agent that
/// has no children yet.
pub fn enter(last_pid: i32) -> Result<()> {
    if unshare(CloneFlags::CLONE_NEWPID | CloneFlags::CLONE_NEWNS).is_err() {
        return Ok(());
    }
    // SAFETY: this process has one thread.
    if let ForkResult::Parent { child } = unsafe { fork() }.context("cannot fork")? {
        let status =
            if let Ok(WaitStatus::Exited(_, status)) = waitpid(child, None) { status } else { 1 };
        std::process::exit(status);
    }
    let settle = || -> Result<()> {
        set_pdeathsig(Signal::SIGKILL)?;
        setsid()?;
        mount_change("/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)?;
        let flags = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
        mount("proc", "/proc", "proc", flags, None)?;
        Ok(std::fs::write("/proc/sys/kernel/ns_last_pid", last_pid.to_string())?)
    };
    settle().context("cannot set up a PID namespace")
}
