//! What a rank knows about its job from the start.

use crate::wire::Line;
use crate::{Mapping, Result};

/// A rank's place in its job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Facts {
    /// The name of the job's key-value space: one word, the same on every rank.
    pub job: String,
    /// This rank.
    pub rank: u32,
    /// Which of the job's programs this rank runs, if the launcher says.
    pub appnum: Option<u32>,
    /// How many processes could usefully run in all, if the launcher says.
    pub universe_size: Option<u32>,
    /// Whether another job spawned this one.
    pub spawned: bool,
    /// The host of every rank.
    pub mapping: Mapping,
}

impl Facts {
    /// The variable in which a launcher built on this crate's server passes the facts, sparing the
    /// client every round trip at start-up.
    pub const VARIABLE: &str = "PMI_FERRY_JOB";

    /// The number of ranks.
    pub fn size(&self) -> u32 {
        self.mapping.hosts().len() as u32
    }

    /// The value of [`Self::VARIABLE`] for one rank, from [`crate::Job::description`]. The inode of
    /// the rank's PMI socket keeps a job that another launcher starts inside this one from believing it.
    pub fn announcement(description: &str, rank: u32, socket_inode: u64) -> String {
        format!("socket={socket_inode} rank={rank} {description}")
    }

    /// Reads an announcement; `None` if it was meant for another socket.
    pub(crate) fn announced(text: &str, socket_inode: u64) -> Result<Option<Self>> {
        let line = Line::new(text.as_bytes());
        if line.number::<u64>("socket")? != socket_inode {
            return Ok(None);
        }
        Ok(Some(Self {
            job: line.word("job")?.to_owned(),
            rank: line.number("rank")?,
            appnum: line.number("appnum").ok(),
            universe_size: line.number("universe").ok(),
            spawned: line.number("spawned")?,
            mapping: Mapping::parse(line.word("mapping")?, line.number("size")?)?,
        }))
    }
}
