//! A launcher's side of PMI-1.1, with no sockets and no clock.

use std::collections::HashMap;
use std::mem::take;

use crate::spawn::Draft;
use crate::value::{self, Limits};
use crate::wire::{Line, MAX_LINE, escape};
use crate::{Error, Mapping, NameRequest, Result, Secret, Spawn, Stall, View};

/// The most bytes in one job's key-value space.
const MAX_STORED: usize = 1 << 30;

/// What a launcher has decided about a job.
#[derive(Clone, Debug)]
pub struct Job {
    /// One word that no other job has; see [`crate::Client::new_job_name`].
    pub name: String,
    /// The host of every rank.
    pub mapping: Mapping,
    /// How many ranks run each program, in order.
    pub programs: Vec<u32>,
    /// How many processes could usefully run in all, if there is a limit.
    pub universe_size: Option<u32>,
    /// For a spawned job, the request's [`Spawn::preset`].
    pub preset: Option<Vec<(String, String)>>,
}

impl Job {
    /// What all ranks of one program are told; see [`crate::Facts::announcement`].
    pub fn description(&self, appnum: u32) -> String {
        let Self { name, mapping, .. } = self;
        let universe_size = self.universe();
        let (size, spawned) = (mapping.hosts().len(), self.preset.is_some());
        format!(
            "job={name} size={size} appnum={appnum} universe={universe_size} spawned={spawned} mapping={mapping}"
        )
    }

    /// PMI spells an unknown size as -1.
    fn universe(&self) -> i64 {
        self.universe_size.map_or(-1, i64::from)
    }

    fn appnum(&self, rank: u32) -> u32 {
        let ends = self.programs.iter().scan(0, |end, ranks| {
            *end += ranks;
            Some(*end)
        });
        ends.take_while(|&end| end <= rank).count() as u32
    }
}

/// How far a rank has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stage {
    /// It has said nothing; it may not be an MPI program.
    #[default]
    Silent,
    /// It has joined the job and must not exit yet.
    Joined,
    /// It may exit.
    Finalized,
}

/// What the launcher must do about a rank.
#[derive(Debug)]
pub enum Event {
    /// Write these bytes to the rank's socket.
    Reply(String),
    /// End the job with this status.
    Abort(i32),
    /// Start a job, then send the rank [`Server::spawn_reply`].
    Spawn(Spawn),
    /// Carry the request out, then send the rank [`NameRequest::reply`].
    Name(NameRequest),
    /// The rank has waited long; send it [`Stall::reply`].
    Stall(Stall),
    /// What a stalled rank waits for.
    View(View),
    /// The rank's answer to an [inquiry](crate::Inquiries).
    Status(View),
    /// The rank broke the protocol; all else that it sends is ignored.
    Violation(Error),
}

#[derive(Debug, Default)]
struct Peer {
    stage: Stage,
    partial_line: Vec<u8>,
    spawn: Option<Box<Draft>>,
    in_barrier: bool,
    broken: bool,
}

/// The state of one job's conversations: feed it the ranks' bytes and act on its events.
#[derive(Debug)]
pub struct Server {
    job: Job,
    peers: Vec<Peer>,
    store: HashMap<String, String>,
    stored_bytes: usize,
    in_barrier: usize,
    /// A rank that has finalized, without which no barrier can complete.
    left: Option<u32>,
    events: Vec<(u32, Event)>,
}

impl Server {
    /// A server for a job whose ranks are about to start.
    pub fn new(job: Job) -> Result<Self> {
        let mut store: HashMap<_, _> = job.preset.iter().flatten().cloned().collect();
        store.extend(value::split(Secret::KEY, &Secret::generate()?.0, Limits::OURS)?);
        store.insert("PMI_process_mapping".into(), job.mapping.to_string());
        let peers = job.mapping.hosts().iter().map(|_| Peer::default()).collect();
        Ok(Self {
            job,
            peers,
            store,
            stored_bytes: 0,
            in_barrier: 0,
            left: None,
            events: Vec::new(),
        })
    }

    /// The job that it serves.
    pub fn job(&self) -> &Job {
        &self.job
    }

    /// How far `rank` has come.
    ///
    /// # Panics
    /// If the job has no such rank.
    pub fn stage(&self, rank: u32) -> Stage {
        self.peers[rank as usize].stage
    }

