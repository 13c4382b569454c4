//! Deciding whether a program runs with the library that redirects other MPIs' names to Ferry.

use std::env::{current_exe, join_paths, split_paths};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::path::{Path, PathBuf};

use elf::ElfStream;
use elf::abi::{DT_RUNPATH, SHT_DYNAMIC};
use elf::endian::AnyEndian;
use elf::file::Class;

use crate::message::Launch;

/// The variables that [`variables`] decides, whatever the launch says of them.
pub const VARIABLES: [&str; 2] = ["LD_AUDIT", "FERRY_HOST_LAYER"];
const LIBRARY: &str = "libferry-redirect.so";

/// The installation's libraries.
fn folder() -> Option<PathBuf> {
    Some(current_exe().ok()?.parent()?.parent()?.join("lib"))
}

/// The values of [`VARIABLES`] for a program, or why it cannot have its layer.
pub fn variables(program: &Path, launch: &Launch) -> Result<Vec<(&'static str, OsString)>, String> {
    let given = launch.environment.iter().find(|(name, _)| name == VARIABLES[0]);
    let given = given.map(|(_, list)| list.as_os_str());
    let folder = folder().unwrap_or_default();
    let program = &under_valgrind(launch).unwrap_or(program.into());
    let wanted =
        launch.layer.is_some() || launch.redirect && is_exempt(program, &folder) != Some(true);
    let ours = Some(folder.join(LIBRARY)).filter(|library| wanted && library.exists());
    let layer = launch.layer.as_ref().map(|layer| format!("libferry-{layer}.so"));
    if let Some(missing) =
        layer.as_ref().map(|file| folder.join(file)).filter(|path| !path.exists())
    {
        return Err(format!("{} is missing", missing.display()));
    }
    let values = [audit_list(given, ours), layer.map(Into::into)];
    Ok(VARIABLES.into_iter().zip(values).filter_map(|(name, value)| Some((name, value?))).collect())
}

/// The program that Valgrind is to run. With any auditing library, glibc frees memory at the exit
/// that it never allocated, and Valgrind reports that.
fn under_valgrind(launch: &Launch) -> Option<PathBuf> {
    let (tool, arguments) = launch.command.split_first()?;
    let program = arguments.iter().find(|word| !word.as_encoded_bytes().starts_with(b"-"))?;
    Path::new(tool).ends_with("valgrind").then(|| launch.directory.join(program))
}

fn audit_list(given: Option<&OsStr>, ours: Option<PathBuf>) -> Option<OsString> {
    let others = given.into_iter().flat_map(split_paths).filter(|path| !path.ends_with(LIBRARY));
    let list: Vec<_> = others.chain(ours).collect();
    join_paths(list).map_or(given.map(Into::into), Some).filter(|list| !list.is_empty())
}

/// Whether a program cannot load the library, or finds Ferry by itself and need not pay for it.
fn is_exempt(program: &Path, folder: &Path) -> Option<bool> {
    let mut file = ElfStream::<AnyEndian, _>::open_stream(File::open(program).ok()?).ok()?;
    if file.ehdr.class != Class::ELF64 {
        return Some(true);
    }
    let sections = file.section_headers();
    let dynamic = sections.iter().find(|section| section.sh_type == SHT_DYNAMIC)?;
    let strings = *sections.get(dynamic.sh_link as usize)?;
    let entry = file.dynamic().ok()??.iter().find(|entry| entry.d_tag == DT_RUNPATH)?;
    let run_path = file.section_data_as_strtab(&strings).ok()?.get(entry.d_val() as usize).ok()?;
    Some(split_paths(run_path).next()? == folder)
}
