//! Merging the ranks' output, a whole line at a time.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, stderr, stdout};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use nix::errno::Errno;

use crate::message::{Peer, Stream};
use crate::poller::Poller;

/// A longer line is passed on in pieces.
const MAX_LINE: usize = 1 << 20;
/// With this much waiting for a slow reader, the ranks are made to wait.
const MAX_QUEUED: usize = 1 << 20;
/// How long a prompt or a progress mark waits for the rest of its line.
const PROMPT_DELAY: Duration = Duration::from_millis(100);
/// An unfinished line in a piece this long is where a full buffer happened to end, not a prompt.
const BUFFER_SIZE: usize = 1000;

/// Who has written to one of our streams.
#[derive(Default)]
struct Sink {
    first_writer: Option<Peer>,
    shared: bool,
    /// The rank whose unfinished line was the last thing written.
    open_line: Option<Peer>,
    failed: bool,
}

#[derive(Default)]
pub struct Output {
    label: bool,
    /// The rank that a person at a terminal is talking to.
    prompter: Option<Peer>,
    /// Unfinished lines, with when to show each even so.
    held: BTreeMap<(Peer, Stream), (Vec<u8>, Option<Instant>)>,
    sinks: [Sink; 2],
    /// One queue for both streams, which often lead to the same place.
    queue: VecDeque<(Stream, VecDeque<u8>)>,
    queued: usize,
}

impl Stream {
    fn with_descriptor<T>(self, action: impl FnOnce(BorrowedFd) -> T) -> T {
        match self {
            Self::Stdout => action(stdout().as_fd()),
            Self::Stderr => action(stderr().as_fd()),
        }
    }
}

impl Output {
    pub fn new(label: bool, prompter: Option<Peer>) -> Self {
        Self { label, prompter, ..Self::default() }
    }

    pub fn is_full(&self) -> bool {
        self.queued > MAX_QUEUED
    }

    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    /// Takes the next piece of a rank's stream; an empty one ends it.
    pub fn push(&mut self, peer: Peer, stream: Stream, bytes: &[u8]) {
        let (mut line, due) = self.held.remove(&(peer, stream)).unwrap_or_default();
        if bytes.is_empty() {
            return self.show(peer, stream, &line);
        }
        let sink = &mut self.sinks[stream as usize];
        sink.shared |= *sink.first_writer.get_or_insert(peer) != peer;
        let (whole, rest) =
            bytes.split_at(bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1));
        if !whole.is_empty() || line.len() > MAX_LINE {
            self.show(peer, stream, &std::mem::take(&mut line));
            self.show(peer, stream, whole);
        }
        line.extend(rest);
        if !line.is_empty() {
            let due =
                (bytes.len() < BUFFER_SIZE).then(|| due.unwrap_or(Instant::now() + PROMPT_DELAY));
            self.held.insert((peer, stream), (line, due));
        }
    }

    /// Adds a line of `mpiexec`'s own.
    pub fn say(&mut self, text: &str) {
        if self.sinks[Stream::Stderr as usize].open_line.take().is_some() {
            self.enqueue(Stream::Stderr, b"\n");
        }
        self.enqueue(Stream::Stderr, format!("mpiexec: {text}\n").as_bytes());
    }

    /// Shows the unfinished lines, to which nothing more will come.
    pub fn release(&mut self) {
        for ((peer, stream), (line, _)) in std::mem::take(&mut self.held) {
            self.show(peer, stream, &line);
        }
    }

    fn show(&mut self, peer: Peer, stream: Stream, bytes: &[u8]) {
        let Some(&last) = bytes.last() else { return };
        let open = std::mem::replace(
            &mut self.sinks[stream as usize].open_line,
            (last != b'\n').then_some(peer),
        );
        if open.is_some_and(|other| other != peer) {
            self.enqueue(stream, b"\n");
        }
        if !self.label {
            return self.enqueue(stream, bytes);
        }
        let label = match peer {
            Peer { job: 0, rank } => format!("[{rank}] "),
            Peer { job, rank } => format!("[{job}.{rank}] "),
        };
        for (index, line) in bytes.split_inclusive(|&byte| byte == b'\n').enumerate() {
            if index > 0 || open != Some(peer) {
                self.enqueue(stream, label.as_bytes());
            }
            self.enqueue(stream, line);
        }
    }

    fn enqueue(&mut self, stream: Stream, bytes: &[u8]) {
        if self.sinks[stream as usize].failed {
            return;
        }
        self.queued += bytes.len();
        match self.queue.back_mut() {
            Some((last, queue)) if *last == stream => queue.extend(bytes),
            _ => self.queue.push_back((stream, bytes.to_vec().into())),
        }
    }

    /// Shows the unfinished lines that are due and that no other rank is likely to interrupt.
    fn show_prompts(&mut self, poller: &mut Poller) {
        let is_due = |&(peer, stream): &(Peer, Stream),
                      (_, due): &mut (Vec<u8>, Option<Instant>)| {
            let due =
                due.filter(|_| !self.sinks[stream as usize].shared || self.prompter == Some(peer));
            poller.wake_at(due);
            due.is_some_and(|due| due <= Instant::now())
        };
        for ((peer, stream), (line, _)) in self.held.extract_if(.., is_due).collect::<Vec<_>>() {
            self.show(peer, stream, &line);
        }
    }

    pub fn watch(&mut self, poller: &mut Poller) {
        self.show_prompts(poller);
        if let Some((stream, _)) = self.queue.front() {
            stream.with_descriptor(|file| poller.watch_write(file));
        }
    }

    /// Writes what our streams take without blocking. They are shared with other processes, so they
    /// cannot be made non-blocking; but one that polls as writable takes `PIPE_BUF` bytes.
    pub fn write(&mut self) -> io::Result<()> {
        let mut poller = Poller::default();
        while let Some((stream, bytes)) = self.queue.front_mut() {
            let stream = *stream;
            stream.with_descriptor(|file| poller.watch_write(file));
            poller.wake_at(Some(Instant::now()));
            poller.wait()?;
            if !stream.with_descriptor(|file| poller.writable(file)) {
                break;
            }
            let piece = bytes.as_slices().0;
            match stream.with_descriptor(|file| {
                nix::unistd::write(file, &piece[..piece.len().min(libc::PIPE_BUF)])
            }) {
                Ok(count) => {
                    bytes.drain(..count);
                    self.queued -= count;
                    self.queue.pop_front_if(|(_, bytes)| bytes.is_empty());
                }
                Err(Errno::EAGAIN | Errno::EINTR) => break,
                Err(errno) => {
                    self.sinks[stream as usize].failed = true;
                    self.queue.retain(|entry| entry.0 != stream);
                    self.queued = self.queue.iter().map(|entry| entry.1.len()).sum();
                    return Err(errno.into());
                }
            }
        }
        Ok(())
    }
}
