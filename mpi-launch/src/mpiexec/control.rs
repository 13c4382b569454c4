//! The socket through which a job's owner talks to its running `mpiexec`.
//!
//! A caller sends one line. The answer starts with a line that is `ok` or `error`, and ends with
//! the connection. The socket's name is abstract, so no file is left behind.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Read, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};

use anyhow::{Context, Result, bail, ensure};
use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
use nix::unistd::geteuid;

use crate::poller::{Poller, read_some, write_some};

/// Further callers wait for their turn.
const MOST_CALLERS: usize = 16;
const LONGEST_REQUEST: usize = 8192;

/// Containers that share a network may repeat a process id, so their namespace is in the name.
fn address(pid: u32) -> io::Result<SocketAddr> {
    let namespace = std::fs::metadata("/proc/self/ns/pid").map_or(0, |file| file.ino());
    SocketAddr::from_abstract_name(format!("ferry-mpiexec-{namespace}-{pid}"))
}

/// Puts a request to the `mpiexec` with this process id, and returns its answer.
pub fn ask(pid: u32, request: &str) -> Result<String> {
    let absent = || format!("process {pid} is not the mpiexec of a running job on this host");
    let mut socket = UnixStream::connect_addr(&address(pid)?).ok().with_context(absent)?;
    // Anybody can take a name.
    let server = getsockopt(&socket, PeerCredentials)?;
    ensure!(server.pid() as u32 == pid, absent());
    ensure!(server.uid() == geteuid().as_raw(), "the job of process {pid} is another user's");
    let stat = std::fs::read(format!("/proc/{pid}/stat")).unwrap_or_default();
    let state = stat.rsplit(|&byte| byte == b')').next().unwrap_or_default().trim_ascii_start();
    ensure!(!matches!(state, [b'T' | b't', ..]), "process {pid} is stopped, and cannot answer");
    let mut answer = String::new();
    // A connection that breaks leaves no answer, which says it all.
    _ = socket.write_all(format!("{request}\n").as_bytes());
    _ = socket.read_to_string(&mut answer);
    match answer.split_once('\n') {
        Some(("ok", text)) => Ok(text.to_owned()),
        Some(("error", why)) => bail!("{why}"),
        _ => bail!("the job of process {pid} has ended"),
    }
}

/// Names a caller that waits for an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Caller(u64);

enum Turn {
    Asking(Vec<u8>),
    Waiting,
    Hearing(Vec<u8>),
}

/// The running `mpiexec`'s side.
pub struct Control {
    /// A job runs as well without.
    listener: Option<UnixListener>,
    owner: u32,
    callers: BTreeMap<Caller, (UnixStream, Turn)>,
    count: u64,
}

impl Control {
    pub fn open() -> Self {
        let listener = address(std::process::id()).and_then(|name| UnixListener::bind_addr(&name));
        let listener = listener.ok().filter(|listener| listener.set_nonblocking(true).is_ok());
        Self { listener, owner: geteuid().as_raw(), callers: BTreeMap::new(), count: 0 }
    }

    pub fn watch(&self, poller: &mut Poller) {
        if let Some(listener) = self.listener.as_ref().filter(|_| self.callers.len() < MOST_CALLERS)
        {
            poller.watch_read(listener);
        }
        for (socket, turn) in self.callers.values() {
            match turn {
                Turn::Asking(_) => poller.watch_read(socket),
                Turn::Waiting => {}
                Turn::Hearing(_) => poller.watch_write(socket),
            }
        }
    }

    /// The requests that have come, each of which needs an [`answer`](Self::answer).
    pub fn collect(&mut self, poller: &Poller) -> Vec<(Caller, String)> {
        if let Some(listener) = self.listener.as_ref().filter(|listener| poller.readable(listener))
        {
            match listener.accept() {
                Ok((socket, _)) => self.admit(socket),
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                // Out of descriptors, it would stay readable for ever.
                Err(_) => self.listener = None,
            }
        }
        let mut requests = Vec::new();
        self.callers.retain(|&caller, (socket, turn)| match turn {
            Turn::Asking(line) => {
                let mut buffer = [0; 512];
                let Some(bytes) = read_some(&*socket, &mut buffer) else { return true };
                line.extend(bytes);
                let is_sound = !bytes.is_empty() && line.len() <= LONGEST_REQUEST;
                if let Some(line) = line.strip_suffix(b"\n").filter(|_| is_sound) {
                    requests.push((caller, String::from_utf8_lossy(line).into_owned()));
                    *turn = Turn::Waiting;
                }
                is_sound
            }
            Turn::Waiting => true,
            Turn::Hearing(rest) => {
                write_some(&*socket, rest);
                !rest.is_empty()
            }
        });
        requests
    }

    fn admit(&mut self, socket: UnixStream) {
        if getsockopt(&socket, PeerCredentials).is_ok_and(|caller| caller.uid() == self.owner)
            && socket.set_nonblocking(true).is_ok()
        {
            self.count += 1;
            self.callers.insert(Caller(self.count), (socket, Turn::Asking(Vec::new())));
        }
    }

    pub fn answer(&mut self, caller: Caller, answer: Result<&str, &str>) {
        let Some((socket, _)) = self.callers.remove(&caller) else { return };
        let text = answer.map_or_else(|why| format!("error\n{why}"), |text| format!("ok\n{text}"));
        let mut rest = text.into_bytes();
        write_some(&socket, &mut rest);
        if !rest.is_empty() {
            self.callers.insert(caller, (socket, Turn::Hearing(rest)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What a caller gets from a server that takes this for its owner's id.
    fn call(owner: u32) -> String {
        let (mut control, mut poller) = (Control { owner, ..Control::open() }, Poller::default());
        let mut socket = UnixStream::connect_addr(&address(std::process::id()).unwrap()).unwrap();
        socket.write_all(b"status\n").unwrap();
        control.watch(&mut poller);
        poller.wait().unwrap();
        for (caller, request) in control.collect(&poller) {
            control.answer(caller, Ok(&request));
        }
        let mut answer = String::new();
        _ = socket.read_to_string(&mut answer);
        answer
    }

    #[test]
    fn only_the_owner_is_answered() {
        assert_eq!(call(geteuid().as_raw()), "ok\nstatus");
        assert_eq!(call(geteuid().as_raw() ^ 1), "");
    }
}
