//! The places where ranks run: this host, and the agents on others.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::File;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::{SigSet, Signal, kill};
use nix::unistd::Pid;

use crate::agent::Instruction;
use crate::host::{Host, host_name};
use crate::link::Link;
use crate::message::{Exit, Order, Report};
use crate::poller::Poller;
use crate::request::{Launcher, Request};

/// The site that is this host.
pub const HERE: usize = 0;

/// How many times the host timeout an agent may take to start, when many start at once.
const START_FACTOR: u32 = 4;

/// Settings that a job script makes for its ranks, and that must not confine or label an agent.
const FOR_RANKS_UNDER_SRUN: [&str; 7] = [
    "SLURM_CPU_BIND",
    "SLURM_CPUS_PER_TASK",
    "SLURM_TRES_PER_TASK",
    "SRUN_CPUS_PER_TASK",
    "SLURM_EXACT",
    "SLURM_LABELIO",
    "SLURM_UNBUFFEREDIO",
];

pub enum News {
    Report(Report),
    /// The site's ranks will not be heard of again.
    Lost(String),
}

enum Line {
    Unopened,
    Open(Box<Link<Instruction, Report>>),
    Closed,
}

struct Remote {
    name: String,
    line: Line,
    /// The `ssh` or `srun`, until it has been reaped.
    carrier: Option<Pid>,
}

pub struct Sites {
    here: Host,
    name: String,
    /// Site `n` is entry `n - 1`.
    remotes: Vec<Remote>,
    by_name: HashMap<String, usize>,
    launcher: Launcher,
    launcher_command: Option<OsString>,
    patience: Duration,
    /// Whether this host too is served by an agent, which a restart moves into a namespace.
    agent_here: bool,
    news: Vec<(usize, News)>,
}

impl Sites {
    pub fn new(request: &Request) -> Self {
        Self {
            here: Host::default(),
            name: host_name(),
            remotes: Vec::new(),
            by_name: HashMap::new(),
            launcher: request.launcher.unwrap_or(Launcher::Ssh),
            launcher_command: request.launcher_command.clone(),
            patience: request.host_timeout,
            agent_here: request.checkpoints.restart.is_some(),
            news: Vec::new(),
        }
    }

    fn is_here(&self, name: &str) -> bool {
        let abbreviates = |short: &str, long: &str| {
            long.split('.').next().is_some_and(|first| first.eq_ignore_ascii_case(short))
        };
        ["localhost", "127.0.0.1", "::1", &self.name]
            .iter()
            .any(|ours| ours.eq_ignore_ascii_case(name))
            || abbreviates(name, &self.name)
            || abbreviates(&self.name, name)
            || std::env::var("SLURMD_NODENAME").is_ok_and(|ours| ours == name)
    }

    /// The site for a host name. Its agent starts with its first order.
    pub fn find(&mut self, name: &str) -> usize {
        if let Some(&site) = self.by_name.get(name) {
            return site;
        }
        let mut site = HERE;
        let is_here = self.is_here(name);
        if !is_here || self.agent_here {
            self.remotes.push(Remote {
                name: if is_here { self.name.clone() } else { name.to_owned() },
                line: Line::Unopened,
                carrier: None,
            });
            site = self.remotes.len();
        }
        self.by_name.insert(name.to_owned(), site);
        site
    }

    pub fn name(&self, site: usize) -> &str {
        if site == HERE { &self.name } else { &self.remotes[site - 1].name }
    }

    pub fn send(&mut self, site: usize, order: Order) {
        if site == HERE {
            return self.here.obey(order);
        }
        if matches!(order, Order::Start(_)) && !matches!(self.remotes[site - 1].line, Line::Open(_))
        {
            self.open(site)
                .unwrap_or_else(|error| self.news.push((site, News::Lost(format!("{error:#}")))));
        }
        if let Line::Open(link) = &mut self.remotes[site - 1].line {
            link.send(&Instruction::Order(order));
        }
    }

    pub fn broadcast(&mut self, order: impl Fn() -> Order) {
        (0..=self.remotes.len()).for_each(|site| self.send(site, order()));
    }

    /// Nothing of the user's is on this command line: ssh gives it to a shell.
    fn agent_command(&self, host: &str) -> Result<Command> {
        let ours = std::env::current_exe().context("cannot find mpiexec's own path")?;
        let carrier =
            |usual: &str| Command::new(self.launcher_command.clone().unwrap_or(usual.into()));
        let mut command;
        match if self.is_here(host) { Launcher::Fork } else { self.launcher } {
            Launcher::Fork => command = Command::new(ours),
            Launcher::Slurm => {
                command = carrier("srun");
                command.args([
                    "--nodes=1",
                    "--ntasks=1",
                    "--ntasks-per-node=1",
                    "--whole",
                    "--overlap",
                ]);
                command
                    .args(["--mpi=none", "--input=all", "--quiet", "--nodelist", host])
                    .arg(ours);
                for name in FOR_RANKS_UNDER_SRUN {
                    command.env_remove(name);
                }
            }
            Launcher::Ssh => {
                command = carrier("ssh");
                if self.launcher_command.is_none() {
                    command.args(["-x", "-T", "-o", "BatchMode=yes"]);
                }
                command.arg(host).arg(OsString::from_vec(
                    shlex::bytes::try_quote(ours.as_os_str().as_bytes())?.into(),
                ));
            }
        }
        command.arg("--agent");
        Ok(command)
    }

