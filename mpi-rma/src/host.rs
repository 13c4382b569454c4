//! Lays out a new window's memory on each host, and tells the ranks how to reach each other's.

use std::ptr::NonNull;

use bytemuck::{Pod, Zeroable};
use mpi_adi::{Device, Lease, Purpose, Rank, Result, Segment, SegmentId, Span, error};
use mpi_coll::Team;
use mpi_core::{Comm, Info};
use mpi_handles::BiasedLock;

use crate::control::Control;
use crate::hints::{NONCONTIGUOUS, minimum_alignment};
use crate::state::{Member, Receipts, State};
use crate::wire::Serial;
use crate::{Flavor, Part};

const PAGE: usize = 4096;
/// Parts this far apart share no cache line, nor a pair that is fetched together.
const APART: usize = 128;

/// What each rank tells the others first.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Offer {
    size: usize,
    unit: usize,
    /// Of a part to be allocated; 1 lets it follow its neighbour's without a gap.
    alignment: usize,
    /// The segment that a created part lies in, or zeros.
    home: SegmentId,
}

/// What it tells them once it has mapped what they share.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Placement {
    failed: usize,
    base: usize,
    /// Where its part starts in its segment.
    offset: usize,
    /// The number of the lease on its part, or zero.
    lease: u64,
}

fn gather<D: Device, T: Pod>(comm: &Comm<D>, mine: T) -> Result<Vec<T>> {
    let mut all = vec![mine; comm.size() as usize];
    comm.allgather(&[mine], &mut all).map(|()| all)
}

/// Collective. `home` is the segment that a created `part` lies in.
pub(crate) fn connect<D: Device>(
    comm: &Comm<D>,
    flavor: Flavor,
    part: Part,
    home: Option<&Segment>,
    info: &Info,
) -> Result<State> {
    let apart = if part.size < PAGE { APART } else { PAGE };
    let alignment = match flavor {
        Flavor::Shared if info.flag(NONCONTIGUOUS) != Some(true) => 1,
        _ => minimum_alignment(info).max(apart),
    };
    let offer = Offer {
        size: part.size,
        unit: part.unit,
        alignment,
        home: home.map(Segment::id).unwrap_or_default(),
    };
    Host::of(comm, flavor, gather(comm, offer)?)?.connect(part, home)
}

/// The window's ranks on this host, which share one segment: a control block for each, a row
/// of receipts for each, then the parts that are allocated.
struct Host<'a, D: Device> {
    comm: &'a Comm<D>,
    flavor: Flavor,
    offers: Vec<Offer>,
    ranks: Vec<Rank>,
}

impl<'a, D: Device> Host<'a, D> {
    fn of(comm: &'a Comm<D>, flavor: Flavor, offers: Vec<Offer>) -> Result<Self> {
        let host = |rank| comm.device().host(comm.endpoint(rank));
        let ranks: Vec<_> =
            (0..comm.size()).map(Rank).filter(|&rank| host(rank) == host(comm.rank())).collect();
        if flavor == Flavor::Shared && ranks.len() < offers.len() {
            return Err(error!(
                RmaShared,
                "only {} of the {} ranks can share memory with this one",
                ranks.len(),
                offers.len()
            ));
        }
        Ok(Self { comm, flavor, offers, ranks })
    }

    fn allocates(&self) -> bool {
        matches!(self.flavor, Flavor::Allocate | Flavor::Shared)
    }

    /// Where the row of receipts for the host's `origin`th rank starts.
    fn receipts_of(&self, origin: usize) -> usize {
        let row = (self.ranks.len() * size_of::<Serial>()).next_multiple_of(APART);
        self.ranks.len() * size_of::<Control>() + origin * row
    }

    /// The size of the segment, and where the room for this rank's part starts. An alignment above a
    /// page depends on where its owner maps the segment, so that part gets room to move.
    fn layout(&self) -> Result<(usize, usize)> {
        let mut end = self.receipts_of(self.ranks.len()).next_multiple_of(PAGE);
        let mut own = 0;
        for &rank in self.ranks.iter().filter(|_| self.allocates()) {
            let Offer { size, alignment, .. } = self.offers[rank.index()];
            let start = end.next_multiple_of(alignment.min(PAGE));
            own = if rank == self.comm.rank() { start } else { own };
            end = start.saturating_add(size).saturating_add(alignment.saturating_sub(PAGE));
            if end > isize::MAX as usize {
                return Err(error!(NoMem, "the window is larger than any memory"));
            }
        }
        Ok((end, own))
    }

