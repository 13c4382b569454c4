//! Compares the ranks' datatypes and operations, in an all-to-all before each collective.
//!
//! The collective runs whatever comes of that, so that the ranks that see no fault are not stuck.

use bytemuck::{Pod, Zeroable};
use mpi_adi::{Buffer, Device, Result, error};
use mpi_coll::{Blocks, Collective, Kind, Progress, Root, Team};
use mpi_dataloop::{Datatype, Signature};

use super::{Digest, watch};
use crate::Comm;
use crate::request::{Failure, Request, Status, Turn};

/// The datatype of the block for each peer. It is asked only about blocks that have data.
type Types<'a> = &'a dyn Fn(usize) -> Option<&'a Datatype>;

/// What the program said about a [`Collective`]'s bytes.
#[derive(Clone, Copy)]
pub struct Declared<'a> {
    /// The datatypes of its `send` blocks.
    pub send: Types<'a>,
    /// The datatypes of its `receive` blocks.
    pub receive: Types<'a>,
    /// What to call its operation, or nothing. Up to 23 bytes count.
    pub op: &'a str,
}

/// What one rank tells another about a call.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Terms {
    signature: u64,
    kind: u8,
    op: [u8; 23],
}

impl Terms {
    fn op(&self) -> String {
        String::from_utf8_lossy(&self.op).trim_end_matches('\0').to_owned()
    }
}

/// A block of one side of a collective.
#[derive(Clone, Copy, PartialEq)]
enum Block {
    Send(usize),
    Receive(usize),
}

impl Block {
    fn of(self, collective: &Collective) -> Buffer<'_> {
        match self {
            Self::Send(index) => collective.send.get(index),
            Self::Receive(index) => collective.receive.get(index),
        }
    }
}

/// The block that rank `me` offers `peer`, and the one that must agree with `peer`'s offer.
fn dealings(collective: &Collective, me: usize, peer: usize) -> [Option<Block>; 2] {
    use Block::{Receive, Send};
    let is_root = |rank| matches!(collective.root, Root::Rank(root) if root.index() == rank);
    let (in_place, i_lead, it_leads) = (collective.in_place, is_root(me), is_root(peer));
    let own = |sent, kept| Some(if in_place { Receive(kept) } else { Send(sent) });
    match collective.kind {
        Kind::Bcast => [i_lead.then_some(Receive(0)), it_leads.then_some(Receive(0))],
        Kind::Gather | Kind::Gatherv => {
            [own(0, me).filter(|_| it_leads), i_lead.then_some(Receive(peer))]
        }
        Kind::Scatter | Kind::Scatterv => {
            [i_lead.then_some(Send(peer)), (it_leads && !in_place).then_some(Receive(0))]
        }
        Kind::Allgather | Kind::Allgatherv => [own(0, me), Some(Receive(peer))],
        Kind::Alltoall | Kind::Alltoallv | Kind::Alltoallw => {
            [own(peer, peer), Some(Receive(peer))]
        }
        Kind::Reduce | Kind::Allreduce | Kind::Scan | Kind::Exscan => [own(0, 0); 2],
        Kind::ReduceScatter | Kind::ReduceScatterBlock => [Some(Send(peer)), Some(Send(me))],
        _ => [None; 2],
    }
}

/// One rank's part in the comparison.
struct Comparison {
    me: usize,
    offered: Vec<Terms>,
    expected: Vec<Terms>,
    heard: Vec<Terms>,
}

impl Comparison {
    fn new(collective: &Collective, declared: Declared<'_>, me: usize, size: usize) -> Self {
        let mut op = [0; _];
        op.iter_mut().zip(declared.op.bytes()).for_each(|(place, byte)| *place = byte);
        let signature = |block: Block| {
            let len = Some(block.of(collective).len()).filter(|len| *len > 0)?;
            let datatype = match block {
                Block::Send(index) => (declared.send)(index),
                Block::Receive(index) => (declared.receive)(index),
            };
            Some(datatype?.signature_of_prefix(len))
        };
        let terms = |way: usize| {
            let blocks = (0..size).map(|peer| dealings(collective, me, peer)[way]);
            let signatures = blocks.map(|it| it.and_then(signature).unwrap_or(Signature::UNTYPED));
            let kind = collective.kind as u8;
            signatures.map(|signature| Terms { signature: signature.to_bits(), kind, op }).collect()
        };
        Self { me, offered: terms(0), expected: terms(1), heard: vec![Terms::zeroed(); size] }
    }

