//! Deciding whether a program runs with the library that redirects other MPIs' names to Ferry.

use std::env::{current_exe, join_paths, split_paths};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::path::{Path, PathBuf};

use elf::ElfStream;
use elf::abi::{DT_RUNPATH, SHT_DYNAMIC};
use elf::endian::AnyEndian;
use elf::file::Class;

pub const VARIABLE: &str = "LD_AUDIT";
const LIBRARY: &str = "libferry-redirect.so";

/// The value of [`VARIABLE`] for a program, given the one it would have had.
pub fn audit_list(program: &Path, wanted: bool, given: Option<&OsStr>) -> Option<OsString> {
    let others = given.into_iter().flat_map(split_paths).filter(|path| !path.ends_with(LIBRARY));
    let ours = wanted.then(|| library_for(program)).flatten();
    let list: Vec<_> = others.chain(ours).collect();
    join_paths(list).map_or(given.map(Into::into), Some).filter(|list| !list.is_empty())
}

fn library_for(program: &Path) -> Option<PathBuf> {
    let folder = current_exe().ok()?.parent()?.parent()?.join("lib");
    let library = folder.join(LIBRARY);
    (is_exempt(program, &folder) != Some(true) && library.exists()).then_some(library)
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
