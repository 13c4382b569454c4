//! Exchanges of long blocks, through the [trays](Area::tray) that each pair of members shares.

use mpi_adi::Buffer;

use super::area::Area;
use super::board::Board;
use super::moves::keep;
use crate::memory::Run;
use crate::reduction::{Fold, Reduction};
use crate::{Kind, Team, tree};

/// What a member has read should still be in its cache when it writes there.
const PIECE: usize = 32 << 10;
/// Up to this length, a block gains more from arriving together with its stamp.
const UNTRADED: usize = 512;

impl Area {
    /// Whether a collective with blocks of this length goes by trades.
    #[inline(always)]
    pub(super) fn is_traded(&self, kind: Kind, len: usize) -> bool {
        let is_long = len > UNTRADED.min(self.brief_block);
        match kind {
            Kind::Alltoall => is_long,
            Kind::Allgather | Kind::Allgatherv => is_long && self.size == 2,
            Kind::Allreduce => len > self.brief_block && len <= PIECE && self.size == 2,
            _ => false,
        }
    }

    /// The most of a block that one trade carries.
    #[inline(always)]
    pub(super) fn traded_piece(&self) -> usize {
        if self.crowded { self.tray } else { self.tray.min(PIECE) }
    }

    /// Where the first `len` bytes that `writer` has for `reader` are in the last trade.
    #[inline(always)]
    pub(super) fn traded(&self, writer: usize, reader: usize, len: usize) -> Run {
        self.tray(writer, reader, self.trades.get().wrapping_sub(1)).part(0..len)
    }

    pub(super) fn begin_trade(&self) {
        self.trades.set(self.trades.get().wrapping_add(1));
    }
}

impl<T: Team> Board<'_, T> {
    /// Sends and receives a block, of at most `longest` bytes, for each other member. The member's
    /// own is copied if its two places are `apart`.
    pub async fn trade_blocks<'b>(
        &self,
        longest: usize,
        send: impl Fn(usize) -> Buffer<'b>,
        receive: impl Fn(usize) -> Buffer<'b>,
        apart: bool,
    ) -> Option<()> {
        self.enter()?;
        let (area, me) = (self.area, self.area.me);
        let piece = longest.div_ceil(longest.div_ceil(area.traded_piece())).next_multiple_of(64);
        let (mut arrived, mut leaving) = (0..0, 0..piece);
        loop {
            // The trays that have come with one piece go back with the next.
            for member in area.others() {
                let tray = area.tray(me, member, area.trades.get());
                tray.relay((receive(member), arrived.clone()), (send(member), leaving.clone()));
            }
            if leaving.start >= longest {
                return Some(());
            }
            area.begin_trade();
            self.make_room().await?;
            self.post();
            if apart {
                let len = send(me).len();
                keep(leaving.start.min(len)..leaving.end.min(len), send(me), receive(me));
            }
            self.all_posted(0).await?;
            (arrived, leaving) = (leaving.clone(), leaving.end..leaving.end + piece);
        }
    }

    /// Gives both of two members the reduction of operands that fit a tray.
    pub async fn trade_operands(&self, job: Reduction<'_>) -> Option<()> {
        self.enter()?;
        let (area, me, Reduction { operator, input, output }) = (self.area, self.area.me, job);
        area.begin_trade();
        let tray = |writer| area.traded(writer, 1 - writer, input.len);
        input.copy_to(tray(me));
        self.make_room().await?;
        self.post();
        self.all_posted(0).await?;
        let operand = |member| if member == me { input } else { tray(member) };
        Fold { operator, split: tree::split, operand }.run(2, output);
        Some(())
    }
}
