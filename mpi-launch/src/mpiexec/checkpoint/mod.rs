//! What the supervisor and the hosts say to each other about checkpoints.

pub mod manifest;
pub mod store;
pub mod tails;

use std::path::PathBuf;

use mpi_pmi::Cue;
use serde::{Deserialize, Serialize};

use self::manifest::{Manifest, SavedHost};
use self::tails::Tail;

/// What a host must know to start ranks that can be saved.
#[derive(Debug, Serialize, Deserialize)]
pub struct Terms {
    /// Where to look for CRIU, in order.
    pub criu: Vec<PathBuf>,
    /// Where the job is saved, which may be on a disk of the host's own.
    pub directory: PathBuf,
    /// The folder with the images that the ranks are to be restored from, and what it should hold.
    pub source: Option<(PathBuf, SavedHost)>,
}

/// From the supervisor to a host, which gives one [`Outcome`] for each but the last.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Step {
    /// Pass the line of a [`Cue`] to each rank.
    Cue(String),
    /// Stop each rank and all that it has started, and sync their files.
    Freeze,
    /// Save the frozen ranks in this folder.
    Dump(PathBuf),
    /// Make this the checkpoint of the directory. For the supervisor's host, with ranks or without.
    Commit(PathBuf, Manifest),
    /// Remove from the directory the images of all checkpoints but these.
    Prune(PathBuf, Vec<u64>),
    /// Let the frozen ranks go on.
    Resume,
    /// Cut back the files of ranks whose images have been found sound. The number marks this restart.
    Cut(u64),
    /// Bring back the ranks, frozen.
    Restore,
    /// Start no ranks that are still to be restored.
    Cancel,
}

impl From<Cue> for Step {
    fn from(cue: Cue) -> Self {
        Self::Cue(cue.to_string())
    }
}

/// From a host to the supervisor.
#[derive(Debug, Serialize, Deserialize)]
pub enum Outcome {
    /// Unasked: the ranks all listen for cues or, in a restart, their images are sound.
    Ready,
    Done,
    Saved(SavedHost),
    /// From an errand to its own host.
    SetAside(Vec<Tail>),
    Failed(String),
}
