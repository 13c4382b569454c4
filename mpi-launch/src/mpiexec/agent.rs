//! The process that stands for `mpiexec` on another host.

use std::fs::File;
use std::io::{stdin, stdout};
use std::os::fd::AsFd;
use std::time::Duration;

use anyhow::{Context, Result};
use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};

use crate::host::{Host, host_name};
use crate::link::Link;
use crate::message::{Order, Report};
use crate::poller::Poller;
use crate::signals::{FATAL, Happening, Signals};

/// How much output may wait for the network before the ranks are made to wait.
const MAX_BACKLOG: usize = 1 << 20;

/// From the supervisor to an agent.
#[derive(Debug, Serialize, Deserialize)]
pub enum Instruction {
    /// How long the supervisor may be silent before the agent ends its ranks.
    Patience(Duration),
    Order(Order),
}

/// Obeys the supervisor until it is done or lost. Either way no rank outlives the agent.
pub fn run() -> Result<()> {
    serve().with_context(|| format!("the agent on {} ends its ranks", host_name()))
}

fn serve() -> Result<()> {
    let signals = Signals::catch()?;
    let input = File::from(stdin().as_fd().try_clone_to_owned()?);
    let output = File::from(stdout().as_fd().try_clone_to_owned()?);
    let mut link = Link::<Report, Instruction>::new(input, output, Duration::from_secs(120))?;
    let (mut host, mut poller) = (Host::default(), Poller::default());
    loop {
        host.take_reports().iter().for_each(|report| link.send(report));
        signals.watch(&mut poller);
        link.watch(&mut poller);
        host.watch(&mut poller, link.backlog() < MAX_BACKLOG);
        poller.wait()?;

        host.collect(&poller);
        for happening in signals.collect(&poller) {
            match happening {
                Happening::Death(pid, exit) => host.bury(pid, exit),
                // Slurm warns every process of a job before its time limit; the supervisor decides.
                Happening::Signal(Signal::SIGTERM)
                    if std::env::var_os("SLURM_STEP_ID").is_some() => {}
                Happening::Signal(signal) if FATAL.contains(&signal) => {
                    anyhow::bail!("got {signal}")
                }
                Happening::Signal(_) => {}
            }
        }
        let mut instructions = Vec::new();
        let outcome = link.receive(&poller, &mut instructions);
        for instruction in instructions {
            match instruction {
                Instruction::Patience(patience) => link.patience = patience,
                Instruction::Order(order @ Order::Finish { .. }) => {
                    host.obey(order);
                    return Ok(());
                }
                Instruction::Order(order) => host.obey(order),
            }
        }
        outcome.context("lost mpiexec")?;
    }
}
