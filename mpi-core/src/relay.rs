//! Small exchanges among a group that has no communicator yet.

use mpi_adi::{Buffer, ContextId, Device, Envelope, Mode, Pattern, Rank, Tag};

use crate::Group;

/// The members of a group, talking in one context under one tag.
pub(crate) struct Relay<'a, D> {
    pub device: &'a D,
    pub group: &'a Group,
    pub rank: Rank,
    pub context: ContextId,
    pub tag: Tag,
}

impl<D: Device> Relay<'_, D> {
    /// A dissemination barrier.
    pub fn barrier(&self) {
        let (rank, size) = (self.rank.0, self.group.size());
        let envelope = Envelope::new(self.context, self.rank, self.tag);
        for distance in (0..31).map(|round| 1 << round).take_while(|&distance| distance < size) {
            let (to, from) =
                (Rank((rank + distance) % size), Rank((rank + size - distance) % size));
            let pattern = Pattern::new(self.context, Some(from), Some(self.tag));
            // SAFETY: the buffers are empty.
            unsafe {
                let sent = self.device.start_send(
                    self.group.endpoint(to),
                    envelope,
                    Buffer::EMPTY,
                    Mode::Standard,
                );
                self.device.receive(Some(self.group.endpoint(from)), pattern, Buffer::EMPTY);
                sent.map(|sent| self.device.wait(sent));
            }
        }
    }
}