    /// The all-to-all, which uses this value's memory wherever the value moves.
    fn exchange(&mut self) -> Collective {
        let blocks = |terms: *const Terms| Blocks::bytes(terms.cast(), size_of::<Terms>());
        Collective::new(
            Kind::Alltoall,
            blocks(self.offered.as_ptr()),
            blocks(self.heard.as_mut_ptr()),
        )
    }

    fn verdict(&self) -> Result<()> {
        let me = self.me;
        let pairs = self.heard.iter().zip(&self.expected).enumerate();
        // Calls of different kinds are for the collectives themselves to report.
        for (peer, (theirs, ours)) in pairs.filter(|(_, (theirs, ours))| theirs.kind == ours.kind) {
            let [sent, wanted] = [theirs, ours].map(|terms| Signature::from_bits(terms.signature));
            if theirs.op != ours.op {
                let (theirs, ours) = (theirs.op(), ours.op());
                return Err(error!(
                    Op,
                    "mismatched operations: rank {peer} passed {theirs} where rank {me} passed {ours}"
                ));
            } else if !sent.matches(wanted) {
                return Err(error!(
                    Type,
                    "mismatched datatypes: rank {peer} sent {sent} where rank {me} expects {wanted}"
                ));
            }
        }
        Ok(())
    }
}

impl<D: Device> Comm<D> {
    /// `None` where some member may be of a job that is not checked.
    fn comparison(&self, collective: &Collective, declared: Declared<'_>) -> Option<Comparison> {
        let is_ours = !self.group().endpoints().any(|member| self.0.runtime.is_foreign(member));
        let (me, size) = (self.rank().index(), self.size() as usize);
        (is_ours && !self.is_inter()).then(|| Comparison::new(collective, declared, me, size))
    }

    /// Waits for all members, and compares what they have passed for a collective. Run or prepare
    /// the collective even if this fails.
    pub fn check_collective(&self, collective: &Collective, declared: Declared<'_>) -> Result<()> {
        let Some(mut comparison) = self.comparison(collective, declared) else { return Ok(()) };
        // SAFETY: the blocks are the comparison's, with one for each member.
        unsafe { self.run(&comparison.exchange()) }?;
        comparison.verdict()
    }

    /// The checked form of [`start_collective`](Self::start_collective).
    ///
    /// # Safety
    /// As for that.
    pub unsafe fn start_checked_collective(
        &self,
        collective: Collective,
        declared: Declared<'_>,
    ) -> Result<Request<D>> {
        let (context, name) = (self.context(), collective.kind.name());
        let Some(mut comparison) = self.comparison(&collective, declared) else {
            // SAFETY: the caller's promise.
            return unsafe { self.start_collective(collective) };
        };
        let offers = |peer| dealings(&collective, self.rank().index(), peer)[0];
        let mut sent: Vec<_> = (0..self.size() as usize).filter_map(offers).collect();
        sent.dedup();
        sent.retain(|_| !collective.in_place);
        // SAFETY: the caller's promise; the task keeps the comparison until its exchange is done.
        let (digests, mut exchange, inner) = unsafe {
            let digests: Vec<_> =
                sent.iter().map(|block| Digest::new(block.of(&collective))).collect();
            (digests, self.start(comparison.exchange())?, self.start_collective(collective))
        };
        // The others wait for the exchange even if this rank's collective is refused.
        let (mut compared, refusal) = (None, inner.as_ref().err().cloned());
        let mut inner = inner.unwrap_or_default();
        let both = Request::spawn(self.device(), context, move |device| {
            if compared.is_none() {
                compared = match exchange.turn() {
                    Progress::Idle => return Turn::Idle,
                    Progress::Advanced => return Turn::Advanced,
                    Progress::Done(result) => Some(result.and_then(|()| comparison.verdict())),
                };
            }
            let ran = inner.poll(device).map(|ended| Ok(ended?));
            ran.zip(compared.clone()).map_or(Turn::Idle, |(ran, compared): (Result<Status>, _)| {
                Turn::Done(ran.and_then(|status| compared.map(|()| status)))
            })
        });
        refusal.map_or(Ok(()), Err)?;
        Ok(watch(both, context, format!("a nonblocking MPI_{name}"), move |_, status| {
            if !digests.iter().any(Digest::has_changed) {
                return Ok(status);
            }
            let error =
                error!(Buffer, "the send buffer of a nonblocking MPI_{name} was changed in flight");
            Err(Failure::new(error, context, status))
        }))
    }
}
