//! The shared file pointer, kept in memory so that no helper file is needed.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, Weak};

use mpi_adi::{Buffer, Device, Rank, Result, Segment, SegmentId, Step, Tag};
use mpi_coll::{Root, Team};
use mpi_core::Comm;
use mpi_core::p2p::SendMode;
use mpi_core::request::{Request, Source};
use mpi_handles::locked;

use crate::agreement::{agree, on_first};

const ADVANCE: Tag = Tag(2);
const POSITION: Tag = Tag(3);

pub(crate) enum SharedPointer {
    /// On rank 0, which answers the others if they are on several hosts.
    Own(Arc<AtomicU64>),
    /// On every rank, if all are on one host.
    Mapped(Segment),
    /// On the others. One thread asks at a time, so that answers cannot be mixed up.
    Remote(Mutex<()>),
}

impl SharedPointer {
    /// Collective. It starts at 0.
    pub fn new<D: Device>(comm: &Comm<D>, one_host: bool) -> Result<Self> {
        let (device, counter) = (comm.device(), Arc::new(AtomicU64::new(0)));
        if comm.size() == 1 {
            return Ok(Self::Own(counter));
        } else if !one_host {
            let own = on_first(comm, || {
                device.need_helper()?;
                let mut server = Server::new(comm.clone(), Arc::downgrade(&counter));
                device.spawn(Box::new(move |_| server.turn()));
                Ok(Self::Own(counter))
            })?;
            return Ok(own.unwrap_or(Self::Remote(Mutex::new(()))));
        }
        let made = on_first(comm, || device.create_segment(size_of::<AtomicU64>()))?;
        let mut id = [made.as_ref().map_or(SegmentId::default(), Segment::id)];
        comm.bcast(&mut id, Root::Rank(Rank(0)))?;
        agree(comm, made.map_or_else(|| device.attach_segment(id[0]), Ok)).map(Self::Mapped)
    }

    fn counter(&self) -> Option<&AtomicU64> {
        match self {
            Self::Own(counter) => Some(counter),
            // SAFETY: the segment is aligned to a page, and is only ever used as this atomic.
            Self::Mapped(segment) => Some(unsafe { AtomicU64::from_ptr(segment.as_ptr().cast()) }),
            Self::Remote(_) => None,
        }
    }

    /// Moves it on by `etypes`; returns where it was.
    pub fn advance<D: Device>(&self, comm: &Comm<D>, etypes: u64) -> Result<u64> {
        let Self::Remote(turn) = self else {
            return Ok(self.counter().map_or(0, |counter| counter.fetch_add(etypes, SeqCst)));
        };
        let (_turn, mut position) = (locked(turn), [0]);
        comm.send(&[etypes], Rank(0), ADVANCE)?;
        comm.receive(&mut position, Rank(0), POSITION)?;
        Ok(position[0])
    }

    /// Only on rank 0, while no other rank uses it.
    pub fn set(&self, position: u64) {
        self.counter().expect("rank 0 has the counter").store(position, SeqCst);
    }
}

/// A word that a request in progress may use.
type Pending<D> = (Box<[u64; 1]>, Request<D>);

/// Answers the other ranks until the pointer is dropped.
struct Server<D: Device> {
    comm: Comm<D>,
    counter: Weak<AtomicU64>,
    question: Option<Pending<D>>,
    answers: Vec<Pending<D>>,
}

impl<D: Device> Server<D> {
    fn new(comm: Comm<D>, counter: Weak<AtomicU64>) -> Self {
        Self { comm, counter, question: None, answers: Vec::new() }
    }

    fn turn(&mut self) -> Step {
        const VALID: &str = "the rank and the tag are valid";
        let (comm, counter) = (&self.comm, self.counter.upgrade());
        self.answers.retain_mut(|answer| answer.1.poll(comm.device()).is_none());
        let Some((word, request)) = &mut self.question else {
            if counter.is_none() {
                return if self.answers.is_empty() { Step::Done } else { Step::Idle };
            }
            let mut word = Box::new([0]);
            // SAFETY: the word is kept with the request until that has ended.
            let request = unsafe {
                comm.start_receive_raw(Buffer::of_mut(&mut *word), Source::Any, Some(ADVANCE))
            };
            self.question = Some((word, request.expect(VALID)));
            return Step::Advanced;
        };
        if counter.is_none() {
            request.cancel(comm.device()).expect("a receive can be cancelled");
        }
        let Some(ended) = request.poll(comm.device()) else { return Step::Idle };
        if let (Some(counter), Ok(Source::Rank(asker))) =
            (counter, ended.map(|status| status.source))
        {
            let position = Box::new([counter.fetch_add(word[0], SeqCst)]);
            // SAFETY: as above.
            let request = unsafe {
                comm.start_send_raw(
                    Buffer::of(&*position),
                    asker.into(),
                    POSITION,
                    SendMode::Standard,
                )
            };
            self.answers.push((position, request.expect(VALID)));
        }
        self.question = None;
        Step::Advanced
    }
}
