//! What the user asks for about checkpoints.

use std::env::{split_paths, var_os};
use std::path::{PathBuf, absolute};
use std::time::Duration;

use anyhow::{Result, ensure};

/// Where CRIU is installed, which is often not on a user's `PATH`.
const USUAL_FOLDERS: [&str; 2] = ["/usr/local/sbin", "/usr/sbin"];

#[derive(Debug, Default)]
pub struct Wish {
    pub directory: Option<PathBuf>,
    pub restart: Option<PathBuf>,
    /// Whether the restart may be of a job that has run to its end.
    pub rerun: bool,
    pub interval: Option<Duration>,
    /// Whether the job stops after its first checkpoint.
    pub stop: bool,
    pub criu: Option<PathBuf>,
}

impl Wish {
    pub(super) fn check(&self) -> Result<()> {
        ensure!(
            self.directory.is_some()
                || self.restart.is_some()
                || self.interval.is_none() && !self.stop,
            "--checkpoint-interval and --checkpoint-stop need --checkpoint-dir"
        );
        ensure!(self.restart.is_some() || !self.rerun, "--rerun needs --restart");
        Ok(())
    }

    /// Where to look for CRIU, in order.
    pub fn criu(&self) -> Vec<PathBuf> {
        let name = self.criu.clone().unwrap_or("criu".into());
        let path = var_os("PATH").unwrap_or_default();
        let candidates = match name.components().count() {
            1 => split_paths(&path)
                .chain(USUAL_FOLDERS.map(Into::into))
                .map(|folder| folder.join(&name))
                .collect(),
            _ => vec![name],
        };
        candidates.iter().flat_map(absolute).collect()
    }
}
