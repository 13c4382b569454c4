//! What the user asks to have traced and profiled.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::{Mode, Request};
use crate::host::TRACER;
use crate::traces::export_path;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tracing {
    /// The trace to write.
    pub log: Option<PathBuf>,
    /// A trace to read, instead of running a job.
    pub stored: Option<PathBuf>,
    pub profile: bool,
    pub page: Option<PathBuf>,
}

impl Request {
    /// Checks the options against each other, once all are known.
    pub(super) fn settle_tracing(&mut self) -> Result<()> {
        let Tracing { log, stored, page, .. } = &self.tracing;
        let mut others = log.iter().chain(stored).flat_map(|log| [log.clone(), export_path(log)]);
        ensure!(
            !others.any(|path| Some(&path) == page.as_ref()),
            "the page needs a file of its own"
        );
        if self.mode != Mode::Run || self.tracing == Tracing::default() {
            return Ok(());
        }
        if stored.is_some() {
            ensure!(self.sections.is_empty() && log.is_none(), "--read-trace runs no program");
            self.mode = Mode::ReadTrace;
            return Ok(());
        }
        ensure!(!self.no_redirect, "--trace and --profile cannot work with -no-redirect");
        let is_kept = self.checkpoints.directory.is_some() || self.checkpoints.restart.is_some();
        ensure!(!is_kept, "--trace and --profile cannot be used with checkpoints");
        self.layer = Some(TRACER);
        Ok(())
    }
}
