//! Splitting a communicator along the parts of the machine.

use std::fs;

use mpi_adi::{Device, Result};

use crate::Comm;

/// A kind of part of a host, from the largest to the smallest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    /// The host, whose processes can share memory.
    Machine,
    /// A socket.
    Package,
    /// CPUs with the same nearest memory.
    NumaNode,
    /// The data cache of a level.
    Cache(u8),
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
    (Resource::Cache(3), &["L3Cache", "l3ucache", "l3dcache"]),
    (Resource::Cache(2), &["L2Cache", "l2ucache", "l2dcache"]),
    (Resource::Cache(1), &["L1Cache", "l1ucache", "l1dcache"]),
    (Resource::Core, &["Core"]),
    (Resource::Thread, &["PU", "hwthread"]),
];

const SCHEME: &str = "hwloc://";

impl Resource {
    /// Every resource with its name, such as `hwloc://NUMANode`.
    pub fn all() -> impl Iterator<Item = (Self, String)> {
        NAMES.iter().map(|(resource, names)| (*resource, format!("{SCHEME}{}", names[0])))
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
        let list = match self {
            Self::Machine => read("../possible")?,
            Self::Package => read("topology/core_siblings_list")?,
            Self::NumaNode => {
                let mut names =
                    fs::read_dir(&directory).ok()?.flatten().map(|entry| entry.file_name());
                let node = names.find(|name| name.as_encoded_bytes().starts_with(b"node"))?;
                read(&format!("{}/cpulist", node.display()))?
            }
            Self::Cache(level) => {
                let mut levels = (0..)
                    .map_while(|index| Some((index, read(&format!("cache/index{index}/level"))?)));
                let (index, _) =
                    levels.find(|(_, found): &(u32, _)| found.trim().parse() == Ok(level))?;
                read(&format!("cache/index{index}/shared_cpu_list"))?
            }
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
pub enum Sharing {
    /// No communicator.
    Nothing,
    /// The ranks that are confined to the same instance of this resource.
    Resource(Resource),
    /// The same for the largest resource that leaves some rank out.
    Largest,
}

impl<D: Device> Comm<D> {
    /// Splits it by what its ranks share, and says what that is. Collective. Those who ask for
    /// anything ask for the same.
    pub fn split_by(&self, sharing: Sharing, key: i32) -> Result<Option<(Self, Resource)>> {
        let (everyone, _) = self.everyone();
        let host = |endpoint| self.device().host(endpoint);
        // Hosts have no number that all jobs agree on, so the first rank on each stands for it.
        let first =
            everyone.endpoints().position(|member| host(member) == host(self.device().endpoint()));
        let colour = first.filter(|_| sharing != Sharing::Nothing).map(|first| first as u32);
        let Some(near) = self.split(colour, key)? else { return Ok(None) };
        let within = |resource: Resource| near.split(resource.instance(), 0);
        match sharing {
            Sharing::Resource(resource) if resource != Resource::Machine => {
                Ok(within(resource)?.map(|comm| (comm, resource)))
            }
            Sharing::Largest if near.size() == self.size() => {
                for &(resource, _) in &NAMES[1..] {
                    let smaller = within(resource)?.filter(|comm| comm.size() < near.size());
                    let here = smaller.map(|comm| (comm, resource));
                    if near.anyone(here.is_some()) {
                        return Ok(here);
                    }
                }
                Ok(None)
            }
            _ => Ok(Some((near, Resource::Machine))),
        }
    }

    fn anyone(&self, holds: bool) -> bool {
        let (everyone, position) = self.everyone();
        let mut answers = vec![u8::from(holds); everyone.size() as usize];
        self.setup().allgather(&everyone, position, &mut answers);
        answers.contains(&1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_lists_are_read_in_their_usual_forms() {
        assert_eq!(cpu_list("\t0-2,8,10-11\n"), Some(vec![0, 1, 2, 8, 10, 11]));
        assert_eq!(cpu_list("\n"), None);
        assert!(Resource::all().all(|(resource, name)| Resource::named(&name) == Some(resource)));
        assert_eq!(Resource::named("numanode"), Some(Resource::NumaNode));
        assert_eq!(Resource::named("gpu"), None);
    }
}
