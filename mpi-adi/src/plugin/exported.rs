//! The library's side of the table. A panic in it ends the process.

use std::os::fd::AsRawFd;
use std::sync::Arc;

use super::{
    Bytes, Callback, Gap, Head, Object, Opening, Order, Plugin, Question, Reply, Report, Table,
    VERSION, failure, with_reply,
};
use crate::{
    Card, Contact, Directory, Endpoint, Event, Grant, Header, ProcessName, Reach, Result, Secret,
    Settings,
};

impl Table {
    /// The table of a netmod.
    pub const fn of<P: Plugin>() -> Self {
        Self {
            version: VERSION,
            open: open::<P>,
            free: free::<P>,
            send: send::<P>,
            poll: poll::<P>,
            obey: obey::<P>,
        }
    }
}

/// The device's directory.
struct Across {
    directory: Object,
    ask: unsafe extern "C" fn(Object, Question<'_>, Reply<'_>) -> i64,
}

// SAFETY: behind the pointer is a `Directory`, which is `Send` and `Sync`.
unsafe impl Send for Across {}
// SAFETY: as above.
unsafe impl Sync for Across {}

impl Across {
    fn ask(&self, question: Question<'_>) -> (i64, Vec<u8>) {
        // SAFETY: the directory outlives the netmod that holds this.
        with_reply(|reply| unsafe { (self.ask)(self.directory, question, reply) })
    }
}

impl Directory for Across {
    fn contact(&self, peer: Endpoint) -> Result<Contact> {
        let (result, reply) = self.ask(Question::Contact { peer: peer.0 });
        let card = Card::decode(&reply).filter(|_| result >= 0);
        card.map(|card| card.contact).ok_or_else(|| failure(&reply))
    }

    fn endpoint(&self, name: ProcessName) -> Option<Endpoint> {
        self.ask(Question::Endpoint { name: name.to_bytes() }).0.try_into().ok().map(Endpoint)
    }

    fn lost(&self, peer: Endpoint, cause: &str) {
        self.ask(Question::Lost { peer: peer.0, cause: Bytes::of(cause.as_bytes()) });
    }
}

extern "C" fn open<P: Plugin>(opening: &Opening<'_>, reply: Reply<'_>) -> Object {
    let &Opening { me, secret, settings, directory, ask } = opening;
    let settings = String::from_utf8_lossy(settings.get());
    let pairs = settings.split('\0').filter_map(|pair| pair.split_once('='));
    let settings = pairs.fold(Settings::default(), |all, (name, value)| all.with(name, value));
    let directory = Arc::new(Across { directory, ask });
    match P::open(ProcessName::from_bytes(me), Secret(secret), directory, &settings) {
        Ok(netmod) => Box::into_raw(Box::new(netmod)).cast(),
        Err(error) => reply.with(error.cause(), std::ptr::null()),
    }
}

unsafe extern "C" fn free<P>(netmod: Object) {
    // SAFETY: `open` boxed it, and this is its last use.
    drop(unsafe { Box::from_raw(netmod.cast::<P>().cast_mut()) });
}

unsafe extern "C" fn send<P: Plugin>(
    netmod: Object,
    to: u32,
    &Head { kind, words }: &Head,
    len: usize,
    mut fill: Callback<'_, Gap>,
) -> bool {
    // SAFETY: `open` made the netmod, and the gap is a slice that the closure only writes.
    unsafe {
        (*netmod.cast::<P>()).try_fill(
            Endpoint(to),
            Header { kind, words },
            len,
            &mut |offset, gap| {
                fill.call(&Gap { offset, start: gap.as_mut_ptr(), len: gap.len() });
            },
        )
    }
}

unsafe extern "C" fn poll<P: Plugin>(netmod: Object, mut sink: Callback<'_, Report<'_>>) -> bool {
    // SAFETY: `open` made it.
    unsafe { &*netmod.cast::<P>() }.poll(&mut |event| {
        let report = match event {
            Event::Frame { from, header: Header { kind, words }, payload } => Report::Frame {
                from: from.0,
                head: Head { kind, words },
                payload: Bytes::of(payload),
            },
            Event::Sent(token) => Report::Sent(token),
            Event::Received(token) => Report::Received(token),
        };
        // SAFETY: a sink cannot keep an event's payload.
        unsafe { sink.call(&report) }
    })
}

unsafe extern "C" fn obey<P: Plugin>(netmod: Object, order: Order<'_>, reply: Reply<'_>) -> i64 {
    // SAFETY: `open` made it.
    let netmod = unsafe { &*netmod.cast::<P>() };
    match order {
        Order::MaxPayload => return netmod.max_payload() as i64,
        Order::Descriptor => return netmod.descriptor().as_raw_fd().into(),
        Order::Listen { network } => {
            return match netmod.listen(if network { Reach::Network } else { Reach::Host }) {
                Ok(address) => reply.with(address, 0),
                Err(error) => reply.with(error.cause(), -1),
            };
        }
        Order::Tend => {
            return netmod.tend().map_or_else(|error| reply.with(error.cause(), -1), i64::from);
        }
        Order::Expect { from, into, token, grant } => {
            // SAFETY: the device's promise to `Loaded`.
            let granted = unsafe { netmod.expect(Endpoint(from), into, token) };
            return granted.map(|granted| *grant = granted.0).is_some().into();
        }
        Order::Transfer { to, grant, data, token } => {
            // SAFETY: as above.
            return unsafe { netmod.try_transfer(Endpoint(to), Grant(grant), data, token) }.into();
        }
        Order::Access { peer, access, ticket } => {
            // SAFETY: as above.
            let started = unsafe { netmod.start_access(Endpoint(peer), access) };
            return started.map(|started| *ticket = started).is_some().into();
        }
        Order::IsDone { peer, ticket } => return netmod.is_done(Endpoint(peer), ticket).into(),
        Order::IsDrained => return netmod.is_drained().into(),
        // SAFETY: as above.
        Order::Keep { lease, memory, purpose } => unsafe { netmod.keep(lease, memory, purpose) },
        Order::Forget { lease } => netmod.forget(lease),
        Order::Admit { secret, admitted } => netmod.admit(Secret(*secret), admitted),
        Order::Flush => netmod.flush(),
        Order::Arm => netmod.arm(),
        Order::HangUp { peer } => netmod.hang_up(Some(Endpoint(peer))),
        Order::HangUpAll => netmod.hang_up(None),
        Order::Revive { peer } => netmod.revive(Endpoint(peer)),
        Order::Close => netmod.close(),
    }
    0
}
