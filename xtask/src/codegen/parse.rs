//! The syntax of the table's chapter files, which `mpi-capi/README.md` describes.

use std::collections::HashMap;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};

use super::ctype::CType;
use super::table::{Callback, Function, Input, Kind, Parameter};

const NOTES: [&str; 1] = ["logical"];
const FLAGS: [&str; 10] = [
    "fast",
    "shortcut",
    "anytime",
    "named",
    "small",
    "mpich",
    "standard",
    "variadic",
    "tool",
    "file_errors",
];

/// Each statement with the number of its first line; an indented line continues a statement.
pub fn statements(text: &str) -> Vec<(usize, String)> {
    let mut statements: Vec<(usize, String)> = vec![];
    for (index, line) in text.lines().enumerate() {
        let code = line.split('#').next().unwrap_or_default().trim();
        match statements.last_mut() {
            _ if code.is_empty() => {}
            Some((_, last)) if line.starts_with(' ') => *last = format!("{last} {code}"),
            _ => statements.push((index + 1, code.to_owned())),
        }
    }
    statements
}

/// `NAME: C_TYPE [| LARGE_C_TYPE] [=> RUST_FUNCTION] [; NOTE...]`
pub fn kind(text: &str, is_result: bool) -> Result<(String, Kind)> {
    let (name, rest) = text.split_once(':').context("expected `NAME: C_TYPE`")?;
    let (rest, notes) = split_optional(rest, ";");
    let (types, conversion) = split_optional(rest, "=>");
    let (small, large) = split_optional(types, "|");
    let kind = Kind {
        is_result,
        small: CType::parse(small)?,
        large: large.map(CType::parse).transpose()?,
        conversion: conversion.map(str::to_owned),
        notes: words(notes.unwrap_or_default()),
    };
    for note in &kind.notes {
        ensure!(NOTES.contains(&note.as_str()), "unknown note `{note}`: there are {NOTES:?}");
    }
    Ok((name.trim().to_owned(), kind))
}

/// A C prototype with named parameters.
pub fn callback(text: &str) -> Result<Callback> {
    let (head, list, _) = parenthesised(text)?;
    let (name, returns) = declaration(head)?;
    let named = list.iter().filter(|item| **item != "...");
    let parameters = named.map(|item| declaration(item)).collect::<Result<_>>()?;
    Ok(Callback { name, returns, parameters, variadic: list.contains(&"...") })
}

/// `NAME(PARAMETER: KIND[(INPUT...)], ...) [-> C_TYPE] [FLAG...] [= RUST_FUNCTION]`
pub fn function(text: &str, kinds: &HashMap<String, Rc<Kind>>, source: &str) -> Result<Function> {
    let (head, list, tail) = parenthesised(text)?;
    let name = if head.starts_with("MPI") { head.to_owned() } else { format!("MPI_{head}") };
    let (tail, shared_body) = split_optional(tail, "=");
    let mut flags = words(tail);
    let mut returns = None;
    if flags.first().is_some_and(|word| word == "->") {
        returns = Some(CType::parse(flags.get(1).context("expected a type after `->`")?)?);
        flags.drain(..2);
    }
    for flag in &flags {
        ensure!(FLAGS.contains(&flag.as_str()), "unknown flag `{flag}`: there are {FLAGS:?}");
    }
    let own_body = name.split_once('_').context("expected an MPI name")?.1.to_lowercase();
    let body = shared_body.map_or(own_body, str::to_owned);
    let written = shared_body.is_some()
        || ["pub fn", "pub unsafe fn", "pub(crate) fn", "pub(crate) unsafe fn"].iter().any(|f| {
            source.contains(&format!("{f} {body}(")) || source.contains(&format!("{f} {body}<"))
        });
    let parameters = list.iter().map(|item| parameter(item, kinds)).collect::<Result<_>>()?;
    Ok(Function { name, parameters, returns, flags, body, written })
}

fn parameter(text: &str, kinds: &HashMap<String, Rc<Kind>>) -> Result<Parameter> {
    let (name, usage) = split_optional(text, ":");
    let usage = usage.unwrap_or(name);
    let (kind, inputs, _) =
        if usage.contains('(') { parenthesised(usage)? } else { (usage, vec![], "") };
    let inputs = inputs.into_iter().map(|input| match input.strip_prefix('&') {
        Some(other) => Input::Borrowed(other.to_owned()),
        None if input.starts_with("MPI_") => Input::Constant(input.to_owned()),
        None => Input::Consumed(input.to_owned()),
    });
    Ok(Parameter {
        name: name.to_owned(),
        kind: kinds.get(kind).with_context(|| format!("there is no kind `{kind}`"))?.clone(),
        inputs: inputs.collect(),
    })
}

fn declaration(text: &str) -> Result<(String, CType)> {
    let start = text.rfind([' ', '*']).context("expected a type and a name")? + 1;
    Ok((text[start..].to_owned(), CType::parse(&text[..start])?))
}

/// Splits `head(item, item(a, b)) tail`.
fn parenthesised(text: &str) -> Result<(&str, Vec<&str>, &str)> {
    let (head, rest) = text.split_once('(').context("expected `(`")?;
    let (list, tail) = rest.rsplit_once(')').context("expected `)`")?;
    let mut depth = 0;
    let items = list.split(|c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        c == ',' && depth == 0
    });
    Ok((head.trim(), items.map(str::trim).filter(|item| !item.is_empty()).collect(), tail.trim()))
}

fn split_optional<'a>(text: &'a str, separator: &str) -> (&'a str, Option<&'a str>) {
    match text.split_once(separator) {
        Some((before, after)) => (before.trim(), Some(after.trim())),
        None => (text.trim(), None),
    }
}

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(str::to_owned).collect()
}
