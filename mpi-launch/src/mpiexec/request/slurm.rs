//! The hosts of the Slurm allocation that `mpiexec` runs in.

use std::env::var;

use anyhow::{Context, Result};

use super::Slots;

/// More hosts than any machine has.
const MAX_HOSTS: usize = 1 << 20;

pub fn allocation() -> Result<Vec<Slots>> {
    let Ok(list) = var("SLURM_JOB_NODELIST") else { return Ok(Vec::new()) };
    let hosts = expand(&list).with_context(|| format!("cannot read SLURM_JOB_NODELIST={list}"))?;
    // Inside a step the tasks are the step's, which may cover fewer hosts than the job.
    let counts = ["SLURM_TASKS_PER_NODE", "SLURM_JOB_CPUS_PER_NODE"]
        .into_iter()
        .find_map(|name| repeats(&var(name).ok()?).filter(|counts| counts.len() == hosts.len()))
        .unwrap_or(vec![1; hosts.len()]);
    Ok(hosts.into_iter().zip(counts).map(|(host, count)| Slots { host, count }).collect())
}

/// Expands `rack[1-2]n[01-03,7],login`.
fn expand(list: &str) -> Option<Vec<String>> {
    let (mut hosts, mut stems, mut rest) = (Vec::new(), vec![String::new()], list);
    loop {
        let (text, after) = rest.split_at(rest.find(['[', ',']).unwrap_or(rest.len()));
        stems.iter_mut().for_each(|stem| *stem += text);
        if let Some(after) = after.strip_prefix('[') {
            let (ranges, after) = after.split_once(']')?;
            let numbers =
                numbers(ranges).filter(|all| hosts.len() + all.len() * stems.len() <= MAX_HOSTS)?;
            stems = stems
                .iter()
                .flat_map(|stem| numbers.iter().map(move |n| format!("{stem}{n}")))
                .collect();
            rest = after;
            continue;
        }
        hosts.append(&mut stems);
        let Some(after) = after.strip_prefix(',') else { return Some(hosts) };
        (stems, rest) = (vec![String::new()], after);
    }
}

/// Expands `01-03,7`, keeping the zeros.
fn numbers(ranges: &str) -> Option<Vec<String>> {
    let mut numbers = Vec::new();
    for range in ranges.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (width, first, last) =
            (first.len(), first.parse::<usize>().ok()?, last.parse::<usize>().ok()?);
        if last.checked_sub(first)? > MAX_HOSTS.saturating_sub(numbers.len()) {
            return None;
        }
        numbers.extend((first..=last).map(|number| format!("{number:0width$}")));
    }
    Some(numbers)
}

/// Expands `16(x2),8`.
fn repeats(text: &str) -> Option<Vec<u32>> {
    let mut counts = Vec::new();
    for item in text.split(',') {
        let (count, times) = item.trim_end_matches(')').split_once("(x").unwrap_or((item, "1"));
        let times = times.parse().ok().filter(|&times| times <= MAX_HOSTS)?;
        counts.extend(std::iter::repeat_n(super::count(count).ok()?, times));
    }
    Some(counts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slurms_lists_are_expanded() {
        assert_eq!(expand("n[08-10,3],login").unwrap(), ["n08", "n09", "n10", "n3", "login"]);
        assert_eq!(expand("r[1-2]c[0-1]x").unwrap(), ["r1c0x", "r1c1x", "r2c0x", "r2c1x"]);
        assert_eq!(repeats("16(x2),8").unwrap(), [16, 16, 8]);
        for bad in ["n[1-", "n[3-1]", "n[a]", "n[1-99999999999]"] {
            assert_eq!(expand(bad), None);
        }
    }
}
