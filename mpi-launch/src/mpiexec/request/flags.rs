//! Every option of `mpiexec`: its spellings, its help and its effect.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::{Inherit, Launcher, Mode, Parser, Variables, count, hosts, split_at_equals};
use crate::host::{Level, Policy};

pub(super) struct Flag {
    /// Its spellings, each of which takes one dash or two.
    pub names: &'static str,
    pub values: &'static str,
    /// Empty for an option that is not for users.
    pub help: &'static str,
    pub apply: fn(&mut Parser) -> Result<()>,
}

const fn flag(
    names: &'static str,
    values: &'static str,
    help: &'static str,
    apply: fn(&mut Parser) -> Result<()>,
) -> Flag {
    Flag { names, values, help, apply }
}

fn set<T>(place: &mut T, value: T) -> Result<()> {
    *place = value;
    Ok(())
}

/// Variables that stand for options; the options win, and so does a later variable.
pub(super) const VARIABLES: [(&str, &str); 10] = [
    ("MPIEXEC_TIMEOUT", "timeout"),
    ("MPIEXEC_HOST_TIMEOUT", "host-timeout"),
    ("MPIEXEC_UNIVERSE_SIZE", "usize"),
    ("PBS_NODEFILE", "hostfile"),
    ("HYDRA_HOST_FILE", "hostfile"),
    ("HYDRA_LAUNCHER", "launcher"),
    ("HYDRA_LAUNCHER_EXEC", "launcher-exec"),
    ("MPIEXEC_LAUNCHER", "launcher"),
    ("MPIEXEC_BIND_TO", "bind-to"),
    ("MPIEXEC_CRIU", "criu"),
];

