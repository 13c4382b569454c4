//! The tests under `tests/mpi`, and the directive with which each says how it is run.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

const MARK: &str = " mpi:";

/// One file of `tests/mpi/CHAPTER`; `tests/mpi/README.md` explains the fields.
#[derive(Debug, Default)]
pub struct Case {
    /// `CHAPTER/NAME`.
    pub name: String,
    pub source: PathBuf,
    /// The compiler wrapper; a script has none.
    pub wrapper: Option<String>,
    pub ranks: Vec<u32>,
    pub variables: Vec<(String, String)>,
    pub compiler_flags: Vec<String>,
    pub launcher_flags: Vec<String>,
    pub fails: bool,
    pub status: Option<i32>,
    /// What the output must contain.
    pub texts: Vec<String>,
    pub seconds: u32,
    /// Whether it runs on shared memory alone.
    pub one_host: bool,
    /// Whether it runs on InfiniBand alone.
    pub verbs: bool,
    /// Whether it is too much for an emulator.
    pub heavy: bool,
    /// The arguments of `with-cluster`, for a script that needs one.
    pub cluster: Vec<String>,
}

pub fn find(folder: &Path) -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    for chapter in fs::read_dir(folder)? {
        for entry in fs::read_dir(chapter?.path()).into_iter().flatten() {
            let source = entry?.path();
            let name = source.strip_prefix(folder)?.with_extension("").display().to_string();
            cases.extend(Case::read(name, &source).with_context(|| source.display().to_string())?);
        }
    }
    cases.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(cases)
}

impl Case {
    fn read(name: String, source: &Path) -> Result<Option<Self>> {
        let wrapper = match source.extension().and_then(|extension| extension.to_str()) {
            Some("c") => Some("mpicc".into()),
            Some("cpp") => Some("mpicxx".into()),
            Some("f" | "f90" | "F90") => Some("mpifort".into()),
            Some("sh") => None,
            _ => return Ok(None),
        };
        let text = fs::read_to_string(source)?;
        let directive = text.lines().take(2).find_map(|line| Some(line.split_once(MARK)?.1));
        let directive =
            directive.context("it must start with a comment such as `// mpi: ranks=2`")?;
        let mut case = Self {
            name,
            source: source.into(),
            wrapper,
            ranks: vec![2],
            seconds: 60,
            ..Self::default()
        };
        for word in shlex::split(directive).context("a quote is not closed")? {
            case.obey(&word).with_context(|| format!("in {word:?}"))?;
        }
        Ok(Some(case))
    }

    fn obey(&mut self, word: &str) -> Result<()> {
        let words = |text: &str| text.split_whitespace().map(str::to_owned).collect::<Vec<_>>();
        match word.split_once('=').unwrap_or((word, "")) {
            ("ranks", list) => {
                self.ranks = list.split(',').map(str::parse).collect::<Result<_, _>>()?
            }
            ("env", setting) => {
                let (name, value) = setting.split_once('=').context("write env=NAME=VALUE")?;
                self.variables.push((name.into(), value.into()));
            }
            ("wrapper", name) => self.wrapper = Some(name.into()),
            ("cflags", flags) => self.compiler_flags.extend(words(flags)),
            ("mpiexec", flags) => self.launcher_flags.extend(words(flags)),
            (key @ ("fails" | "prints"), text) => {
                self.fails |= key == "fails";
                self.texts.push(text.into());
            }
            ("status", status) => self.status = Some(status.parse()?),
            ("seconds", seconds) => self.seconds = seconds.parse()?,
            ("one-host", "") => self.one_host = true,
            ("verbs", "") => self.verbs = true,
            ("heavy", "") => self.heavy = true,
            ("cluster", hosts) => self.cluster = vec![hosts.into()],
            ("slurm", hosts) => self.cluster = vec!["--slurm".into(), hosts.into()],
            _ => bail!("no such directive; see tests/mpi/README.md"),
        }
        Ok(())
    }
}
