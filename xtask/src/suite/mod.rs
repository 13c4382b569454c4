//! `cargo xtask test`: the crates' tests, and the MPI programs under `tests/mpi`.

mod case;
mod guest;
mod network;
mod references;
mod trial;

use std::process::Command;
use std::sync::Mutex;
use std::time::Instant;

use anyhow::{Result, bail, ensure};

use self::case::Case;
use self::network::{Network, can_make_cluster};
use self::trial::{Bench, Verdict};
use crate::dist::{Prefix, Profile};
use crate::shell::{cargo, root, run};
use crate::{bindings, infiniband};

/// How this program calls itself inside an enclosure, once all is built.
const ENCLOSED: &str = "--enclosed";

pub fn task(arguments: &[String]) -> Result<()> {
    let (mut only_mpi, mut enclosed, mut profile) = (false, false, Profile::Checked);
    let (mut networks, mut filters) = (Vec::new(), Vec::new());
    let mut words = arguments.iter().map(String::as_str);
    while let Some(word) = words.next() {
        match word {
            "--mpi" => only_mpi = true,
            "--release" => profile = Profile::Release,
            "--on" => {
                networks = words
                    .next()
                    .unwrap_or_default()
                    .split(',')
                    .map(Network::parse)
                    .collect::<Result<_>>()?
            }
            ENCLOSED => enclosed = true,
            _ if only_mpi && !word.starts_with('-') => filters.push(word),
            _ => {
                bail!("test takes [--mpi [FILTER...]] [--on NETWORK,...] [--release], not {word:?}")
            }
        }
    }
    let prefix = Prefix::of(profile);
    if enclosed {
        std::process::exit(
            run_cases(&Bench { prefix: &prefix, network: networks[0] }, &filters)?.into(),
        );
    }
    if networks.is_empty() {
        let hosts = if can_make_cluster() { Network::Cluster } else { Network::Hosts };
        networks = if only_mpi {
            vec![Network::Shm]
        } else {
            vec![Network::Shm, Network::Tcp, hosts, Network::Ib]
        };
    }
    prefix.fill()?;
    let wanted =
        |chapter| filters.is_empty() || filters.iter().any(|word| word.starts_with(chapter));
    if wanted("fortran") || wanted("abi") {
        bindings::install(&prefix)?;
        references::fetch_mpich();
    }
    if wanted("tools") {
        references::fetch_perfetto();
    }
    let mut failed = Vec::new();
    for network in networks {
        if network == Network::Ib {
            if let Some(why) = guest::obstacle() {
                println!("\nMPI tests on ib ... ignored, {why}");
                continue;
            }
            infiniband::install(&prefix)?;
            // Compiling in the guest would take minutes.
            let bench = Bench { prefix: &prefix, network };
            select(network, &filters)?.iter().try_for_each(|case| bench.build(case))?;
        }
        let this = std::env::current_exe()?;
        let mut command = network.enclosure().unwrap_or(Command::new("env"));
        command.arg(this).args(["test", ENCLOSED, "--on", network.name(), "--mpi"]).args(&filters);
        command.args((profile == Profile::Release).then_some("--release"));
        let passed = match network {
            Network::Ib => guest::run_side_by_side(&mut command)?,
            _ => command.status()?.success(),
        };
        if !passed {
            failed.push(format!("MPI tests on {}", network.name()));
        }
    }
    if !only_mpi && run(cargo().args(["test", "--workspace", "--no-fail-fast"])).is_err() {
        failed.push("the crates' tests".into());
    }
    ensure!(failed.is_empty(), "failed: {}", failed.join(", "));
    Ok(())
}

fn select(network: Network, filters: &[&str]) -> Result<Vec<Case>> {
    let mut cases = case::find(&root().join("tests/mpi"))?;
    cases.retain(|case| {
        filters.is_empty() || filters.iter().any(|filter| case.name.contains(filter))
    });
    ensure!(!cases.is_empty(), "no test's name contains {}", filters.join(" or "));
    // A script chooses its own network.
    cases.retain(|case| network == Network::Shm || !case.one_host && case.wrapper.is_some());
    match network {
        Network::Ib => guest::select(&mut cases),
        _ => cases.retain(|case| !case.verbs),
    }
    Ok(cases)
}

/// Returns whether any test failed.
fn run_cases(bench: &Bench, filters: &[&str]) -> Result<bool> {
    let cases = select(bench.network, filters)?;
    println!("\nrunning {} MPI tests on {}", cases.len(), bench.network.name());
    let (start, queue, results) =
        (Instant::now(), Mutex::new(cases.iter()), Mutex::new(Vec::new()));
    let next = || -> Option<&Case> {
        queue.lock().ok()?.find(|case| bench.network != Network::Ib || guest::claim(case))
    };
    let work = || {
        while let Some(case) = next() {
            let (start, verdict) = (Instant::now(), bench.run(case));
            let (name, seconds) = (&case.name, start.elapsed().as_secs_f64());
            match &verdict {
                Ok(Verdict::Passed) => println!("test {name} ... ok ({seconds:.1} s)"),
                Ok(Verdict::Skipped(why)) => println!("test {name} ... ignored, {why}"),
                Err(error) => println!(
                    "test {name} ... FAILED\n    {}",
                    format!("{error:#}").replace('\n', "\n    ")
                ),
            }
            results.lock().expect("no holder panics").push((name, verdict));
        }
    };
    let workers =
        std::thread::available_parallelism().map_or(1, |cpus| cpus.get().div_ceil(4).max(2));
    // The device's counters must be those of one test.
    let workers = if bench.network == Network::Ib { 1 } else { workers };
    std::thread::scope(|scope| (0..workers).for_each(|_| drop(scope.spawn(work))));

    let results = results.into_inner().expect("no holder panics");
    let failed: Vec<_> =
        results.iter().filter(|result| result.1.is_err()).map(|result| result.0.as_str()).collect();
    let passed = results.iter().filter(|result| matches!(result.1, Ok(Verdict::Passed))).count();
    if !failed.is_empty() {
        println!("\nfailures: {}", failed.join(" "));
    }
    println!(
        "\ntest result: {}. {passed} passed; {} failed; {} ignored; finished in {:.2}s\n",
        if failed.is_empty() { "ok" } else { "FAILED" },
        failed.len(),
        results.len() - passed - failed.len(),
        start.elapsed().as_secs_f64(),
    );
    Ok(!failed.is_empty())
}
