//! The small exchanges with which a group makes a communicator.

use bytemuck::Pod;
use mpi_adi::{Buffer, ContextId, Device, Endpoint, Envelope, Mode, Pattern, Rank, Request, Tag};

use crate::Group;
use crate::process::Runtime;

/// A context and a tag under which any processes can talk. Sources are aliases, not ranks, so
/// that the exchanges of overlapping groups do not mix.
pub(crate) struct Relay<'a, D> {
    pub runtime: &'a Runtime<D>,
    pub context: ContextId,
    pub tag: Tag,
}

/// A place in a binomial tree over a group.
pub(crate) struct Branch {
    pub parent: Option<Endpoint>,
    pub children: Vec<Endpoint>,
}

impl Branch {
    pub fn new(group: &Group, root: Rank, rank: Rank) -> Self {
        let size = group.size();
        let place = (rank.0 + size - root.0) % size;
        let at = |place: u32| group.endpoint(Rank((place + root.0) % size));
        let below = (0..place.trailing_zeros().min(31)).rev().map(|level| place + (1 << level));
        Self {
            parent: (place > 0).then(|| at(place & (place - 1))),
            children: below.filter(|&child| child < size).map(at).collect(),
        }
    }
}

/// The rounds of a dissemination: a distance, who is that far below and who that far above.
fn rounds(group: &Group, rank: Rank) -> impl Iterator<Item = (usize, Endpoint, Endpoint)> {
    let size = group.size();
    let at = move |ahead: u32| group.endpoint(Rank((rank.0 + ahead) % size));
    let distances = (0..31).map(|round| 1 << round).take_while(move |&distance| distance < size);
    distances.map(move |distance| (distance as usize, at(size - distance), at(distance)))
}

impl<D: Device> Relay<'_, D> {
    fn envelope(&self, from: Endpoint) -> Envelope {
        Envelope::new(self.context, self.runtime.identify(from).alias(), self.tag)
    }

    /// What accepts the messages of `from`.
    pub fn pattern(&self, from: Endpoint) -> Pattern {
        Pattern::exactly(&self.envelope(from))
    }

    /// Starts a send.
    ///
    /// # Safety
    /// `items` must stay as they are until the send is complete.
    pub unsafe fn start_send<T: Pod>(&self, to: Endpoint, items: &[T]) -> Option<Request> {
        let device = &self.runtime.device;
        let envelope = self.envelope(device.endpoint());
        // SAFETY: the caller's promise.
        unsafe { device.start_send(to, envelope, Buffer::of(items), Mode::Standard) }
    }

    /// Sends `items` while `receive` runs.
    fn send_during<T: Pod, R>(&self, to: Endpoint, items: &[T], receive: impl FnOnce() -> R) -> R {
        // SAFETY: `items` is borrowed until the wait below.
        let sent = unsafe { self.start_send(to, items) };
        let received = receive();
        if let Some(sent) = sent {
            self.runtime.device.wait(sent);
        }
        received
    }

    fn receive<T: Pod>(&self, from: Endpoint) -> Vec<T> {
        let (device, pattern) = (&self.runtime.device, self.pattern(from));
        let (claim, found) = device.wait_until(self.context, || device.claim(pattern));
        let mut items = vec![T::zeroed(); found.length / size_of::<T>()];
        // SAFETY: `items` is left alone until the wait is over.
        device.wait(unsafe { device.start_receive_claimed(claim, Buffer::of_mut(&mut items)) });
        items
    }

    /// Swaps lists with one other process.
    pub fn swap<T: Pod>(&self, peer: Endpoint, items: &[T]) -> Vec<T> {
        self.send_during(peer, items, || self.receive(peer))
    }

    /// Gives everybody the list that `make` gives at the root.
    pub fn broadcast<T: Pod>(&self, branch: &Branch, make: impl FnOnce() -> Vec<T>) -> Vec<T> {
        let items = branch.parent.map_or_else(make, |parent| self.receive(parent));
        for &child in &branch.children {
            self.send_during(child, &items, || ());
        }
        items
    }

    /// Bruck's allgather. `all` has an item for each rank, and starts with this rank's.
    pub fn allgather<T: Pod>(&self, group: &Group, rank: Rank, all: &mut [T]) {
        for (distance, below, above) in rounds(group, rank) {
            let (known, rest) = all.split_at_mut(distance);
            let count = distance.min(rest.len());
            let into = Buffer::of_mut(&mut rest[..count]);
            // SAFETY: `into` is borrowed for the whole of the receive.
            let receive =
                || unsafe { self.runtime.device.receive(Some(above), self.pattern(above), into) };
            self.send_during(below, &known[..count], receive);
        }
        all.rotate_right(rank.index());
    }

    /// Returns once every member has called it.
    pub fn barrier(&self, group: &Group, rank: Rank) {
        self.allgather(group, rank, &mut vec![(); group.size() as usize]);
    }

    /// Takes every item to the rank that `address` names, in a logarithmic number of steps.
    pub fn route<T: Pod>(
        &self,
        group: &Group,
        rank: Rank,
        mut items: Vec<T>,
        address: impl Fn(&T) -> Rank,
    ) -> Vec<T> {
        let size = group.size() as usize;
        for (distance, below, above) in rounds(group, rank) {
            let way = |item: &T| (address(item).index() + size - rank.index()) % size;
            let leaving: Vec<T> = items.extract_if(.., |item| way(item) & distance != 0).collect();
            items.extend(self.send_during(above, &leaving, || self.receive::<T>(below)));
        }
        items
    }
}
