//! The file that says what a checkpoint consists of. Its format is in `docs/checkpoints.md`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

const MAGIC: &str = "ferry-checkpoint";
/// Covers the manifest, the folders, the memory files and the lines that saved ranks understand.
/// A release that raises it must go on reading the versions before.
const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    /// Counts a job's checkpoints from 1, and names the folder of this one.
    pub number: u64,
    /// Whether the job has run to its end since.
    pub finished: bool,
    /// Each program with its arguments.
    pub commands: Vec<Vec<String>>,
    /// In the order of their first ranks.
    pub hosts: Vec<SavedHost>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SavedHost {
    pub name: String,
    /// The highest number of any saved process or thread.
    pub last_pid: i32,
    /// The checksum of each program that was running.
    pub executables: BTreeMap<PathBuf, u32>,
    /// The checksum of each of Ferry's libraries that was mapped. The first rank's folder has copies.
    pub libraries: BTreeMap<PathBuf, u32>,
    /// The other files that were open or mapped for reading, unless some host was writing them.
    pub inputs: BTreeMap<PathBuf, Input>,
    /// The length of each file that was open or mapped for writing, other than for appending alone.
    pub outputs: BTreeMap<PathBuf, u64>,
    pub ranks: Vec<SavedRank>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Input {
    pub length: u64,
    /// Of its start, unless others may write it while the job runs.
    pub checksum: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SavedRank {
    pub rank: u32,
    pub pid: i32,
    /// The length of the files in its folder, and their checksum.
    pub bytes: u64,
    pub checksum: u32,
    /// For each descriptor that the launcher gave it, the name that CRIU knows that by.
    pub descriptors: BTreeMap<String, String>,
}

impl Manifest {
    pub fn new(number: u64, commands: Vec<Vec<String>>, mut hosts: Vec<SavedHost>) -> Self {
        // What one host reads may grow because another writes it, and that one will cut it back.
        let written: BTreeSet<_> =
            hosts.iter().flat_map(|host| host.outputs.keys().cloned()).collect();
        hosts.iter_mut().for_each(|host| host.inputs.retain(|path, _| !written.contains(path)));
        Self { number, finished: false, commands, hosts }
    }

    pub fn encode(&self) -> Result<String> {
        let body = serde_json::to_string_pretty(self)? + "\n";
        Ok(format!("{MAGIC} {VERSION} {:08x}\n{body}", crc32fast::hash(body.as_bytes())))
    }

    /// An error completes a sentence about the file.
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let text = str::from_utf8(bytes).ok().context("is damaged: it is not text")?;
        let (head, body) = text.split_once('\n').unwrap_or((text, ""));
        let mut words = head.split(' ');
        ensure!(words.next() == Some(MAGIC), "is damaged: it does not start with {MAGIC:?}");
        match words.next().and_then(|version| version.parse().ok()) {
            Some(VERSION) => {}
            Some(other) => bail!(
                "has format version {other}, but this release of Ferry reads only version {VERSION}"
            ),
            None => bail!("is damaged: it has no format version"),
        }
        let checksum = format!("{:08x}", crc32fast::hash(body.as_bytes()));
        ensure!(words.eq([&*checksum]), "is damaged: its checksum is wrong");
        let manifest: Self = serde_json::from_str(body).context("is damaged")?;
        let places = manifest.places();
        ensure!(
            !places.is_empty()
                && manifest.hosts.iter().all(|host| !host.ranks.is_empty())
                && places.iter().map(|place| place.0 as usize).eq(0..places.len()),
            "is damaged: it does not list each rank once"
        );
        Ok(manifest)
    }

    /// Each rank in order, with the index of its host.
    pub fn places(&self) -> Vec<(u32, usize)> {
        let hosts = self.hosts.iter().enumerate();
        let mut places: Vec<_> = hosts
            .flat_map(|(index, host)| host.ranks.iter().map(move |saved| (saved.rank, index)))
            .collect();
        places.sort_unstable();
        places
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As the first release wrote it. It must never be edited.
    const FIRST: &str = include_str!("manifest-version-1.txt");

    fn refusal(bytes: &[u8]) -> String {
        Manifest::decode(bytes).unwrap_err().to_string()
    }

    #[test]
    fn version_1_is_read_and_written() {
        let manifest = Manifest::decode(FIRST.as_bytes()).unwrap();
        assert_eq!((manifest.number, manifest.places()), (7, vec![(0, 0), (1, 1)]));
        assert_eq!(manifest.commands, [["./solver", "input.dat"]]);
        assert_eq!(manifest.hosts[1].ranks[0].descriptors["pmi"], "socket:[5204]");
        assert_eq!(manifest.encode().unwrap(), FIRST);
    }

    #[test]
    fn any_cut_or_changed_byte_is_noticed() {
        for index in 0..FIRST.len() {
            let mut bytes = FIRST.as_bytes().to_vec();
            assert!(refusal(&bytes[..index]).starts_with("is damaged"));
            bytes[index] ^= 4;
            assert!(Manifest::decode(&bytes).is_err(), "byte {index}");
        }
    }

    #[test]
    fn a_later_version_is_named_whatever_follows() {
        assert!(refusal(b"ferry-checkpoint 2\n").starts_with("has format version 2"));
    }

    #[test]
    fn what_any_host_writes_is_no_input() {
        let mut hosts = Manifest::decode(FIRST.as_bytes()).unwrap().hosts;
        hosts[1].outputs.insert("/scratch/run/input.dat".into(), 812);
        let manifest = Manifest::new(1, Vec::new(), hosts);
        assert!(manifest.hosts[0].inputs.keys().eq([&PathBuf::from("/var/lib/sss/mc/passwd")]));
    }

    #[test]
    fn each_rank_must_be_there_once() {
        let mut manifest = Manifest::decode(FIRST.as_bytes()).unwrap();
        manifest.hosts[1].ranks[0].rank = 0;
        assert!(refusal(manifest.encode().unwrap().as_bytes()).ends_with("each rank once"));
    }
}
