//! Names the MPI call that this thread is in, from its stack.
//!
//! Unwinding costs the calls themselves nothing, where noting their names would.

use std::backtrace::Backtrace;

/// The innermost MPI function that this thread is in, and where the program called it.
pub fn call_site() -> (String, String) {
    let backtrace = Backtrace::force_capture().to_string();
    let mut frames = Vec::<(&str, &str)>::new();
    for line in backtrace.lines().map(str::trim) {
        match (line.strip_prefix("at "), line.split_once(": "), frames.last_mut()) {
            (Some(place), _, Some(frame)) => frame.1 = place,
            (_, Some((_, function)), _) => frames.push((function, "")),
            _ => {}
        }
    }
    let mut outwards = frames.iter();
    let call = outwards.find_map(|frame| mpi_name(frame.0)).unwrap_or("an MPI call");
    let is_ours = |function: &str| {
        mpi_name(function).is_some()
            || ["mpifort::", "ferry_trace::"].iter().any(|name| function.contains(name))
    };
    let place = outwards.find(|frame| !is_ours(frame.0)).map_or("", |frame| frame.1);
    // Compilers differ in whether they give a column.
    let place = place.trim_start_matches("./").splitn(3, ':').take(2).collect::<Vec<_>>().join(":");
    (call.into(), place)
}

/// The MPI function that a symbol is, in C or Fortran, or that it is a part of.
fn mpi_name(symbol: &str) -> Option<&str> {
    let mut names = symbol.split("::").map(|name| name.strip_prefix(['P', 'p']).unwrap_or(name));
    let prefixes: &[_] =
        if symbol.contains("::") { &["MPI_", "MPIX_"] } else { &["MPI_", "MPIX_", "mpi_"] };
    names.find(|name| prefixes.iter().any(|prefix| name.starts_with(prefix)))
}
