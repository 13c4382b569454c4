//! The help and the manual page, both written from the table of options.

use super::flags::{FLAGS, Flag, VARIABLES};

const USAGE: &str = "mpiexec [OPTIONS] PROGRAM [ARGUMENTS] [: [OPTIONS] PROGRAM [ARGUMENTS]]...";
const SUMMARY: &str = "Runs an MPI job. Options take one dash or two, and most of MPICH's and Open MPI's spellings work.";
const STATUS: &str = "That of the first rank to fail, or the code given to MPI_Abort; 128 + N after \
    signal N; 124 after a timeout; 126 or 127 if a program cannot be run; 2 for a wrong option.";
const EXAMPLES: [&str; 3] = [
    "mpiexec -n 4 ./solver input.dat",
    "mpiexec -n 1 ./manager : -n 7 ./worker",
    "mpiexec -hosts node1,node2 -ppn 8 -genv OMP_NUM_THREADS 4 ./solver",
];

/// Headings, each with its terms and their meanings.
fn chapters() -> Vec<(&'static str, Vec<(String, String)>)> {
    let entry = |flag: &Flag| {
        let names: Vec<_> = flag.names.split(' ').map(|name| format!("-{name}")).collect();
        (
            format!("{} {}", names.join(", "), flag.values).trim_end().to_owned(),
            flag.help.to_owned(),
        )
    };
    let options = FLAGS.iter().map(|(heading, flags)| {
        (*heading, flags.iter().filter(|flag| !flag.help.is_empty()).map(entry).collect())
    });
    let variables =
        VARIABLES.map(|(name, flag)| (name.to_owned(), format!("The default for -{flag}.")));
    options.chain([("Variables", variables.into())]).collect()
}

/// Breaks text into lines that fit 80 columns after `indent` spaces, the first without them.
fn wrap(text: &str, indent: usize) -> String {
    let mut lines = vec![String::new()];
    for word in text.split(' ') {
        match lines.last_mut() {
            Some(line) if line.is_empty() => *line += word,
            Some(line) if indent + line.len() + word.len() < 80 => *line += &format!(" {word}"),
            _ => lines.push(word.to_owned()),
        }
    }
    lines.join(&format!("\n{:indent$}", ""))
}

pub fn help() -> String {
    const COLUMN: usize = 28;
    let mut text = format!("{USAGE}\n\n{}\n\n  {}\n", wrap(SUMMARY, 0), EXAMPLES.join("\n  "));
    for (heading, entries) in chapters() {
        text += &format!("\n{heading}:\n");
        for (term, meaning) in entries {
            let term = format!("  {term}  ");
            let start = if term.len() > COLUMN {
                format!("{}\n{:COLUMN$}", term.trim_end(), "")
            } else {
                term
            };
            text += &format!("{start:COLUMN$}{}\n", wrap(&meaning, COLUMN));
        }
    }
    text + &format!("\nExit status:\n  {}\n", wrap(STATUS, 2))
}

pub fn man_page() -> String {
    let mut text = format!(
        ".TH MPIEXEC 1 \"\" \"Ferry {}\"\n.SH NAME\nmpiexec, mpirun - run an MPI job\n\
         .SH SYNOPSIS\n{USAGE}\n.SH DESCRIPTION\n{SUMMARY}\n.SH OPTIONS\n",
        env!("CARGO_PKG_VERSION")
    );
    for (heading, entries) in chapters() {
        text += &format!(".SS {heading}\n");
        text.extend(
            entries.iter().map(|(term, meaning)| format!(".TP\n\\fB{term}\\fR\n{meaning}\n")),
        );
    }
    text +=
        &format!(".SH EXIT STATUS\n{STATUS}\n.SH EXAMPLES\n.nf\n{}\n.fi\n", EXAMPLES.join("\n"));
    text.replace('-', "\\-")
}
