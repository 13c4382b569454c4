//! Makes the files that come of a trace.

use std::fs::{File, OpenOptions};
use std::io::{BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use mpi_trace::{Cast, Observer, Perfetto, Profile, Reader, Step, replay};

use crate::request::Tracing;

/// Empties or makes a file, unless it holds something else: `--trace ./solver` must not destroy that.
pub fn create(path: &Path, what: &str, is_ours: impl Fn(&mut File) -> bool) -> Result<File> {
    let failed = || format!("cannot write {}", path.display());
    if path.metadata().is_ok_and(|old| old.is_file() && old.len() > 0) {
        let mut old = File::open(path).with_context(failed)?;
        ensure!(
            is_ours(&mut old),
            "{} exists and is not {what}; name another file, or remove it",
            path.display()
        );
    }
    OpenOptions::new().write(true).create(true).truncate(true).open(path).with_context(failed)
}

/// A profile's page, which is opened before the work so that a wrong path costs nothing.
pub struct Page(File, PathBuf);

impl Page {
    pub fn create(path: &Path) -> Result<Self> {
        let is_page = |file: &mut File| {
            let mut start = [0; Profile::PAGE_START.len()];
            file.read_exact(&mut start).is_ok() && start == Profile::PAGE_START.as_bytes()
        };
        Ok(Self(create(path, "a profile", is_page)?, path.into()))
    }

    /// Returns a line for the user.
    pub fn write(mut self, profile: &Profile, cast: &Cast) -> Result<String> {
        let path = self.1.display();
        self.0
            .write_all(profile.page(cast).as_bytes())
            .with_context(|| format!("cannot write {path}"))?;
        Ok(format!("the profile's page is {path}"))
    }
}

/// Writes a trace for Perfetto, beside it. Returns its cast, and lines for the user.
pub fn export(log: &Path, mut also: impl Observer) -> Result<(Cast, String)> {
    let unreadable = || format!("cannot read {}", log.display());
    let mut file = BufReader::new(File::open(log).with_context(unreadable)?);
    Reader::new(&mut file).with_context(unreadable)?;
    let path = log.with_added_extension("pftrace");
    let unwritable = || format!("cannot write {}", path.display());
    let mut perfetto = Perfetto::new(BufWriter::with_capacity(
        1 << 16,
        File::create(&path).with_context(unwritable)?,
    ));
    let (cast, whole) = replay(file, &mut |cast: &Cast, step: &Step| {
        perfetto.see(cast, step);
        also.see(cast, step);
    })
    .with_context(unreadable)?;
    perfetto.finish().with_context(unwritable)?;
    let cut = if whole {
        String::new()
    } else {
        format!("{} stops before the job's end\n", log.display())
    };
    Ok((cast, format!("{cut}open {} in Perfetto", path.display())))
}

/// Carries out `--read-trace`, and returns what to print.
pub fn read(tracing: &Tracing) -> Result<String> {
    let log = tracing.stored.as_deref().expect("the mode comes of the option");
    let mut profile = Profile::default();
    let (cast, exported) = export(log, |cast: &Cast, step: &Step| profile.see(cast, step))?;
    let page = tracing
        .page
        .as_deref()
        .map(|path| Page::create(path)?.write(&profile, &cast))
        .transpose()?;
    Ok(format!(
        "{}\n{exported}\n{}",
        profile.table(&cast),
        page.map_or(String::new(), |line| line + "\n")
    ))
}
