//! The device's side of the table.

use std::os::fd::BorrowedFd;
use std::ptr::NonNull;
use std::slice;
use std::sync::Arc;

use super::{
    Bytes, Callback, Gap, Head, Object, Opening, Order, Question, Reply, Report, Table, VERSION,
    failure, with_reply,
};
use crate::{
    Buffer, Card, Declaration, Directory, Endpoint, Event, Grant, Header, HostId, Netmod,
    ProcessName, Purpose, Rdma, Reach, RemoteAccess, Result, Secret, Settings, Span, Ticket, error,
};

/// A netmod behind a [`Table`].
pub struct Loaded {
    table: &'static Table,
    netmod: Object,
    /// Gives the library a thin pointer that does not move.
    _directory: Arc<Arc<dyn Directory>>,
}

// SAFETY: behind the pointer is a `Netmod`, which is `Send` and `Sync`.
unsafe impl Send for Loaded {}
// SAFETY: as above.
unsafe impl Sync for Loaded {}

unsafe extern "C" fn ask(directory: Object, question: Question<'_>, reply: Reply<'_>) -> i64 {
    // SAFETY: `Loaded` keeps it for as long as the netmod lives.
    let directory = unsafe { &*directory.cast::<Arc<dyn Directory>>() };
    match question {
        Question::Contact { peer } => match directory.contact(Endpoint(peer)) {
            Ok(contact) => {
                reply.with(Card { contact, host: HostId(0), host_name: String::new() }.encode(), 0)
            }
            Err(error) => reply.with(error.cause(), -1),
        },
        Question::Endpoint { name } => {
            directory.endpoint(ProcessName::from_bytes(name)).map_or(-1, |peer| peer.0.into())
        }
        Question::Lost { peer, cause } => {
            directory.lost(Endpoint(peer), &String::from_utf8_lossy(cause.get()));
            0
        }
    }
}

impl Loaded {
    /// Opens a library's netmod, and passes it the values of the settings that are `declared`.
    ///
    /// # Safety
    /// `table` must be a [`Table`] of some version, in a library that is never unloaded.
    pub unsafe fn open(
        table: NonNull<Table>,
        (me, secret): (ProcessName, Secret),
        directory: Arc<dyn Directory>,
        (settings, declared): (&Settings, &[Declaration]),
    ) -> Result<Self> {
        // SAFETY: every version starts with its number.
        let version = unsafe { table.cast::<u64>().read() };
        if version != VERSION {
            return Err(error!(
                Other,
                "its library has interface {version}, not {VERSION}: it is of another version of Ferry"
            ));
        }
        // SAFETY: the caller's promise, and the version is ours.
        let (table, directory) = (unsafe { table.as_ref() }, Arc::new(directory));
        let pair = |setting: &Declaration| format!("{}={}\0", setting.name, settings.text(setting));
        let settings: String = declared.iter().map(pair).collect();
        let opening = Opening {
            me: me.to_bytes(),
            secret: secret.0,
            settings: Bytes::of(settings.as_bytes()),
            directory: Arc::as_ptr(&directory).cast(),
            ask,
        };
        // SAFETY: the directory is kept for as long as the netmod.
        match with_reply(|reply| unsafe { (table.open)(&opening, reply) }) {
            (netmod, cause) if netmod.is_null() => Err(failure(&cause)),
            (netmod, _) => Ok(Self { table, netmod, _directory: directory }),
        }
    }

    fn attempt(&self, order: Order<'_>) -> Result<(i64, Vec<u8>)> {
        // SAFETY: the table made the netmod. An order that lends memory comes from an unsafe method.
        match with_reply(|reply| unsafe { (self.table.obey)(self.netmod, order, reply) }) {
            (..0, cause) => Err(failure(&cause)),
            done => Ok(done),
        }
    }

    fn order(&self, order: Order<'_>) -> i64 {
        self.attempt(order).expect("this order cannot fail").0
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        // SAFETY: the table made the netmod, and this is its last use.
        unsafe { (self.table.free)(self.netmod) }
    }
}

