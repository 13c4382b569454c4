//! Turns a checkpoint into a job to start, with the same ranks together as before.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use mpi_pmi::Mapping;

use crate::checkpoint::manifest::Manifest;
use crate::checkpoint::store;
use crate::host::STDIN;
use crate::request::{Request, Section, Slots, Spread};

/// The checkpoint that a job is restarted from.
pub struct Source {
    pub manifest: Manifest,
    pub folder: PathBuf,
}

pub fn commands(sections: &[Section]) -> Vec<Vec<String>> {
    let words = |section: &Section| {
        section.command.iter().map(|word| word.to_string_lossy().into()).collect()
    };
    sections.iter().map(words).collect()
}

/// Checks what the user has said against the checkpoint, and replaces the sections with one for
/// each run of ranks on a host.
pub fn plan(
    directory: &Path,
    request: &mut Request,
    sections: &mut Vec<Section>,
) -> Result<Source> {
    let manifest = store::read(directory)?;
    let (places, name) = (manifest.places(), directory.display());
    ensure!(
        !manifest.finished || request.checkpoints.rerun,
        "the job that is saved in {name} has finished, and a restart would cut its results back; \
         add --rerun for that, or remove the directory to start afresh"
    );
    let asked: Option<u64> = sections.iter().map(|section| section.ranks.map(u64::from)).sum();
    if let Some(asked) = asked {
        let size = places.len() as u64;
        ensure!(asked == size, "the checkpoint in {name} has {size} ranks, not {asked}");
    }
    let given = commands(sections);
    ensure!(
        given.concat().is_empty() || given == manifest.commands,
        "the checkpoint in {name} is of another command: {}",
        manifest.commands.iter().map(|words| words.join(" ")).collect::<Vec<_>>().join(" : ")
    );
    let hosts = hosts(&manifest, request, sections)?;
    let section = |run: &[(u32, usize)]| Section {
        command: vec!["criu".into()],
        ranks: Some(run.len() as u32),
        directory: Some("/".into()),
        hosts: vec![Slots { host: hosts[run[0].1].clone(), count: 1 }],
        ..Section::default()
    };
    *sections = places.chunk_by(|a, b| a.1 == b.1).map(section).collect();
    let mut ranks = manifest.hosts.iter().flat_map(|host| &host.ranks);
    request.reader =
        ranks.find(|saved| saved.descriptors.contains_key(STDIN)).map(|saved| saved.rank);
    request.spread = Spread::default();
    Ok(Source { folder: store::folder(directory, manifest.number), manifest })
}

/// The host for each of the saved ones.
fn hosts(manifest: &Manifest, request: &Request, sections: &[Section]) -> Result<Vec<String>> {
    let given = request.hosts.iter().chain(sections.iter().flat_map(|section| &section.hosts));
    let mut names: Vec<_> = given.map(|slots| &slots.host).collect();
    if names.is_empty() {
        if manifest.hosts.len() == 1 {
            return Ok(vec!["localhost".into()]);
        }
        names.extend(manifest.hosts.iter().map(|host| &host.name));
    }
    let mut hosts = Vec::new();
    for (&name, &index) in names.iter().zip(Mapping::new(&names).hosts()) {
        hosts.extend((index as usize == hosts.len()).then(|| name.clone()));
    }
    let (needed, found) = (manifest.hosts.len(), hosts.len());
    ensure!(found >= needed, "the checkpoint needs {needed} hosts, but the job has {found}");
    Ok(hosts)
}
