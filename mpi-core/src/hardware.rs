//! Splitting a communicator along the parts of the machine.

use std::fs;

use mpi_adi::{Device, Result};

use crate::{Comm, Info};

/// A kind of part of a host, from the largest to the smallest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    /// The host, whose processes can share memory.
    Machine,
    /// A socket.
    Package,
    /// CPUs with the same nearest memory.
    NumaNode,
    /// A cache of the third level.
    L3,
    /// A cache of the second level.
    L2,
    /// A cache of the first level.
    L1,
    /// A core.
    Core,
    /// A hardware thread.
    Thread,
}

/// hwloc's name for each resource, then other usual ones.
const NAMES: [(Resource, &[&str]); 8] = [
    (Resource::Machine, &["Machine", "mpi_shared_memory", "node"]),
    (Resource::Package, &["Package", "socket"]),
    (Resource::NumaNode, &["NUMANode", "numa"]),
    (Resource::L3, &["L3Cache", "l3ucache", "l3dcache"]),
    (Resource::L2, &["L2Cache", "l2ucache", "l2dcache"]),
    (Resource::L1, &["L1Cache", "l1ucache", "l1dcache"]),
    (Resource::Core, &["Core"]),
    (Resource::Thread, &["PU", "hwthread"]),
];

const SCHEME: &str = "hwloc://";

impl Resource {
    /// Its name, such as `hwloc://NUMANode`.
    pub fn name(self) -> String {
        let names = NAMES.iter().find(|(resource, _)| *resource == self);
        format!("{SCHEME}{}", names.expect("every resource is listed").1[0])
    }

    /// For each resource's name, whether the calling thread is confined to one instance of it.
    pub fn confinement() -> Info {
        let mut info = Info::new();
        for (resource, _) in NAMES {
            info.put(&resource.name(), &resource.instance().is_some().to_string());
        }
        info
    }

    /// The resource with this name, in any case and with or without `hwloc://`.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.strip_prefix(SCHEME).unwrap_or(name);
        let found = NAMES
            .iter()
            .find(|(_, names)| names.iter().any(|known| known.eq_ignore_ascii_case(name)));
        found.map(|&(resource, _)| resource)
    }

    /// A number for the one such part that the calling thread is confined to, if there is one.
    pub fn instance(self) -> Option<u32> {
        if self == Self::Machine {
            return Some(0);
        }
        let status = fs::read_to_string("/proc/thread-self/status").ok()?;
        let allowed =
            cpu_list(status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:"))?)?;
        let sharers = self.sharers(*allowed.first()?)?;
        allowed.iter().all(|cpu| sharers.contains(cpu)).then(|| sharers[0])
    }

    /// The CPUs that share this resource with `cpu`.
    fn sharers(self, cpu: u32) -> Option<Vec<u32>> {
        let directory = format!("/sys/devices/system/cpu/cpu{cpu}");
        let read = |file: &str| fs::read_to_string(format!("{directory}/{file}")).ok();
        let cache = |level| {
            let levels = (0..).map_while(|index| read(&format!("cache/index{index}/level")));
            let index = levels.enumerate().find(|(_, found)| found.trim() == level)?.0;
            read(&format!("cache/index{index}/shared_cpu_list"))
        };
        let list = match self {
            Self::Machine => read("../possible")?,
            Self::Package => read("topology/core_siblings_list")?,
            Self::NumaNode => {
                let mut names =
                    fs::read_dir(&directory).ok()?.flatten().map(|entry| entry.file_name());
                let node = names.find(|name| name.as_encoded_bytes().starts_with(b"node"))?;
                read(&format!("{}/cpulist", node.display()))?
            }
            Self::L3 => cache("3")?,
            Self::L2 => cache("2")?,
            Self::L1 => cache("1")?,
            Self::Core => read("topology/thread_siblings_list")?,
            Self::Thread => return Some(vec![cpu]),
        };
        cpu_list(&list)
    }
}

/// Reads the kernel's form, `0-3,8`.
fn cpu_list(text: &str) -> Option<Vec<u32>> {
    let mut cpus = Vec::new();
    for range in text.trim().split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        cpus.extend(first.parse::<u32>().ok()?..=last.parse().ok()?);
    }
    Some(cpus)
}

/// What a rank asks [`Comm::split_by`] for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharing<'a> {
    /// No communicator.
    Nothing,
    /// The ranks that are confined to the same instance of this resource.
    Resource(Resource),
    /// The same for the largest resource that leaves some rank out.
    Largest,
    /// The members of the process set with this name in the communicator's session.
    ProcessSet(&'a str),
}

const NOWHERE: u32 = u32::MAX;

impl<D: Device> Comm<D> {
    /// Splits it by what its ranks share, and says which resource that is. Collective.
    pub fn split_by(
        &self,
        sharing: Sharing<'_>,
        key: i32,
    ) -> Result<Option<(Self, Option<Resource>)>> {
        let is_wanted =
            |resource| sharing == Sharing::Largest || sharing == Sharing::Resource(resource);
        let mine = NAMES.map(|(resource, _)| {
            is_wanted(resource).then(|| resource.instance()).flatten().unwrap_or(NOWHERE)
        });
        let (everyone, position) = self.everyone();
        let mut places = vec![mine; everyone.size() as usize];
        self.share(&everyone, position, &mut places)?;

        let device = self.device();
        let chosen = (0..NAMES.len()).filter(|&level| mine[level] != NOWHERE).find_map(|level| {
            let shares = |(member, place): (_, &[u32; NAMES.len()])| {
                device.host(member) == device.host(device.endpoint()) && place[level] == mine[level]
            };
            let mut members = everyone.endpoints().zip(&places);
            let is_whole = sharing == Sharing::Largest && members.clone().all(shares);
            // Hosts have no number that all jobs agree on, so the first sharer stands for the part.
            members.position(shares).filter(|_| !is_whole).map(|first| (first, level))
        });
        if let Sharing::ProcessSet(name) = sharing {
            let set = self.session().and_then(|session| session.group(name).ok());
            let first =
                set.and_then(|set| everyone.endpoints().position(|member| set.contains(member)));
            let colour = first.map(|first| (first * NAMES.len()) as u32);
            return Ok(self.split(colour, key)?.map(|part| (part, None)));
        }
        let colour = chosen.map(|(first, level)| (first * NAMES.len() + level) as u32);
        Ok(self.split(colour, key)?.zip(chosen.map(|(_, level)| Some(NAMES[level].0))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_lists_are_read_in_their_usual_forms() {
        assert_eq!(cpu_list("\t0-2,8,10-11\n"), Some(vec![0, 1, 2, 8, 10, 11]));
        assert_eq!(cpu_list("\n"), None);
        assert!(
            NAMES.iter().all(|&(resource, _)| Resource::named(&resource.name()) == Some(resource))
        );
        assert_eq!(Resource::named("numanode"), Some(Resource::NumaNode));
        assert_eq!(Resource::named("gpu"), None);
    }
}
