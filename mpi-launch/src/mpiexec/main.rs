//! `mpiexec`: starts the ranks of a job and sees them to their end.

mod agent;
mod checkpoint;
mod control;
mod host;
mod link;
mod message;
mod poller;
mod request;
mod signals;
mod supervisor;
mod traces;

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;

use crate::request::Mode;

/// The exit status for a command line that cannot be carried out.
const USAGE: u8 = 2;

fn run() -> Result<u8> {
    let print = |text: String| Ok(std::io::stdout().write_all(text.as_bytes()).map(|()| 0)?);
    let request = match request::parse(std::env::args_os().skip(1)) {
        Ok(request) => request,
        Err(error) => return Ok(complain(&error, USAGE)),
    };
    match request.mode {
        Mode::Run | Mode::ServeParent => supervisor::run(request),
        Mode::Agent => agent::run().map(|()| 0),
        Mode::Status(pid) => print(control::ask(pid, "status")?),
        Mode::ReadTrace => print(traces::read(&request.tracing)?),
        Mode::Help => print(request::help()),
        Mode::ManPage => print(request::man_page()),
        Mode::Version => print(format!("mpiexec (Ferry MPI) {}\n", env!("CARGO_PKG_VERSION"))),
    }
}

fn complain(error: &anyhow::Error, status: u8) -> u8 {
    // With no stderr, the status is all that can be said.
    let _ = std::io::stderr().write_all(format!("mpiexec: {error:#}\n").as_bytes());
    status
}

fn main() -> ExitCode {
    run().unwrap_or_else(|error| complain(&error, 1)).into()
}
