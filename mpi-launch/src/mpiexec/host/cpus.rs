//! Sharing a host's CPUs among its ranks.

use std::collections::BTreeMap;
use std::fs;
use std::sync::LazyLock;

use nix::sched::{CpuSet, sched_getaffinity};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

/// A part of the machine that ranks can be bound to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Level {
    Thread,
    Core,
    Cache,
    Numa,
    Package,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Policy {
    /// Equal shares of the cores if the ranks fit, and no binding if they do not.
    #[default]
    Fair,
    None,
    To(Level),
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Binding {
    pub policy: Policy,
    /// How many cores or threads each rank gets.
    pub width: Option<u32>,
    /// Whether to tell the user.
    pub report: bool,
}

/// How many CPUs' worth of time this process may use, by its affinity and its cgroup's quota.
pub fn usable_cpus() -> u32 {
    static COUNT: LazyLock<u32> = LazyLock::new(|| {
        std::thread::available_parallelism().map_or(1, |count| count.get() as u32)
    });
    *COUNT
}

impl Level {
    /// A number that the CPUs of one part share. Where the kernel does not say, each CPU is its own core,
    /// and all share the larger parts.
    fn part_of(self, cpu: usize) -> usize {
        let folder = format!("/sys/devices/system/cpu/cpu{cpu}");
        let first_in = |list: &str| {
            let text = fs::read_to_string(format!("{folder}/{list}")).ok()?;
            text.split([',', '-', '\n']).next()?.parse().ok()
        };
        let node =
            |entry: fs::DirEntry| entry.file_name().to_str()?.strip_prefix("node")?.parse().ok();
        match self {
            Self::Thread => cpu,
            Self::Core => first_in("topology/thread_siblings_list").unwrap_or(cpu),
            Self::Cache => first_in("cache/index3/shared_cpu_list").unwrap_or(0),
            Self::Numa => {
                fs::read_dir(&folder).into_iter().flatten().flatten().find_map(node).unwrap_or(0)
            }
            Self::Package => first_in("topology/core_siblings_list").unwrap_or(0),
        }
    }

    /// The CPUs that this process may run on, by part, with neighbours next to each other.
    pub fn parts(self) -> Vec<Vec<usize>> {
        if self == Self::Thread {
            return Self::Core.parts().concat().into_iter().map(|cpu| vec![cpu]).collect();
        }
        let allowed = sched_getaffinity(Pid::from_raw(0)).unwrap_or_default();
        let mut parts = BTreeMap::<usize, Vec<usize>>::new();
        for cpu in (0..CpuSet::count()).filter(|&cpu| allowed.is_set(cpu) == Ok(true)) {
            parts.entry(self.part_of(cpu)).or_default().push(cpu);
        }
        let mut parts: Vec<_> = parts.into_values().collect();
        if parts.len() > 2 {
            parts.sort_by_cached_key(|part| Self::Package.part_of(part[0]));
        }
        parts
    }
}

impl Binding {
    /// The CPUs of each of a host's ranks, or nothing if they are not to be bound.
    pub fn plan(self, ranks: usize) -> Vec<Vec<usize>> {
        self.plan_on(ranks, usable_cpus() as usize, Level::parts)
    }

    fn plan_on(
        self,
        ranks: usize,
        usable: usize,
        parts: impl Fn(Level) -> Vec<Vec<usize>>,
    ) -> Vec<Vec<usize>> {
        match (self.policy, self.width) {
            (Policy::None, _) => Vec::new(),
            (Policy::Fair, None) if ranks < 2 || ranks > usable => Vec::new(),
            (Policy::Fair, None) => match parts(Level::Core) {
                cores if cores.len() >= ranks => share(&cores, ranks),
                _ => share(&parts(Level::Thread), ranks),
            },
            (Policy::To(level @ (Level::Thread | Level::Core)), width) => {
                deal(&parts(level), ranks, width.unwrap_or(1) as usize)
            }
            (_, Some(width)) => deal(&parts(Level::Core), ranks, width as usize),
            (Policy::To(level), None) => match parts(level) {
                parts if parts.len() >= ranks => deal(&parts, ranks, 1),
                parts => share(&parts, ranks),
            },
        }
    }
}

/// Divides all the parts among the ranks; neighbouring ranks share a part if there are too few.
fn share(parts: &[Vec<usize>], ranks: usize) -> Vec<Vec<usize>> {
    let start = |rank: usize| rank * parts.len() / ranks;
    let portion = |rank| parts.get(start(rank)..start(rank + 1).max(start(rank) + 1));
    (0..ranks).map_while(portion).map(<[_]>::concat).collect()
}

/// Gives each rank the next `width` parts, starting over when they run out.
fn deal(parts: &[Vec<usize>], ranks: usize, width: usize) -> Vec<Vec<usize>> {
    let mut next = parts.iter().cycle();
    (0..ranks)
        .map(|_| next.by_ref().take(width.min(parts.len())).flatten().copied().collect())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two packages of two cores of two threads, numbered as Linux does on x86.
    fn plan(policy: Policy, width: Option<u32>, ranks: usize, usable: usize) -> Vec<Vec<usize>> {
        Binding { policy, width, report: false }.plan_on(ranks, usable, |level| match level {
            Level::Thread => [0, 4, 1, 5, 2, 6, 3, 7].map(|cpu| vec![cpu]).into(),
            Level::Core => (0..4).map(|core| vec![core, core + 4]).collect(),
            _ => vec![vec![0, 1, 4, 5], vec![2, 3, 6, 7]],
        })
    }

    #[test]
    fn ranks_that_fit_share_all_the_cores() {
        assert_eq!(plan(Policy::Fair, None, 2, 8), [[0, 4, 1, 5], [2, 6, 3, 7]]);
        assert_eq!(plan(Policy::Fair, None, 3, 8), [vec![0, 4], vec![1, 5], vec![2, 6, 3, 7]]);
        assert_eq!(plan(Policy::Fair, None, 8, 8).concat(), [0, 4, 1, 5, 2, 6, 3, 7]);
    }

    #[test]
    fn a_lone_rank_and_a_crowd_stay_unbound() {
        for (ranks, usable) in [(1, 8), (9, 8), (3, 2)] {
            assert!(plan(Policy::Fair, None, ranks, usable).is_empty());
        }
    }

    #[test]
    fn explicit_bindings_are_obeyed() {
        assert_eq!(plan(Policy::To(Level::Core), None, 2, 8), [[0, 4], [1, 5]]);
        assert_eq!(plan(Policy::To(Level::Core), None, 5, 8)[4], [0, 4]);
        assert_eq!(plan(Policy::To(Level::Thread), Some(3), 2, 8), [[0, 4, 1], [5, 2, 6]]);
        let packages = plan(Policy::To(Level::Package), None, 4, 8);
        assert_eq!(packages.iter().map(|cpus| cpus[0]).collect::<Vec<_>>(), [0, 0, 2, 2]);
    }
}
