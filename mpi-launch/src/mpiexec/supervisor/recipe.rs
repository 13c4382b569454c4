//! Working out a program's directory, environment and whereabouts.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::message::Launch;
use crate::request::{Inherit, Request, Section, Variables};

/// Variables that describe the host they are on, so that a rank on another gets that host's values.
const HOST_BOUND: [&str; 17] = [
    "HOST",
    "HOSTNAME",
    "DISPLAY",
    "SSH_AUTH_SOCK",
    "SSH_CLIENT",
    "SSH_CONNECTION",
    "SSH_TTY",
    "KRB5CCNAME",
    "XDG_RUNTIME_DIR",
    "XDG_SESSION_ID",
    "DBUS_SESSION_BUS_ADDRESS",
    "SLURMD_NODENAME",
    "SLURM_NODEID",
    "SLURM_CPUS_ON_NODE",
    "SLURM_JOB_GPUS",
    "SLURM_GPUS_ON_NODE",
    "SLURM_TOPOLOGY_ADDR",
];

/// Those that are bound to their host when Slurm sets them.
const SLURM_DEVICES: [&str; 3] =
    ["CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"];

/// What `mpiexec` was started with, and the user's rules for all programs.
pub struct Origin {
    directory: PathBuf,
    environment: Vec<(OsString, OsString)>,
    variables: Variables,
    redirect: bool,
    layer: Option<&'static str>,
}

impl Origin {
    pub fn new(request: &Request) -> std::io::Result<Self> {
        Ok(Self {
            directory: env::current_dir()?,
            environment: env::vars_os().collect(),
            variables: request.variables.clone(),
            redirect: !request.no_redirect,
            layer: request.layer,
        })
    }

    /// The order to run `ranks` of a section on this host or a `remote` one.
    pub fn launch(
        &self,
        section: &Section,
        description: String,
        ranks: Vec<u32>,
        remote: bool,
    ) -> Launch {
        let directory = self.directory.join(section.directory.as_deref().unwrap_or(Path::new("")));
        let mut set: BTreeMap<_, _> = self
            .variables
            .set
            .iter()
            .chain(&section.variables.set)
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect();
        let candidates = self.candidates(section, &directory, set.get(OsStr::new("PATH")));
        let inherits = |name: &OsStr| match section
            .variables
            .inherit
            .as_ref()
            .or(self.variables.inherit.as_ref())
        {
            Some(Inherit::Only(names)) => names.iter().any(|listed| listed == name),
            Some(Inherit::All) | None => true,
        };
        if section.directory.is_some() && inherits("PWD".as_ref()) {
            set.entry("PWD".into()).or_insert(directory.clone().into());
        }
        let passed = |name: &OsStr| inherits(name) && !set.contains_key(name);
        let devices = SLURM_DEVICES.iter().filter(|_| env::var_os("SLURM_JOB_GPUS").is_some());
        let bound = HOST_BOUND.iter().chain(devices).filter(|name| remote && passed(name.as_ref()));
        let host_variables: Vec<OsString> = bound.map(Into::into).collect();
        let inherited = self
            .environment
            .iter()
            .filter(|(name, _)| passed(name) && !host_variables.contains(name));
        let mut environment: Vec<_> = inherited.cloned().collect();
        environment.extend(set);
        let command = section.command.clone();
        Launch {
            command,
            candidates,
            directory,
            environment,
            host_variables,
            redirect: self.redirect,
            layer: self.layer.map(Into::into),
            description,
            ranks,
        }
    }

    /// A bare name is looked for on the paths; then any name in the rank's directory, and in ours.
    fn candidates(
        &self,
        section: &Section,
        directory: &Path,
        path: Option<&OsString>,
    ) -> Vec<PathBuf> {
        let program = &section.command[0];
        let path = path.cloned().or_else(|| env::var_os("PATH")).unwrap_or("/usr/bin:/bin".into());
        let searched =
            section.path.iter().chain([&path]).filter(|_| !program.as_bytes().contains(&b'/'));
        let folders = searched.flat_map(env::split_paths).map(|folder| self.directory.join(folder));
        folders
            .chain([directory.into(), self.directory.clone()])
            .map(|folder| folder.join(program))
            .collect()
    }
}