/// The options, under their headings.
#[rustfmt::skip]
pub(super) const FLAGS: &[(&str, &[Flag])] = &[
    ("For one program", &[
        flag("n np c", "N", "Run N ranks (default: one for each slot, or 1).", |p| {
            count(&p.text()?).map(|ranks| p.section.ranks = Some(ranks))
        }),
        flag("wdir wd", "DIR", "Run in DIR.", |p| p.word().map(|dir| p.section.directory = Some(dir.into()))),
        flag("path", "DIRS", "Look for the program in DIRS before PATH.", |p| p.word().map(|dirs| p.section.path = Some(dirs))),
        flag("host H", "HOST[:N],...", "Run this program on these hosts.", |p| {
            hosts::parse_list(&p.text()?).map(|hosts| p.section.hosts.extend(hosts))
        }),
        flag("env", "NAME VALUE", "Set a variable (also NAME=VALUE).", |p| assign(p, |p| &mut p.section.variables)),
        flag("envlist", "NAME,...", "Pass on only these variables.", |p| only(p, |p| &mut p.section.variables)),
        flag("envnone", "", "Pass on no variables.", |p| set(&mut p.section.variables.inherit, Some(Inherit::Only(Vec::new())))),
        flag("envall", "", "Pass on all variables (the default).", |p| set(&mut p.section.variables.inherit, Some(Inherit::All))),
    ]),
    ("Environment of all programs", &[
        flag("genv", "NAME VALUE", "Set a variable (also NAME=VALUE).", |p| assign(p, |p| &mut p.request.variables)),
        flag("x", "NAME[=VALUE]", "Pass on or set a variable.", export),
        flag("genvlist", "NAME,...", "Pass on only these variables.", |p| only(p, |p| &mut p.request.variables)),
        flag("genvnone", "", "Pass on no variables.", |p| set(&mut p.request.variables.inherit, Some(Inherit::Only(Vec::new())))),
        flag("genvall", "", "Pass on all variables (the default).", |p| set(&mut p.request.variables.inherit, Some(Inherit::All))),
        flag("initial-errhandler", "NAME", "Start with mpi_errors_return or mpi_errors_abort as the error handler.", |p| {
            setting(p, "FERRY_INITIAL_ERRHANDLER")
        }),
        flag("memory-alloc-kinds", "KIND,...", "Ask for these kinds of memory.", |p| setting(p, "FERRY_MEMORY_ALLOC_KINDS")),
    ]),
    ("Hosts and cores", &[
        flag("hosts hostlist", "HOST[:N],...", "Run on these hosts, with N slots each.", |p| {
            hosts::parse_list(&p.text()?).map(|hosts| p.request.hosts = hosts)
        }),
        flag("f hostfile machinefile", "FILE", "Read the hosts from FILE.", |p| {
            hosts::read_file(p.word()?.as_ref()).map(|hosts| p.request.hosts = hosts)
        }),
        flag("ppn N npernode perhost", "N", "Put N ranks on each host.", |p| {
            count(&p.text()?).map(|ranks| p.request.spread.per_host = Some(ranks))
        }),
        flag("pernode", "", "Put one rank on each host.", |p| set(&mut p.request.spread.per_host, Some(1))),
        flag("map-by", "RULE[:PE=N]", "Fill hosts in order (slot), deal ranks to them in turn (node), or ppr:N:node. PE=N gives each rank N cores.", map_by),
        flag("bind-to binding", "PART", "Bind each rank to a hwthread, core, l3cache, numa or socket, or none. By default ranks that fit share the cores equally.", bind_to),
        flag("report-bindings", "", "Say where each rank is bound.", |p| set(&mut p.request.binding.report, true)),
        flag("launcher bootstrap", "KIND", "Reach other hosts by ssh or slurm (the default in an allocation), or fork them on this one.", launcher),
        flag("launcher-exec bootstrap-exec", "PROGRAM", "Run PROGRAM in place of ssh or srun.", |p| {
            p.word().map(|command| p.request.launcher_command = Some(command))
        }),
        flag("usize", "N", "Report N as MPI_UNIVERSE_SIZE (default: it is not set).", |p| {
            count(&p.text()?).map(|size| p.request.universe_size = Some(size))
        }),
    ]),
    ("Input, output and time", &[
        flag("l prepend-rank tag-output", "", "Start each line of output with its rank.", |p| set(&mut p.request.label, true)),
        flag("stdin", "RANK", "Give standard input to RANK (default 0), or to none.", |p| {
            let text = p.text()?;
            let rank = (text != "none").then(|| text.parse()).transpose();
            set(&mut p.request.reader, rank.ok().with_context(|| format!("{text:?} is neither a rank nor none"))?)
        }),
        flag("timeout", "SECONDS", "After this time, show what each rank is doing and end the job with status 124.", |p| {
            // Scripts for MPICH write -1 or 0 for no limit.
            p.words.front_mut().into_iter().filter(|word| *word == "-1").for_each(|word| *word = "0".into());
            seconds(p).map(|time| p.request.timeout = Some(time).filter(|time| !time.is_zero()))
        }),
        flag("grace", "SECONDS", "Kill ranks this long after passing on a fatal signal (default 5).", |p| {
            seconds(p).map(|time| p.request.grace = time)
        }),
        flag("host-timeout", "SECONDS", "End the job if a host is silent this long (default 30).", |p| {
            p.request.host_timeout = seconds(p)?;
            ensure!(p.request.host_timeout.as_secs() >= 1, "it must be at least 1");
            Ok(())
        }),
    ]),
    ("Finding faults", &[
        flag("check check_mpi", "", "Find sends that rely on buffering, mismatched datatypes and operations, send buffers that change in flight, and leaked requests and handles.", |p| {
            p.request.variables.set.insert("FERRY_CHECK".into(), "on".into());
            Ok(())
        }),
        flag("status", "PID", "Show what each rank of a running mpiexec waits for, with its pending sends, posted receives and unexpected messages.", |p| {
            let text = p.text()?;
            let pid = text.parse().ok().with_context(|| format!("{text:?} is not a process id"))?;
            set(&mut p.request.mode, Mode::Status(pid))
        }),
    ]),
    ("Checkpoints", &[
        flag("checkpoint-dir", "DIR", "Save the job in DIR on SIGUSR1. On SIGUSR2, save it and stop with status 75.", |p| {
            p.word().map(|dir| p.request.checkpoints.directory = Some(dir.into()))
        }),
        flag("checkpoint-interval", "SECONDS", "Also save the job whenever it has run this long.", |p| {
            seconds(p).map(|time| p.request.checkpoints.interval = Some(time).filter(|time| !time.is_zero()))
        }),
        flag("checkpoint-stop", "", "Stop after the first checkpoint, with status 75.", |p| set(&mut p.request.checkpoints.stop, true)),
        flag("restart", "DIR", "Go on with the job that is saved in DIR. It needs no program.", |p| {
            p.word().map(|dir| p.request.checkpoints.restart = Some(dir.into()))
        }),
        flag("rerun", "", "Restart even a job that has finished, and cut its results back.", |p| set(&mut p.request.checkpoints.rerun, true)),
        flag("criu", "PROGRAM", "Run PROGRAM in place of criu.", |p| p.word().map(|path| p.request.checkpoints.criu = Some(path.into()))),
    ]),
    ("Traces and profiles", &[
        flag("trace", "FILE", "Log every rank's calls and messages in FILE, and write FILE.pftrace for Perfetto.", |p| {
            p.word().map(|path| p.request.tracing.log = Some(path.into()))
        }),
        flag("profile", "", "At the end, show the time in each call, the waiting, the imbalance and the sizes of messages.", |p| {
            set(&mut p.request.tracing.profile, true)
        }),
        flag("profile-page", "FILE", "Also write the profile as an HTML page, with a timeline and a map of the traffic.", |p| {
            p.word().map(|path| p.request.tracing.page = Some(path.into()))
        }),
        flag("read-trace", "FILE", "Run nothing: show the profile of a stored trace, and write FILE.pftrace.", |p| {
            p.word().map(|path| p.request.tracing.stored = Some(path.into()))
        }),
    ]),
    ("Other", &[
        flag("configfile app", "FILE", "Read options and programs from FILE, one program to a line.", Parser::read_config_file),
        flag("no-redirect", "", "Leave a program that was built for another MPI on that MPI's library.", |p| {
            set(&mut p.request.no_redirect, true)
        }),
        flag("oversubscribe allow-run-as-root use-hwthread-cpus", "", "Accepted; Ferry needs none of them.", |_| Ok(())),
        flag("mca gmca prtemca pmixmca", "NAME VALUE", "Accepted and ignored.", |p| p.word().and(p.word()).map(drop)),
        flag("h help", "", "Show this help.", |p| set(&mut p.request.mode, Mode::Help)),
        flag("V version info", "", "Show the version.", |p| set(&mut p.request.mode, Mode::Version)),
        flag("man-page", "", "", |p| set(&mut p.request.mode, Mode::ManPage)),
        flag("serve-parent", "", "", |p| set(&mut p.request.mode, Mode::ServeParent)),
    ]),
];

