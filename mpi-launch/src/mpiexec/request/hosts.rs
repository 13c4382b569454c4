//! Host lists and host files, in the forms of MPICH, Open MPI and PBS.

use std::net::Ipv6Addr;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::{count, read_text};

/// Room for consecutive ranks on one host.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slots {
    pub host: String,
    pub count: u32,
}

impl Slots {
    /// Reads `host`, `host:4`, an IPv6 address, or `[address]:4`.
    fn parse(word: &str) -> Result<Self> {
        let (host, slots) = match word.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            _ if word.parse::<Ipv6Addr>().is_ok() => (word, None),
            Some((address, "")) => (address, None),
            Some((address, rest)) => (address, Some(rest.strip_prefix(':').unwrap_or(rest))),
            None => word.split_once(':').map_or((word, None), |(host, slots)| (host, Some(slots))),
        };
        // A name is given to ssh, where it must not read as an option or reach a shell.
        let plain = |c: char| c.is_ascii_alphanumeric() || "-_.:@%".contains(c);
        let valid = !host.is_empty() && !host.starts_with('-') && host.chars().all(plain);
        ensure!(valid, "{host:?} is not a host name");
        Ok(Self { host: host.to_owned(), count: slots.map_or(Ok(1), count)? })
    }
}

/// Reads `a,b:4,c`.
pub fn parse_list(text: &str) -> Result<Vec<Slots>> {
    let words = text.split(',').map(str::trim).filter(|word| !word.is_empty());
    let hosts = words.map(Slots::parse).collect::<Result<Vec<_>>>()?;
    ensure!(!hosts.is_empty(), "the list names no host");
    Ok(hosts)
}

pub fn read_file(path: &Path) -> Result<Vec<Slots>> {
    let mut hosts = Vec::new();
    for (number, line) in (1..).zip(read_text(path)?.lines()) {
        hosts.extend(parse_line(line).with_context(|| format!("{}:{number}", path.display()))?);
    }
    ensure!(!hosts.is_empty(), "{} names no host", path.display());
    Ok(hosts)
}

fn parse_line(line: &str) -> Result<Option<Slots>> {
    let mut line = line.split('#').next().unwrap_or_default().to_owned();
    for sign in ["=", ":"] {
        line = line.split(sign).map(str::trim).collect::<Vec<_>>().join(sign);
    }
    let mut words = line.split_whitespace();
    let Some(first) = words.next() else { return Ok(None) };
    let mut slots = Slots::parse(first)?;
    let (mut given, mut most) = (None, None);
    for word in words {
        match word.to_lowercase().split_once('=') {
            Some(("slots" | "cpu" | "cpus" | "count", value)) => given = Some(count(value)?),
            Some(("max_slots" | "max-slots", value)) => most = Some(count(value)?),
            Some(("user" | "username", _)) => {
                let user = word.split_once('=').unwrap_or_default().1;
                slots.host = Slots::parse(&format!("{user}@{}", slots.host))?.host;
            }
            None if word.parse::<u32>().is_ok() => given = Some(count(word)?),
            _ => bail!(
                "{word:?} is not understood; write one HOST, HOST:N or HOST slots=N to a line"
            ),
        }
    }
    slots.count = given.or(most).unwrap_or(slots.count);
    Ok(Some(slots))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Vec<String>> {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, text)?;
        let hosts = read_file(file.path())?;
        Ok(hosts.into_iter().flat_map(|slots| vec![slots.host; slots.count as usize]).collect())
    }

    #[test]
    fn all_forms_of_a_host_file_give_the_same_slots() {
        for text in [
            "a:2\nb\n",
            "a slots=2\nb slots=1 max_slots=8",
            "a\na\nb\n",
            "\u{feff}# hosts\r\n\r\n  a\tSLOTS = 2  # first\r\nb : 1\r\n",
            "a\u{a0}2\rb\r",
        ] {
            assert_eq!(read(text).unwrap(), ["a", "a", "b"], "{text:?}");
        }
        assert_eq!(
            read("::1\n[fd00::2]:2\nc user=Me").unwrap(),
            ["::1", "fd00::2", "fd00::2", "Me@c"]
        );
    }

    #[test]
    fn a_bad_line_is_named() {
        for line in ["b:many", "b slots=0", "b c", "-oProxyCommand=x", "b;ls", "b:-1", ":2"] {
            let error = format!("{:#}", read(&format!("a\n\n{line}\n")).unwrap_err());
            assert!(error.contains(":3: "), "{error}");
        }
        assert!(read("# nothing\n").unwrap_err().to_string().contains("names no host"));
    }
}