    /// Takes any bytes from `rank`, and returns events with the rank that each is about.
    ///
    /// # Panics
    /// If the job has no such rank.
    pub fn receive(&mut self, rank: u32, bytes: &[u8]) -> Vec<(u32, Event)> {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            if !self.peers[rank as usize].broken
                && let Err(error) = self.receive_piece(rank, piece)
            {
                self.peers[rank as usize].broken = true;
                self.events.push((rank, Event::Violation(error)));
            }
        }
        take(&mut self.events)
    }

    /// The answer to [`Event::Spawn`].
    pub fn spawn_reply(outcome: std::result::Result<(), &str>) -> String {
        match outcome {
            Ok(()) => "cmd=spawn_result rc=0\n".into(),
            Err(why) => refusal("spawn_result", why),
        }
    }

    fn receive_piece(&mut self, rank: u32, piece: &[u8]) -> Result<()> {
        let peer = &mut self.peers[rank as usize];
        if peer.partial_line.len() + piece.len() > MAX_LINE {
            return Err(Error::Protocol(format!("a line of over {MAX_LINE} bytes")));
        }
        peer.partial_line.extend(piece);
        if peer.partial_line.pop_if(|byte| *byte == b'\n').is_none() {
            return Ok(());
        }
        let line = take(&mut peer.partial_line);
        if peer.spawn.is_none() && line != b"mcmd=spawn" {
            return self.obey(rank, &Line::new(&line));
        }
        if let Some(spawn) = peer.spawn.get_or_insert_default().push(&line)? {
            peer.spawn = None;
            self.events.push((rank, Event::Spawn(spawn)));
        }
        Ok(())
    }

    fn obey(&mut self, rank: u32, line: &Line) -> Result<()> {
        let Limits { key, value } = Limits::OURS;
        let reply = Event::Reply;
        let event = match line.word("cmd")? {
            "init" => reply(self.init(rank, line)?),
            "get_maxes" => reply(format!(
                "cmd=maxes rc=0 kvsname_max=256 keylen_max={key} vallen_max={value}\n"
            )),
            "get_appnum" => reply(format!("cmd=appnum rc=0 appnum={}\n", self.job.appnum(rank))),
            "get_universe_size" => {
                reply(format!("cmd=universe_size rc=0 size={}\n", self.job.universe()))
            }
            "get_my_kvsname" => reply(format!("cmd=my_kvsname rc=0 kvsname={}\n", self.job.name)),
            "put" => reply(self.put(line.word("key")?, line.word("value")?)),
            "get" => reply(match self.store.get(line.word("key")?) {
                Some(value) => format!("cmd=get_result rc=0 value={value}\n"),
                None => refusal("get_result", "key_not_found"),
            }),
            "barrier_in" => return self.enter_barrier(rank),
            "finalize" => {
                self.peers[rank as usize].stage = Stage::Finalized;
                self.left = Some(rank);
                self.settle_barrier();
                reply("cmd=finalize_ack rc=0\n".into())
            }
            "ferry_stall" => Event::Stall(Stall::decode(line)?),
            "ferry_view" => Event::View(View::decode(line)?),
            "ferry_status" => Event::Status(View::decode(line)?),
            "abort" => Event::Abort(line.number("exitcode").unwrap_or(1)),
            _ => Event::Name(NameRequest::decode(line)?),
        };
        self.events.push((rank, event));
        Ok(())
    }

    fn init(&mut self, rank: u32, line: &Line) -> Result<String> {
        let peer = &mut self.peers[rank as usize];
        if peer.stage == Stage::Joined {
            return Err(Error::Protocol("a second program joined the job as this rank".into()));
        }
        let code = if line.word("pmi_version")? == "1" { 0 } else { -1 };
        if code == 0 {
            peer.stage = Stage::Joined;
            self.left = self.left.filter(|&left| left != rank);
        }
        Ok(format!("cmd=response_to_init rc={code} pmi_version=1 pmi_subversion=1\n"))
    }

    fn put(&mut self, key: &str, value: &str) -> String {
        let replaced = self.store.get(key).map_or(0, |old| key.len() + old.len());
        let total = self.stored_bytes.saturating_sub(replaced) + key.len() + value.len();
        if total > MAX_STORED {
            return refusal("put_result", "the job's key-value space is full (1 GiB)");
        }
        self.stored_bytes = total;
        self.store.insert(key.to_owned(), value.to_owned());
        "cmd=put_result rc=0\n".into()
    }

    fn enter_barrier(&mut self, rank: u32) -> Result<()> {
        if std::mem::replace(&mut self.peers[rank as usize].in_barrier, true) {
            return Err(Error::Protocol("a barrier was entered twice".into()));
        }
        self.in_barrier += 1;
        self.settle_barrier();
        Ok(())
    }

    /// Releases the waiting ranks if all have come, or if one never will.
    fn settle_barrier(&mut self) {
        let reply = match self.left {
            _ if self.in_barrier == self.peers.len() => "cmd=barrier_out rc=0\n".into(),
            Some(rank) if self.in_barrier > 0 => {
                refusal("barrier_out", &format!("rank {rank} has already left the job"))
            }
            _ => return,
        };
        self.in_barrier = 0;
        for (rank, peer) in (0..).zip(&mut self.peers) {
            if take(&mut peer.in_barrier) {
                self.events.push((rank, Event::Reply(reply.clone())));
            }
        }
    }
}

pub(crate) fn refusal(command: &str, why: &str) -> String {
    format!("cmd={command} rc=-1 msg={}\n", escape(why.as_bytes()))
}
