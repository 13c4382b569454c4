//! A netmod that takes InfiniBand to the ranks of this job that have it, and TCP to everyone else.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, OnceLock};

use mpi_adi::plugin::Loaded;
use mpi_adi::{
    Buffer, Endpoint, Error, Event, Grant, Header, Netmod, Rdma, Reach, Result, Secret, Span,
};
use mpi_netmod_tcp::Tcp;
use rustix::event::{PollFd, PollFlags, Timespec, epoll};

use super::address::{self, Parts};
use super::book::Book;

pub struct Either {
    ib: Loaded,
    ib_address: Vec<u8>,
    /// Without it, everyone is reached by InfiniBand.
    tcp: Option<Tcp>,
    book: Arc<Book>,
    /// For each rank of the job, whether it is reached by InfiniBand.
    routes: Box<[OnceLock<bool>]>,
    descriptors: OwnedFd,
}

impl Either {
    pub fn new(
        (ib, ib_address): (Loaded, Vec<u8>),
        tcp: Option<Tcp>,
        book: Arc<Book>,
        ranks: usize,
    ) -> Result<Self> {
        let failed =
            |cause: rustix::io::Errno| Error::os("cannot watch the networks", cause.into());
        let descriptors = epoll::create(epoll::CreateFlags::CLOEXEC).map_err(failed)?;
        let routes = vec![OnceLock::new(); ranks].into();
        let either = Self { ib, ib_address, tcp, book, routes, descriptors };
        for netmod in either.both() {
            let (data, readable) = (epoll::EventData::new_u64(0), epoll::EventFlags::IN);
            epoll::add(&either.descriptors, netmod.descriptor(), data, readable).map_err(failed)?;
        }
        Ok(either)
    }

    fn both(&self) -> impl Iterator<Item = &dyn Netmod> {
        [&self.ib as &dyn Netmod].into_iter().chain(self.tcp.iter().map(|tcp| tcp as &dyn Netmod))
    }

    /// Two ranks make the same choice for each other.
    #[inline]
    fn to(&self, peer: Endpoint) -> &dyn Netmod {
        // The first byte of an address tells InfiniBand from RoCE, which cannot reach each other.
        let shares_fabric = || {
            self.book.card(peer).is_ok_and(|card| {
                address::split(&card.contact.address).ib.first() == self.ib_address.first()
            })
        };
        let by_ib =
            || self.routes.get(peer.index()).is_some_and(|it| *it.get_or_init(shares_fabric));
        match &self.tcp {
            Some(tcp) if !by_ib() => tcp,
            _ => &self.ib,
        }
    }
}

fn is_readable(descriptor: BorrowedFd<'_>) -> bool {
    let mut wanted = [PollFd::from_borrowed_fd(descriptor, PollFlags::IN)];
    rustix::event::poll(&mut wanted, Some(&Timespec::default())) != Ok(0)
}

impl Netmod for Either {
    fn max_payload(&self) -> usize {
        self.both().map(Netmod::max_payload).fold(usize::MAX, usize::min)
    }

    fn listen(&self, reach: Reach) -> Result<Vec<u8>> {
        let tcp = self.tcp.as_ref().map(|tcp| tcp.listen(reach)).transpose()?;
        Ok(Parts { ib: &self.ib.listen(reach)?, tcp: &tcp.unwrap_or_default() }.join())
    }

    fn admit(&self, secret: Secret, admitted: bool) {
        self.both().for_each(|netmod| netmod.admit(secret, admitted));
    }

    unsafe fn try_send(
        &self,
        to: Endpoint,
        header: Header,
        data: Buffer<'_>,
        skip: usize,
        len: usize,
    ) -> bool {
        // SAFETY: the caller's promise.
        unsafe { self.to(to).try_send(to, header, data, skip, len) }
    }

    unsafe fn expect(&self, from: Endpoint, into: Span, token: u64) -> Option<Grant> {
        // SAFETY: the caller's promise.
        unsafe { self.to(from).expect(from, into, token) }
    }

    unsafe fn try_transfer(&self, to: Endpoint, grant: Grant, data: Span, token: u64) -> bool {
        // SAFETY: the caller's promise.
        unsafe { self.to(to).try_transfer(to, grant, data, token) }
    }

    fn poll(&self, sink: &mut dyn FnMut(Event<'_>)) -> bool {
        self.ib.poll(sink) | self.tcp.as_ref().is_some_and(|tcp| tcp.poll(sink))
    }

    fn flush(&self) {
        self.both().for_each(Netmod::flush);
    }

    fn descriptor(&self) -> BorrowedFd<'_> {
        self.descriptors.as_fd()
    }

    fn tend(&self) -> Result<bool> {
        let mut due = self.both().filter(|netmod| is_readable(netmod.descriptor()));
        due.try_fold(false, |wake, netmod| Ok(netmod.tend()? | wake))
    }

    fn arm(&self) {
        self.both().for_each(Netmod::arm);
    }

    fn hang_up(&self, peer: Option<Endpoint>) {
        self.both().for_each(|netmod| netmod.hang_up(peer));
    }

    fn revive(&self, peer: Endpoint) {
        self.both().for_each(|netmod| netmod.revive(peer));
    }

    fn is_drained(&self) -> bool {
        self.both().all(Netmod::is_drained)
    }

    fn close(&self) {
        self.both().for_each(Netmod::close);
    }

    /// It starts no access to a peer that it has no connection to.
    fn rdma(&self) -> Option<&dyn Rdma> {
        self.ib.rdma()
    }
}
