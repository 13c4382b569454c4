//! The syntax of PMI-1: lines of `key=value` words.

use std::borrow::Cow;
use std::str::FromStr;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode, percent_encode};

use crate::{Error, Result};

/// The longest line that either side accepts.
pub(crate) const MAX_LINE: usize = 1 << 20;

const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b':').remove(b'/');

/// Writes any bytes as one word that every launcher passes on unchanged.
pub(crate) fn escape(bytes: &[u8]) -> Cow<'_, str> {
    percent_encode(bytes, ESCAPED).into()
}

/// The inverse of [`escape`].
pub(crate) fn unescape(word: &[u8]) -> Vec<u8> {
    percent_decode(word).collect()
}

/// One request or reply, without its newline.
#[derive(Debug)]
pub(crate) struct Line(String);

impl Line {
    pub(crate) fn new(bytes: &[u8]) -> Self {
        Self(String::from_utf8_lossy(bytes).trim_end_matches('\n').to_owned())
    }

    pub(crate) fn find(&self, key: &str) -> Option<&str> {
        self.0.split([' ', '\t']).find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
    }

    pub(crate) fn word(&self, key: &str) -> Result<&str> {
        self.find(key).ok_or_else(|| self.lacks(key))
    }

    pub(crate) fn number<T: FromStr>(&self, key: &str) -> Result<T> {
        self.word(key)?.parse().map_err(|_| self.lacks(key))
    }

    /// Whether a reply reports success; launchers differ in how they say otherwise.
    pub(crate) fn succeeded(&self) -> bool {
        self.find("rc").is_none_or(|code| code == "0")
            && self.find("info").is_none_or(|info| info == "ok")
            && !self.find("found").is_some_and(|found| found.eq_ignore_ascii_case("false"))
    }

    pub(crate) fn lacks(&self, what: &str) -> Error {
        let start: String = self.0.chars().take(120).collect();
        Error::Protocol(format!("no valid {what} in {start:?}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_launchers_way_to_fail_is_understood() {
        for reply in ["rc=1", "rc=-1 msg=key_not_found", "rc=0 found=FALSE", "info=fail"] {
            assert!(!Line::new(reply.as_bytes()).succeeded(), "{reply}");
        }
        for reply in ["", "rc=0 value=rc=1", "found=TRUE", "info=ok port=p"] {
            assert!(Line::new(reply.as_bytes()).succeeded(), "{reply}");
        }
    }
}