    fn open(&mut self, site: usize) -> Result<()> {
        let mut command = self.agent_command(self.name(site))?;
        let (ours, theirs) = UnixStream::pair()?;
        let (ours, theirs) = (File::from(OwnedFd::from(ours)), OwnedFd::from(theirs));
        // In a group of its own, it does not get the terminal's Ctrl-C, which we pass on in order.
        command.stdin(theirs.try_clone()?).stdout(theirs).process_group(0);
        // SAFETY: the closure makes only system calls.
        unsafe {
            command.pre_exec(|| {
                Ok(set_pdeathsig(Signal::SIGTERM).and(SigSet::empty().thread_set_mask())?)
            })
        };
        let carrier = command
            .spawn()
            .with_context(|| format!("cannot run {}", command.get_program().display()))?;
        let mut link =
            Link::new(ours.try_clone()?, ours, self.patience.saturating_mul(START_FACTOR))?;
        link.send(&Instruction::Patience(self.patience));
        let remote = &mut self.remotes[site - 1];
        (remote.line, remote.carrier) =
            (Line::Open(link.into()), Some(Pid::from_raw(carrier.id() as i32)));
        Ok(())
    }

    fn links(&mut self) -> impl Iterator<Item = &mut Link<Instruction, Report>> {
        self.remotes.iter_mut().filter_map(|remote| match &mut remote.line {
            Line::Open(link) => Some(&mut **link),
            Line::Unopened | Line::Closed => None,
        })
    }

    /// Tells the agents whether `mpiexec` is about to be stopped, and so will be silent.
    pub fn expect_silence(&mut self, silent: bool) {
        let patience = if silent { Duration::MAX } else { self.patience };
        for link in self.links() {
            link.send(&Instruction::Patience(patience));
            link.flush();
        }
    }

    pub fn watch(&mut self, poller: &mut Poller) {
        self.here.watch(poller, true);
        self.links().for_each(|link| link.watch(poller));
    }

    pub fn collect(&mut self, poller: &Poller) {
        self.here.collect(poller);
        for (site, remote) in (1..).zip(&mut self.remotes) {
            let Line::Open(link) = &mut remote.line else { continue };
            let mut reports = Vec::new();
            let outcome = link.receive(poller, &mut reports);
            self.news.extend(reports.into_iter().map(|report| (site, News::Report(report))));
            match outcome {
                Ok(()) if link.greeted() => link.patience = self.patience,
                Ok(()) => {}
                Err(error) => {
                    let what = if link.greeted() {
                        "its agent is gone"
                    } else {
                        "its agent did not start"
                    };
                    self.news.push((site, News::Lost(format!("{what} ({error:#})"))));
                    remote.line = Line::Closed;
                }
            }
        }
    }

    pub fn bury(&mut self, pid: Pid, exit: Exit) {
        match self.remotes.iter_mut().find(|remote| remote.carrier == Some(pid)) {
            Some(remote) => remote.carrier = None,
            None => self.here.bury(pid, exit),
        }
    }

    pub fn take_news(&mut self) -> Vec<(usize, News)> {
        let local = self.here.take_reports().into_iter().map(|report| (HERE, News::Report(report)));
        local.chain(self.news.drain(..)).collect()
    }

    /// Ends the `ssh` or `srun` of a site that is lost.
    pub fn cut(&mut self, site: usize) {
        // It may have ended since the last reaping.
        self.remotes[site - 1].carrier.into_iter().for_each(|pid| _ = kill(pid, Signal::SIGTERM));
    }

    /// Stops waiting for the agents that have not come up, which have no ranks yet.
    pub fn drop_latecomers(&mut self) {
        self.links().filter(|link| !link.greeted()).for_each(|link| link.patience = Duration::ZERO);
    }

    /// Whether any agent is still connected.
    pub fn has_agents(&self) -> bool {
        self.remotes.iter().any(|remote| matches!(remote.line, Line::Open(_)))
    }

    /// Whether any `ssh` or `srun` is still running.
    pub fn has_carriers(&self) -> bool {
        self.remotes.iter().any(|remote| remote.carrier.is_some())
    }
}
