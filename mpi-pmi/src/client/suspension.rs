//! Keeps a rank's line to its launcher silent during a checkpoint.

use std::os::unix::fs::MetadataExt;
use std::sync::MutexGuard;

use mpi_handles::locked;

use super::Client;
use super::connection::{Connection, INIT, Replies};
use crate::{Error, Facts, Result};

/// While it lives no request is under way, so the socket can be replaced by another launcher's.
/// Dropping it goes on with the same launcher.
#[derive(Debug)]
pub struct Suspension<'a> {
    facts: &'a Facts,
    connection: &'a Connection,
    replies: MutexGuard<'a, Replies>,
}

impl Client {
    /// Waits for the replies that are due, and holds back further requests.
    pub fn suspend(&self) -> Result<Suspension<'_>> {
        let connection = self.connection().filter(|connection| connection.ours);
        let connection = connection
            .ok_or_else(|| Error::Refused("only Ferry's mpiexec saves checkpoints".into()))?;
        let mut replies = locked(&connection.replies);
        replies.catch_up()?;
        Ok(Suspension { facts: &self.facts, connection, replies })
    }
}

impl Suspension<'_> {
    /// Joins the job whose launcher is now at the other end of the socket, and takes its name and
    /// secret. It must have this rank in the same place. [`Client::facts`] stay as they were.
    pub fn rejoin(mut self, announcement: &str) -> Result<()> {
        let inode = self.connection.socket.metadata().map_err(Error::Lost)?.ino();
        let new = Facts::announced(announcement, inode)?
            .ok_or_else(|| Error::CannotJoin("the PMI socket is not the new launcher's".into()))?;
        let place = |facts: &Facts| {
            format!("rank {} of {} on hosts {}", facts.rank, facts.size(), facts.mapping)
        };
        let (was, is) = (place(self.facts), place(&new));
        if was != is {
            return Err(Error::CannotJoin(format!("{was} has been restarted as {is}")));
        }
        *locked(&self.connection.job) = new.job;
        self.replies.behind = true;
        self.connection.send(INIT.as_bytes())
    }
}
