//! Byte strings of any length, stored as PMI's short words.
//!
//! `key` holds `COUNT:` and the first piece of the escaped value; `key~1`, `key~2`... hold the rest.

use crate::wire::{escape, unescape};
use crate::{Error, Result};

/// Room for the count before the first piece, and for the number after a key.
const NUMBER_ROOM: usize = 8;

/// The longest key and value that a launcher takes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub(crate) key: usize,
    pub(crate) value: usize,
}

impl Limits {
    /// The limits of this crate's server.
    pub(crate) const OURS: Self = Self { key: 1024, value: 65536 };
}

/// The pairs of words that store `value` under `key`.
pub(crate) fn split(key: &str, value: &[u8], limits: Limits) -> Result<Vec<(String, String)>> {
    let (word, text) = (escape(key.as_bytes()), escape(value));
    let limit = limits.key.saturating_sub(NUMBER_ROOM);
    if word.len() > limit {
        return Err(Error::KeyTooLong { key: key.to_owned(), limit });
    }
    let step = limits.value.saturating_sub(NUMBER_ROOM).max(1);
    let count = text.len().div_ceil(step).max(1);
    let pair = |index: usize| {
        let piece = &text[index * step..text.len().min((index + 1) * step)];
        match index {
            0 => (word.to_string(), format!("{count}:{piece}")),
            _ => (format!("{word}~{index}"), piece.to_owned()),
        }
    };
    Ok((0..count).map(pair).collect())
}

/// Reads back what [`split`] stored, a word at a time.
pub(crate) fn join(
    key: &str,
    mut fetch: impl FnMut(&str) -> Result<Option<String>>,
) -> Result<Option<Vec<u8>>> {
    let word = escape(key.as_bytes());
    let Some(first) = fetch(&word)? else { return Ok(None) };
    let damaged = || Error::Protocol(format!("the value of {key:?} is incomplete"));
    let (count, piece) = first.split_once(':').ok_or_else(damaged)?;
    let mut text = piece.to_owned();
    for index in 1..count.parse::<u32>().map_err(|_| damaged())? {
        text += &fetch(&format!("{word}~{index}"))?.ok_or_else(damaged)?;
    }
    Ok(Some(unescape(text.as_bytes())))
}
