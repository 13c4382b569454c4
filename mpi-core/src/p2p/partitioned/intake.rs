//! Puts the messages of a partitioned send in their places.

use std::collections::VecDeque;

use mpi_adi::{Buffer, Completion, Device, Endpoint, Envelope, KeptBuffer, Pattern, Poll, Tag};

use super::{HERALD, SHORT, Terms, window};

/// The program's buffer, and how much of each of its partitions has arrived.
pub(super) struct Target {
    pub into: KeptBuffer,
    pub partition_size: usize,
    /// In bytes.
    pub arrived: Vec<usize>,
}

/// The messages of one send, round after round.
///
/// Its methods that take a [`Target`] rely on the promise made to `partitioned_receive_raw`.
pub(super) struct Intake {
    pub terms: Terms,
    /// The envelope that the terms came in.
    pub envelope: Envelope,
    from: Option<Endpoint>,
    /// The bytes of this round that no message has told of. Later messages are the next round's.
    untold: usize,
    /// Where short runs and heralds land.
    landing: Vec<u8>,
    /// A receive into `landing`.
    posted: Option<mpi_adi::Request>,
    runs: VecDeque<Run>,
}

/// A long run on its way in.
struct Run {
    receive: mpi_adi::Request,
    offset: usize,
    len: usize,
    /// Where it lands first if it starts or ends inside an item with gaps.
    staged: Vec<u8>,
}

/// How to wait for the next short run or herald without borrowing the intake.
pub(super) enum Next {
    Posted(mpi_adi::Request),
    Unposted(Option<Endpoint>, Pattern, Buffer<'static>),
}

impl Next {
    /// # Safety
    /// The intake must live, and take no message, until this returns.
    #[inline(always)]
    pub unsafe fn wait<D: Device>(self, device: &D) -> Completion {
        match self {
            Self::Posted(receive) => device.wait(receive).expect("nobody else knows the request"),
            // SAFETY: the caller's promise.
            Self::Unposted(from, pattern, room) => unsafe { device.receive(from, pattern, room) },
        }
    }
}

impl Intake {
    /// One that is ready for its first round.
    pub fn new(terms: Terms, from: Option<Endpoint>, envelope: Envelope) -> Self {
        let (landing, runs) = (vec![0; SHORT.min(terms.total as usize)], VecDeque::new());
        let mut this = Self { terms, envelope, from, untold: 0, landing, posted: None, runs };
        this.restart();
        this
    }

    #[inline]
    pub fn restart(&mut self) {
        // An empty message counts as one byte.
        self.untold = (self.terms.total as usize).max(1);
    }

    #[inline]
    pub fn is_drained(&self) -> bool {
        self.untold == 0 && self.runs.is_empty()
    }

    #[inline(always)]
    fn pattern(&self) -> Pattern {
        Pattern::exactly(&Envelope { tag: Tag(self.envelope.note), ..self.envelope })
    }

    #[inline(always)]
    fn room(&mut self) -> Buffer<'static> {
        Buffer::bytes(self.landing.as_mut_ptr(), self.landing.len())
    }

    /// `None` once the round has no more. The caller must [`take`](Self::take) what it gets.
    #[inline(always)]
    pub fn next(&mut self) -> Option<Next> {
        (self.untold > 0).then(|| match self.posted.take() {
            Some(receive) => Next::Posted(receive),
            None => Next::Unposted(self.from, self.pattern(), self.room()),
        })
    }

    /// Takes the short runs and heralds that have come, and says whether any had.
    pub fn poll<D: Device>(&mut self, device: &D, target: &mut Target) -> bool {
        let (pattern, untold) = (self.pattern(), self.untold);
        // A posted receive stops the device at a herald, so that the run behind it is not copied
        // aside. Short partitions do better without, since it then takes many in one turn.
        let posts_ahead = self.terms.partition as usize > SHORT;
        while self.untold > 0 {
            let receive = match self.posted.take() {
                Some(receive) => receive,
                None if !posts_ahead && device.probe(pattern).is_none() => break,
                // SAFETY: a task or a waiter keeps the intake until the round is over.
                None => unsafe { device.start_receive(self.from, pattern, self.room()) },
            };
            let Poll::Ready(found) = device.test(receive) else {
                self.posted = Some(receive);
                break;
            };
            self.take(device, target, found);
        }
        self.untold < untold
    }

    /// Deals with the message that has just landed.
    #[inline(always)]
    pub fn take<D: Device>(&mut self, device: &D, target: &mut Target, found: Completion) {
        let note = found.envelope.note;
        let offset = (self.terms.partition as usize).saturating_mul((note & !HERALD) as usize);
        let len = if note & HERALD == 0 {
            target.store(offset, &self.landing[..found.stored]);
            found.length
        } else {
            self.receive_run(device, target, offset)
        };
        self.untold = self.untold.saturating_sub(len.max(1));
    }

    /// Starts to receive the run whose herald has landed, and returns its length.
    #[inline(never)]
    fn receive_run<D: Device>(&mut self, device: &D, target: &Target, offset: usize) -> usize {
        let count: u32 = bytemuck::pod_read_unaligned(&self.landing[..size_of::<u32>()]);
        let length = (self.terms.partition as usize).saturating_mul(count as usize);
        let ((offset, len), mut staged) = (target.fit(offset, length), Vec::<u8>::new());
        let room = window(target.into.get(), offset, len).unwrap_or_else(|| {
            staged.resize(len, 0);
            Buffer::bytes(staged.as_mut_ptr(), len)
        });
        // SAFETY: the promise for the target; the run keeps what is staged.
        let receive = unsafe { device.start_receive(self.from, self.pattern(), room) };
        self.runs.push_back(Run { receive, offset, len, staged });
        length
    }

    /// Notes the long runs that have arrived, and says whether any had.
    #[inline]
    pub fn collect<D: Device>(&mut self, device: &D, target: &mut Target) -> bool {
        let before = self.runs.len();
        while let Some(run) =
            self.runs.pop_front_if(|run| device.test(run.receive) != Poll::Pending)
        {
            if run.staged.is_empty() {
                target.count(run.offset, run.len);
            } else {
                target.store(run.offset, &run.staged);
            }
        }
        self.runs.len() < before
    }
}

impl Target {
    /// The offset and length of what the buffer holds of a run.
    #[inline(always)]
    fn fit(&self, offset: usize, len: usize) -> (usize, usize) {
        let room = self.into.get().len();
        (offset.min(room), len.min(room.saturating_sub(offset)))
    }

    #[inline(always)]
    fn store(&mut self, offset: usize, packed: &[u8]) {
        let (offset, len) = self.fit(offset, packed.len());
        // SAFETY: the promise made to `partitioned_receive_raw`, and this much fits.
        unsafe { self.into.get().unpack(offset, &packed[..len]) };
        self.count(offset, len);
    }

    #[inline(always)]
    fn count(&mut self, offset: usize, len: usize) {
        let size = self.partition_size;
        let Some(first) = offset.checked_div(size) else { return };
        let (mut left, mut room) = (len, size - offset % size);
        for arrived in &mut self.arrived[first..] {
            *arrived += left.min(room);
            if left <= room {
                break;
            }
            (left, room) = (left - room, size);
        }
    }
}
