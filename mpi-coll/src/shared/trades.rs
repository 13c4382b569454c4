//! Exchanges of long blocks, through the [trays](Area::tray) that each pair of members shares.

use mpi_adi::Buffer;

use super::area::Area;
use super::board::Board;
use super::moves::keep;
use crate::{Kind, Team};

/// What a member has read should still be in its cache when it writes there.
const PIECE: usize = 32 << 10;
/// Up to this length, a block gains more from arriving together with its stamp.
const UNTRADED: usize = 512;

impl Area {
    /// Whether a collective with blocks of this length goes by trades.
    #[inline(always)]
    pub(super) fn is_traded(&self, kind: Kind, len: usize) -> bool {
        let pairwise = match kind {
            Kind::Alltoall => true,
            Kind::Allgather | Kind::Allgatherv => self.size == 2,
            _ => false,
        };
        pairwise && len > UNTRADED.min(self.brief_block)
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

        let most = if area.crowded { area.tray } else { area.tray.min(PIECE) };
        let piece = longest.div_ceil(longest.div_ceil(most)).next_multiple_of(64);
        for skip in (0..longest).step_by(piece) {
            let bytes = |block: Buffer<'_>| skip.min(block.len())..block.len().min(skip + piece);
            let trade = area.trades.replace(area.trades.get().wrapping_add(1));
            for member in area.others() {
                let (block, tray) = (send(member), area.tray(me, member, trade));
                tray.part(0..bytes(block).len()).fill(block, bytes(block).start);
            }
            if let Some(step) = area.blocker() {
                self.posted(0..area.size, step, 0).await?;
            }
            self.post();
            if apart {
                keep(bytes(send(me)), send(me), receive(me));
            }
            self.all_posted(0).await?;
            for member in area.others() {
                let (block, tray) = (receive(member), area.tray(member, me, trade));
                tray.part(0..bytes(block).len()).drain(block, bytes(block).start);
            }
        }
        Some(())
    }
}