impl Netmod for Loaded {
    fn max_payload(&self) -> usize {
        self.order(Order::MaxPayload) as usize
    }

    fn listen(&self, reach: Reach) -> Result<Vec<u8>> {
        Ok(self.attempt(Order::Listen { network: reach == Reach::Network })?.1)
    }

    fn admit(&self, secret: Secret, admitted: bool) {
        self.order(Order::Admit { secret: &secret.0, admitted });
    }

    unsafe fn try_send(
        &self,
        to: Endpoint,
        Header { kind, words }: Header,
        data: Buffer<'_>,
        skip: usize,
        len: usize,
    ) -> bool {
        // SAFETY: the caller's promise, and a gap is a slice that lies within the frame.
        let mut fill = |gap: &Gap| unsafe {
            data.pack(skip + gap.offset, slice::from_raw_parts_mut(gap.start, gap.len));
        };
        let (head, fill) = (Head { kind, words }, Callback::of(&mut fill));
        // SAFETY: the table made the netmod.
        unsafe { (self.table.send)(self.netmod, to.0, &head, len, fill) }
    }

    unsafe fn expect(&self, from: Endpoint, into: Span, token: u64) -> Option<Grant> {
        let mut grant = [0; 2];
        let granted = self.order(Order::Expect { from: from.0, into, token, grant: &mut grant });
        (granted != 0).then_some(Grant(grant))
    }

    unsafe fn try_transfer(&self, to: Endpoint, grant: Grant, data: Span, token: u64) -> bool {
        self.order(Order::Transfer { to: to.0, grant: grant.0, data, token }) != 0
    }

    fn poll(&self, sink: &mut dyn FnMut(Event<'_>)) -> bool {
        let mut pass = |report: &Report<'_>| {
            sink(match *report {
                Report::Frame { from, head: Head { kind, words }, payload } => Event::Frame {
                    from: Endpoint(from),
                    header: Header { kind, words },
                    payload: payload.get(),
                },
                Report::Sent(token) => Event::Sent(token),
                Report::Received(token) => Event::Received(token),
            });
        };
        // SAFETY: the table made the netmod.
        unsafe { (self.table.poll)(self.netmod, Callback::of(&mut pass)) }
    }

    fn flush(&self) {
        self.order(Order::Flush);
    }

    fn descriptor(&self) -> BorrowedFd<'_> {
        // SAFETY: the netmod lent it for its own lifetime.
        unsafe { BorrowedFd::borrow_raw(self.order(Order::Descriptor) as i32) }
    }

    fn tend(&self) -> Result<bool> {
        Ok(self.attempt(Order::Tend)?.0 != 0)
    }

    fn arm(&self) {
        self.order(Order::Arm);
    }

    fn hang_up(&self, peer: Option<Endpoint>) {
        self.order(peer.map_or(Order::HangUpAll, |peer| Order::HangUp { peer: peer.0 }));
    }

    fn revive(&self, peer: Endpoint) {
        self.order(Order::Revive { peer: peer.0 });
    }

    fn is_drained(&self) -> bool {
        self.order(Order::IsDrained) != 0
    }

    fn close(&self) {
        self.order(Order::Close);
    }

    fn rdma(&self) -> Option<&dyn Rdma> {
        Some(self)
    }
}

impl Rdma for Loaded {
    unsafe fn keep(&self, lease: u64, memory: Span, purpose: Purpose) {
        self.order(Order::Keep { lease, memory, purpose });
    }

    fn forget(&self, lease: u64) {
        self.order(Order::Forget { lease });
    }

    unsafe fn start_access(&self, peer: Endpoint, access: RemoteAccess) -> Option<Ticket> {
        let mut ticket = Ticket::default();
        let started = self.order(Order::Access { peer: peer.0, access, ticket: &mut ticket });
        (started != 0).then_some(ticket)
    }

    fn is_done(&self, peer: Endpoint, ticket: Ticket) -> bool {
        self.order(Order::IsDone { peer: peer.0, ticket }) != 0
    }
}