    /// Maps the host's segment. Every rank takes part in the exchange, whatever has failed.
    fn share(&self) -> Result<Result<Segment>> {
        let (device, leader) = (self.comm.device(), self.ranks[0]);
        let made = (leader == self.comm.rank()).then(|| device.create_segment(self.layout()?.0));
        let id =
            made.as_ref().and_then(|made| made.as_ref().ok()).map(Segment::id).unwrap_or_default();
        let id = gather(self.comm, id)?[leader.index()];
        Ok(made.unwrap_or_else(|| match id.len {
            0 => {
                Err(error!(NoMem, "rank {leader} could not get this host's memory for the window"))
            }
            _ => device.attach_segment(id),
        }))
    }

    /// The segment of each neighbour's created part, if it has one.
    fn attach_homes(&self) -> Result<Vec<Option<Segment>>> {
        let attach = |rank: &Rank| {
            let home = self.offers[rank.index()].home;
            (home.len != 0 && *rank != self.comm.rank())
                .then(|| self.comm.device().attach_segment(home))
                .transpose()
        };
        self.ranks.iter().map(attach).collect()
    }

    fn place(&self, segment: &Segment, part: Part, home: Option<&Segment>) -> Result<Placement> {
        let own = self.offers[self.comm.rank().index()];
        let shared = segment.as_ptr().expose_provenance();
        let (base, start) = match self.allocates() {
            true => ((shared + self.layout()?.1).next_multiple_of(own.alignment), shared),
            false => (part.base.expose_provenance(), home.map_or(0, |home| home.as_ptr().addr())),
        };
        // Messages must be served while the program computes, unless none will come.
        let is_mapped =
            self.allocates() || home.is_some() || self.flavor == Flavor::Create && own.size == 0;
        if self.ranks.len() < self.offers.len() || self.ranks.len() > 1 && !is_mapped {
            self.comm.device().need_helper()?;
        }
        Ok(Placement { failed: 0, base, offset: base - start, lease: 0 })
    }

    /// Opens this rank's part to the network, if the window has ranks on other hosts.
    fn lease(&self, placement: &mut Placement) -> Option<Lease> {
        let memory =
            Span { address: placement.base, len: self.offers[self.comm.rank().index()].size };
        let spans_hosts = self.ranks.len() < self.offers.len();
        let lease = spans_hosts.then(|| self.comm.device().lease(memory))??;
        // SAFETY: a window's memory stays until the window is closed, and with it the lease.
        unsafe { lease.devote(Purpose::Window) };
        placement.lease = lease.number();
        Some(lease)
    }

    fn connect(&self, part: Part, home: Option<&Segment>) -> Result<State> {
        let (comm, me) = (self.comm, self.comm.rank());
        let mut mine = self.share()?.and_then(|segment| {
            Ok((self.place(&segment, part, home)?, self.attach_homes()?, segment))
        });
        let lease = mine.as_mut().ok().and_then(|mine| self.lease(&mut mine.0));
        let placements = gather(
            comm,
            mine.as_ref().map_or(Placement { failed: 1, ..Zeroable::zeroed() }, |mine| mine.0),
        )?;
        let (_, homes, segment) = mine?;
        if let Some(rank) = placements.iter().position(|placement| placement.failed != 0) {
            return Err(error!(NoMem, "rank {rank} could not set up its part of the window"));
        }

        let each = self.offers.iter().zip(&placements).zip(comm.group().endpoints());
        let mut members: Box<[_]> = each
            .map(|((offer, placement), endpoint)| Member {
                size: offer.size,
                unit: offer.unit,
                base: placement.base,
                lease: placement.lease,
                endpoint,
                ..Default::default()
            })
            .collect();
        let own = self.ranks.partition_point(|rank| *rank < me);
        let receipt = |origin, target| {
            let offset = self.receipts_of(origin) + target * size_of::<Serial>();
            NonNull::new(segment.as_ptr().wrapping_add(offset).cast())
                .expect("it is in the segment")
        };
        for (index, (rank, home)) in self.ranks.iter().zip(&homes).enumerate() {
            let (member, offset) = (&mut members[rank.index()], placements[rank.index()].offset);
            member.lease = 0;
            member.control = NonNull::new(segment.as_ptr().cast::<Control>().wrapping_add(index));
            let receipts = Receipts { theirs: receipt(own, index), ours: receipt(index, own) };
            member.receipts = (self.flavor != Flavor::Dynamic).then_some(receipts);
            let home = if self.allocates() { Some(&segment) } else { home.as_ref() };
            let base = home.map(|home| home.as_ptr().wrapping_add(offset));
            member.mapped = base.or((*rank == me).then_some(part.base)).and_then(NonNull::new);
        }
        Ok(State {
            members,
            context: comm.context(),
            rank: me,
            neighbours: self.ranks.iter().map(|&rank| comm.endpoint(rank)).collect(),
            regions: BiasedLock::default(),
            completes: 0.into(),
            refusal: BiasedLock::new(None),
            _lease: lease,
            _mappings: homes.into_iter().flatten().chain([segment]).collect(),
        })
    }
}
