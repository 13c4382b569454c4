//! The lines in which Ferry's `mpiexec` takes a rank through a checkpoint, on a socket of their own.
//!
//! A saved rank expects these lines of whichever release restarts it, so they must not change.

use std::fmt;

/// What a rank is to do next. It gives one [`Answer`] to each.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cue {
    /// Stop at a safe point.
    Hold,
    /// Go on after `Hold`, without a checkpoint.
    Release,
    /// Take in what is on its way, and hang up.
    Drain,
    /// Close the ports and fall silent on PMI. The process may be saved after this.
    Close,
    /// Go on in the same job.
    Resume,
    /// Go on in the job that this [announcement](crate::Facts::announcement) describes.
    Restart(String),
}

/// What a rank says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// Unasked, and once: it listens for cues.
    Ready,
    /// It has followed the cue.
    Done,
    /// It cannot be held, for this reason, which is one line.
    Refused(String),
}

impl Cue {
    /// The variable that holds the socket's descriptor.
    pub const VARIABLE: &str = "FERRY_HOST_CHECKPOINT_FD";

    /// Reads a line, without its end.
    pub fn parse(line: &str) -> Option<Self> {
        let plain = [Self::Hold, Self::Release, Self::Drain, Self::Close, Self::Resume];
        let restart = line.strip_prefix("restart ").map(|facts| Self::Restart(facts.into()));
        plain.into_iter().find(|cue| cue.to_string() == line).or(restart)
    }
}

impl fmt::Display for Cue {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hold => out.write_str("hold"),
            Self::Release => out.write_str("release"),
            Self::Drain => out.write_str("drain"),
            Self::Close => out.write_str("close"),
            Self::Resume => out.write_str("resume"),
            Self::Restart(facts) => write!(out, "restart {facts}"),
        }
    }
}

impl Answer {
    /// Reads a line, without its end.
    pub fn parse(line: &str) -> Option<Self> {
        let refusal = line.strip_prefix("refused ").map(|why| Self::Refused(why.into()));
        [Self::Ready, Self::Done].into_iter().find(|answer| answer.to_string() == line).or(refusal)
    }
}

impl fmt::Display for Answer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ready => out.write_str("ready"),
            Self::Done => out.write_str("done"),
            Self::Refused(why) => write!(out, "refused {why}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lines_are_those_that_saved_ranks_know() {
        let cues = ["hold", "release", "drain", "close", "resume", "restart rank=1", "holdup"];
        let known = [Cue::Hold, Cue::Release, Cue::Drain, Cue::Close, Cue::Resume].map(Some);
        let rest = [Some(Cue::Restart("rank=1".into())), None];
        assert_eq!(cues.map(Cue::parse), [&known[..], &rest].concat()[..]);
        let refusal = Some(Answer::Refused("no way".into()));
        assert_eq!(
            ["ready", "done", "refused no way", ""].map(Answer::parse),
            [Some(Answer::Ready), Some(Answer::Done), refusal, None]
        );
    }
}
