//! Forwarding standard input to a rank that cannot read it itself: one on another host, or one in
//! the background of a terminal.

use std::fs::File;
use std::io::{self, stdin};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use nix::unistd::{getpgrp, tcgetpgrp};

use crate::poller::{PIECE, Poller, read_some};

/// Nothing announces that a running job has been brought to the foreground.
const BACKGROUND_CHECK: Duration = Duration::from_millis(250);

pub struct Forwarder {
    /// The site of the rank that reads.
    pub site: usize,
    /// Whether the last piece has been taken.
    pub wanted: bool,
    file: File,
}

impl Forwarder {
    pub fn new(site: usize) -> io::Result<Self> {
        Ok(Self { site, wanted: true, file: stdin().as_fd().try_clone_to_owned()?.into() })
    }

    /// Reading a terminal from the background would stop `mpiexec`.
    fn in_background(&self) -> bool {
        tcgetpgrp(&self.file).is_ok_and(|group| group != getpgrp())
    }

    pub fn watch(&self, poller: &mut Poller) {
        if self.wanted && self.in_background() {
            poller.wake_at(Some(Instant::now() + BACKGROUND_CHECK));
        } else if self.wanted {
            poller.watch_read(&self.file);
        }
    }

    /// The next piece; an empty one is the end.
    pub fn read(&mut self, poller: &Poller) -> Option<Vec<u8>> {
        if !poller.readable(&self.file) || self.in_background() {
            return None;
        }
        let piece = read_some(&self.file, &mut vec![0; PIECE])?.to_vec();
        self.wanted = false;
        Some(piece)
    }
}
