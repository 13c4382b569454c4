//! The function table in memory.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, ensure};

use super::constants::{self, Section};
use super::ctype::CType;
use super::parse;

#[derive(Clone, Copy, PartialEq)]
pub enum Abi {
    Mpich,
    Standard,
}

/// Whether a parameter takes `int` counts or those of the `_c` variant.
#[derive(Clone, Copy, PartialEq)]
pub enum Width {
    Small,
    Large,
}

pub struct Table {
    pub constants: Vec<Section>,
    pub callbacks: Vec<Callback>,
    pub chapters: Vec<Chapter>,
}

pub struct Chapter {
    pub name: String,
    pub functions: Vec<Function>,
}

/// What a parameter means.
pub struct Kind {
    /// The value is a result of the hand-written function, stored through a pointer.
    pub is_result: bool,
    pub small: CType,
    pub large: Option<CType>,
    /// The Rust function that checks and converts; without one the value passes as it is.
    pub conversion: Option<String>,
    /// What Fortran needs to know beyond the C type.
    pub notes: Vec<String>,
}

pub struct Function {
    pub name: String,
    pub parameters: Vec<Parameter>,
    /// The C type of a function that returns a value instead of an error code.
    pub returns: Option<CType>,
    pub flags: Vec<String>,
    /// The hand-written function, relative to its chapter's module.
    pub body: String,
    pub written: bool,
}

pub struct Parameter {
    pub name: String,
    pub kind: Rc<Kind>,
    pub inputs: Vec<Input>,
}

/// A further argument of a parameter's conversion.
pub enum Input {
    /// Another parameter, which the hand-written function then does not get.
    Consumed(String),
    Borrowed(String),
    Constant(String),
}

pub struct Callback {
    pub name: String,
    pub returns: CType,
    pub parameters: Vec<(String, CType)>,
    pub variadic: bool,
}

impl Table {
    pub fn load(capi: &Path) -> Result<Table> {
        let mut table = Table { constants: vec![], callbacks: vec![], chapters: vec![] };
        let mut kinds = HashMap::new();
        let mut rows = vec![];
        for path in files_in(&capi.join("table"))? {
            let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            let text = fs::read_to_string(&path)?;
            if name == "constants" {
                table.constants = constants::parse(&text)?;
                continue;
            }
            let mut functions = vec![];
            for (line, statement) in parse::statements(&text) {
                let place = format!("table/{name}.txt:{line}");
                match statement.split_once(' ') {
                    Some((mode @ ("in" | "out"), rest)) => {
                        let (name, kind) =
                            parse::kind(rest, mode == "out").context(place.clone())?;
                        let is_new = kinds.insert(name.clone(), Rc::new(kind)).is_none();
                        ensure!(is_new, "{place}: there already is a kind `{name}`");
                    }
                    Some(("callback", rest)) => {
                        table.callbacks.push(parse::callback(rest).context(place)?);
                    }
                    _ => functions.push((place, statement)),
                }
            }
            rows.push((name, functions));
        }
        for (name, statements) in rows {
            let source = chapter_source(&capi.join("src/calls").join(&name))?;
            let mut functions = vec![];
            for (place, statement) in statements {
                functions.push(parse::function(&statement, &kinds, &source).context(place)?);
            }
            table.chapters.push(Chapter { name, functions });
        }
        Ok(table)
    }

    pub fn functions(&self) -> impl Iterator<Item = &Function> {
        self.chapters.iter().flat_map(|chapter| &chapter.functions)
    }
}

impl Chapter {
    pub fn has_exports(&self) -> bool {
        self.functions.iter().any(|function| function.written)
    }
}

impl Function {
    pub fn has(&self, flag: &str) -> bool {
        self.flags.iter().any(|own| own == flag)
    }

    pub fn exists_in(&self, abi: Abi) -> bool {
        self.written && !self.has(if abi == Abi::Mpich { "standard" } else { "mpich" })
    }

    /// The C names of the row: its own, and the `_c` one if a parameter has a large form.
    pub fn variants(&self) -> Vec<(String, Width)> {
        let mut variants = vec![(self.name.clone(), Width::Small)];
        if !self.has("small") && self.parameters.iter().any(|p| p.kind.large.is_some()) {
            variants.push((format!("{}_c", self.name), Width::Large));
        }
        variants
    }
}

impl Parameter {
    /// The type in the C prototype.
    pub fn c_type(&self, width: Width) -> CType {
        let large = self.kind.large.as_ref().filter(|_| width == Width::Large);
        let value = large.unwrap_or(&self.kind.small).clone();
        if self.kind.is_result { value.pointer() } else { value }
    }
}

fn files_in(dir: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(dir).with_context(|| format!("cannot list {}", dir.display()))?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

/// The hand-written code of a chapter: `CHAPTER.rs` and the files in `CHAPTER/`.
fn chapter_source(module: &Path) -> Result<String> {
    let mut paths = if module.is_dir() { files_in(module)? } else { vec![] };
    paths.push(module.with_extension("rs"));
    paths.iter().filter(|path| path.is_file()).map(|path| Ok(fs::read_to_string(path)?)).collect()
}