pub(super) fn find(name: &str) -> Option<&'static Flag> {
    FLAGS
        .iter()
        .flat_map(|(_, flags)| *flags)
        .find(|flag| flag.names.split(' ').any(|known| known == name))
}

fn seconds(parser: &mut Parser) -> Result<Duration> {
    /// Longer than any job, and short enough to add to the clock.
    const FOR_EVER: Duration = Duration::from_secs(1 << 32);
    let text = parser.text()?;
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    Ok(time.with_context(|| format!("{text:?} is not a number of seconds"))?.min(FOR_EVER))
}

fn assign(parser: &mut Parser, scope: fn(&mut Parser) -> &mut Variables) -> Result<()> {
    let word = parser.word()?;
    let (name, value) = split_at_equals(&word);
    ensure!(!name.is_empty(), "the variable has no name");
    let value = value.map_or_else(|| parser.word(), |value| Ok(value.into()))?;
    scope(parser).set.insert(name.into(), value);
    Ok(())
}

/// An option that stands for one of the library's settings.
fn setting(parser: &mut Parser, name: &str) -> Result<()> {
    parser.words.push_front(name.into());
    assign(parser, |parser| &mut parser.request.variables)
}

fn only(parser: &mut Parser, scope: fn(&mut Parser) -> &mut Variables) -> Result<()> {
    let mut names: Vec<_> = parser.text()?.split(',').map(|name| name.trim().into()).collect();
    let inherit = &mut scope(parser).inherit;
    if let Some(Inherit::Only(earlier)) = inherit {
        names.append(earlier);
    }
    set(inherit, Some(Inherit::Only(names)))
}

fn export(parser: &mut Parser) -> Result<()> {
    let word = parser.word()?;
    let (name, value) = split_at_equals(&word);
    ensure!(!name.is_empty(), "the variable has no name");
    let value = value.map(Into::into).or_else(|| std::env::var_os(name));
    parser.request.variables.set.extend(value.map(|value| (name.into(), value)));
    Ok(())
}

fn launcher(parser: &mut Parser) -> Result<()> {
    parser.request.launcher = Some(match parser.text()?.as_str() {
        "ssh" => Launcher::Ssh,
        "slurm" | "srun" => Launcher::Slurm,
        "fork" => Launcher::Fork,
        other => bail!("{other:?} is not ssh, slurm or fork"),
    });
    Ok(())
}

fn level(name: &str) -> Option<Level> {
    Some(match name {
        "hwthread" => Level::Thread,
        "core" | "l1cache" | "l2cache" => Level::Core,
        "l3cache" => Level::Cache,
        "numa" => Level::Numa,
        "socket" | "package" => Level::Package,
        _ => return None,
    })
}

fn bind_to(parser: &mut Parser) -> Result<()> {
    let text = parser.text()?.to_lowercase();
    let mut parts = text.split([':', ',']);
    let binding = &mut parser.request.binding;
    binding.policy = match parts.next().unwrap_or_default() {
        "none" => Policy::None,
        name => Policy::To(level(name).with_context(|| {
            format!("{name:?} is not none, hwthread, core, l3cache, numa or socket")
        })?),
    };
    for qualifier in parts.filter(|part| !["overload-allowed", "if-supported"].contains(part)) {
        binding.width = Some(count(qualifier)?);
    }
    Ok(())
}

fn map_by(parser: &mut Parser) -> Result<()> {
    let text = parser.text()?.to_lowercase();
    let mut parts = text.split([':', ',']);
    let request = &mut parser.request;
    match parts.next().unwrap_or_default() {
        "node" => request.spread.cyclic = true,
        "ppr" => {
            let ranks = count(parts.next().unwrap_or_default())?;
            // The other hosts are taken to be like this one.
            let places = match parts.next().unwrap_or_default() {
                "node" => 1,
                name => level(name)
                    .context("ppr:N must be followed by :node, :socket, :numa or :core")?
                    .parts()
                    .len(),
            };
            request.spread.per_host = Some(count(&(ranks as usize * places).to_string())?);
        }
        name => ensure!(
            ["", "slot"].contains(&name) || level(name).is_some(),
            "{name:?} is not slot, node, core, socket, numa or ppr:N:node"
        ),
    }
    for qualifier in
        parts.filter(|part| !["oversubscribe", "span", "hwtcpus", "corecpus"].contains(part))
    {
        let width =
            qualifier.strip_prefix("pe=").with_context(|| format!("{qualifier:?} is not PE=N"))?;
        request.binding.width = Some(count(width)?);
    }
    Ok(())
}
