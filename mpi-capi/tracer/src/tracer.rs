//! Turns a rank's calls into events.

use core::ffi::c_int;
use std::cell::Cell;
use std::os::fd::BorrowedFd;
use std::slice;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use mpi_trace::{Communicator, Event, Receive, Recorder, Send};
use rustc_hash::FxHashMap;

use crate::completion::{Awaited, Expected, Posted, requests};
use crate::plan::{Arguments, Count, Function, Plan, Role};
use crate::services::{Description, NOBODY, Owner, Route, Services};

/// A communicator whose messages the log follows.
struct Followed {
    context: u64,
    description: Description,
}

enum Request {
    Receive(Posted),
    /// With its posting, while it is active.
    PersistentReceive(u64, Option<Posted>),
    /// It may outlive its communicator's handle and slot.
    PersistentSend(Arc<Followed>, Send),
}

pub struct Tracer {
    services: &'static Services,
    recorder: Recorder,
    thread: u32,
    threads: u32,
    functions: u16,
    /// How many receives have been posted.
    receives: u64,
    /// By context: each communicator that has a slot, or that is not followed.
    communicators: FxHashMap<u64, Option<(u8, Arc<Followed>)>>,
    next_slot: u8,
    requests: FxHashMap<usize, Request>,
}

impl Tracer {
    /// `None` in a process that only inherited the variable from the rank.
    pub fn claim() -> Option<Self> {
        let descriptor: u32 = std::env::var("FERRY_HOST_TRACE_FD").ok()?.parse().ok()?;
        // SAFETY: the symbol is libmpi's table. A descriptor that is not open is only refused.
        let (services, descriptor) = unsafe {
            let symbol = libc::dlsym(libc::RTLD_NEXT, c"MPIR_Ferry_services".as_ptr());
            (
                symbol.cast::<Services>().as_ref()?,
                BorrowedFd::borrow_raw(descriptor.try_into().ok()?),
            )
        };
        Some(Self {
            services,
            recorder: Recorder::claim(descriptor)?,
            thread: 0,
            threads: 0,
            functions: 0,
            receives: 0,
            communicators: FxHashMap::default(),
            next_slot: 0,
            requests: FxHashMap::default(),
        })
    }

    #[inline(always)]
    fn log(&mut self, event: Event) {
        self.recorder.log(&event).expect("MPI's names are short");
    }

    /// Makes the next events the calling thread's, whose number this is.
    #[inline(always)]
    pub fn switch_to(&mut self, number: &Cell<Option<u32>>) {
        if number.get() != Some(self.thread) {
            self.thread = number.get().unwrap_or_else(|| {
                self.threads += 1;
                self.threads - 1
            });
            number.set(Some(self.thread));
            self.log(Event::Thread(self.thread));
        }
    }

    /// Logs what is known before the call, since it may never return.
    ///
    /// # Safety
    /// The arguments' pointers must be what MPI demands for the function, or null.
    pub unsafe fn enter(
        &mut self,
        function: &Function,
        plan: &Plan,
        arguments: &mut Arguments,
        expected: &mut Expected,
    ) {
        if function.number.load(Relaxed) == 0 {
            self.functions += 1;
            function.number.store(self.functions, Relaxed);
            self.log(Event::Name {
                number: self.functions,
                family: function.family,
                text: function.name(),
            });
        }
        let lapse = self.recorder.lapse();
        self.log(Event::Enter { lapse, name: function.number.load(Relaxed) });
        // SAFETY: the caller's promise.
        let handles = unsafe { requests(self.services, plan, arguments) };
        match plan.role {
            Role::Transfer => {
                let (owner, route) = self.route(plan, arguments);
                let slot = self.slot(owner, route);
                if plan.peer.is_some() {
                    let send = self.send(plan, arguments, route);
                    match slot.filter(|_| send.to != NOBODY) {
                        Some(slot) => self.log(Event::Send(Send { slot, ..send })),
                        None if slot.is_none() => self.log(Event::Bytes(send.bytes)),
                        None => {}
                    }
                }
                if plan.receives && slot.is_some() {
                    let posted = Posted {
                        context: route.context,
                        order: self.receives,
                        time: self.recorder.time(),
                    };
                    // A probe that may find nothing takes its turn only once it has.
                    self.receives += u64::from(plan.flag.is_none());
                    expected.receives.push(Awaited { index: 0, request: None, posted });
                }
            }
            Role::Start => handles.for_each(|handle| self.start(handle)),
            Role::Complete if !self.requests.is_empty() => {
                expected.receives.extend(handles.enumerate().filter_map(|(index, handle)| {
                    match self.requests.get(&handle)? {
                        &Request::Receive(posted)
                        | &Request::PersistentReceive(_, Some(posted)) => {
                            Some(Awaited { index, request: Some(handle), posted })
                        }
                        _ => None,
                    }
                }));
            }
            Role::Free => handles.for_each(|handle| _ = self.requests.remove(&handle)),
            Role::Meet => {
                let (owner, route) = self.route(plan, arguments);
                self.slot(owner, route).into_iter().for_each(|slot| self.log(Event::Meet(slot)));
            }
            Role::Mark => {
                plan.level.into_iter().for_each(|level| self.log(Event::Mark(arguments.int(level))))
            }
            _ => {}
        }
        expected.keep_statuses(self.services, plan, arguments);
    }

    /// # Safety
    /// The call must have returned `code` for these arguments.
    pub unsafe fn leave(
        &mut self,
        plan: &Plan,
        arguments: &Arguments,
        expected: &Expected,
        code: c_int,
    ) {
        if code == 0 || (self.services.took_effect)(code) {
            // SAFETY: libmpi has accepted the arguments.
            unsafe { self.note_effect(plan, arguments, expected) };
        } else {
            self.log(Event::Failed);
        }
        let lapse = self.recorder.lapse();
        self.log(Event::Leave { lapse });
    }

    /// # Safety
    /// The call must have taken effect with these arguments.
    unsafe fn note_effect(&mut self, plan: &Plan, arguments: &Arguments, expected: &Expected) {
        // SAFETY: the caller's promise.
        let made = || unsafe { requests(self.services, plan, arguments) }.next();
        match plan.role {
            Role::Transfer if plan.requests.is_some() => {
                if let Some(awaited) = expected.receives.first() {
                    self.requests
                        .extend(made().map(|handle| (handle, Request::Receive(awaited.posted))));
                }
            }
            // SAFETY: the caller's promise.
            Role::Transfer | Role::Complete => unsafe {
                self.note_arrivals(plan, arguments, expected)
            },
            Role::Prepare => {
                let (handle, (owner, route)) = (made(), self.route(plan, arguments));
                let followed = self
                    .slot(owner, route)
                    .and_then(|_| self.communicators[&route.context].clone());
                let request = followed.and_then(|(_, followed)| match plan.receives {
                    true => Some(Request::PersistentReceive(route.context, None)),
                    false => (route.peer != NOBODY).then(|| {
                        Request::PersistentSend(followed, self.send(plan, arguments, route))
                    }),
                });
                self.requests.extend(handle.zip(request));
            }
            Role::Rename => _ = self.communicators.remove(&self.route(plan, arguments).1.context),
            Role::Access { fetches } => {
                let Send { to: target, bytes, .. } =
                    self.send(plan, arguments, self.route(plan, arguments).1);
                if target != NOBODY {
                    self.log(Event::Access { target, fetches, bytes });
                }
            }
            // SAFETY: the caller's promise.
            _ => unsafe { self.bytes(plan, arguments) }
                .into_iter()
                .for_each(|bytes| self.log(Event::Bytes(bytes))),
        }
    }

    /// # Safety
    /// As for [`Self::note_effect`].
    unsafe fn note_arrivals(&mut self, plan: &Plan, arguments: &Arguments, expected: &Expected) {
        let services = self.services;
        let note = |awaited: &Awaited, arrival: Option<_>| {
            let Posted { context, mut order, time } = awaited.posted;
            match awaited.request {
                Some(handle) => self.retire(handle, order),
                None if plan.flag.is_some() => order = self.post(context).order,
                None => {}
            }
            if let Some(crate::services::Arrival { source, tag, bytes }) = arrival {
                let age = self.recorder.time() - time;
                self.log(Event::Receive(Receive { context, source, tag, bytes, order, age }));
            }
        };
        // SAFETY: the caller's promise.
        unsafe { expected.completed(services, plan, arguments, note) };
    }

    fn post(&mut self, context: u64) -> Posted {
        self.receives += 1;
        Posted { context, order: self.receives - 1, time: self.recorder.time() }
    }

    fn start(&mut self, handle: usize) {
        match self.requests.get(&handle) {
            Some(&Request::PersistentReceive(context, None)) => {
                let posted = self.post(context);
                self.requests.insert(handle, Request::PersistentReceive(context, Some(posted)));
            }
            Some(&Request::PersistentSend(ref followed, send)) => {
                let slot = match self.communicators.get(&followed.context) {
                    Some(Some((slot, _))) => *slot,
                    _ => self.introduce(followed.clone()),
                };
                self.log(Event::Send(Send { slot, ..send }));
            }
            _ => {}
        }
    }

    fn retire(&mut self, handle: usize, order: u64) {
        match self.requests.get_mut(&handle) {
            Some(Request::Receive(posted)) if posted.order == order => {
                _ = self.requests.remove(&handle)
            }
            Some(Request::PersistentReceive(_, posted)) => {
                _ = posted.take_if(|posted| posted.order == order)
            }
            _ => {}
        }
    }

    /// `MPI_Finalize` has no communicator among its arguments, and means the world.
    fn route(&self, plan: &Plan, arguments: &Arguments) -> (Owner, Route) {
        let owner = plan
            .owner(arguments)
            .unwrap_or(Owner { handle: self.services.world, is_window: false });
        (owner, (self.services.route)(owner, plan.peer.map_or(-1, |place| arguments.int(place))))
    }

    /// The message that the arguments describe, but for its slot.
    fn send(&self, plan: &Plan, arguments: &Arguments, route: Route) -> Send {
        // SAFETY: only a collective has a list of counts to read.
        let bytes = unsafe { self.bytes(plan, arguments) }.unwrap_or(0);
        Send {
            slot: 0,
            to: route.peer,
            tag: plan.tag.map_or(0, |place| arguments.int(place) as u32),
            bytes,
        }
    }

    /// # Safety
    /// If the function has a list of counts, libmpi must have accepted it.
    unsafe fn bytes(&self, plan: &Plan, arguments: &Arguments) -> Option<u64> {
        let data = match plan.in_place {
            Some((buffer, other)) if arguments.pointer(buffer) == self.services.in_place => other,
            _ => plan.data,
        }?;
        let given = |place| {
            if plan.is_large { arguments.word(place) as i64 } else { arguments.int(place).into() }
        };
        let peers = || self.route(plan, arguments).1.peers as usize;
        // SAFETY: the caller's promise.
        let count = unsafe {
            match data.count {
                Count::One => 1,
                Count::Given(place) => given(place),
                Count::Each(place) => given(place).saturating_mul(peers() as i64),
                Count::Listed(place) if plan.is_large => {
                    sum::<i64>(arguments.pointer(place), peers())
                }
                Count::Listed(place) => sum::<c_int>(arguments.pointer(place), peers()),
            }
        };
        Some(
            (count.max(0) as u64)
                .saturating_mul((self.services.type_size)(arguments.word(data.datatype))),
        )
    }

    /// The slot of a communicator, if it is followed.
    #[inline(always)]
    fn slot(&mut self, owner: Owner, route: Route) -> Option<u8> {
        match self.communicators.get(&route.context) {
            _ if route.peers == 0 => None,
            Some(known) => known.as_ref().map(|known| known.0),
            None => self.describe(owner, route.context),
        }
    }

    #[cold]
    fn describe(&mut self, owner: Owner, context: u64) -> Option<u8> {
        let mut description = Description { rank: 0, leader: 0, members: 0, name: [0; _] };
        if (self.services.describe)(owner, &mut description) {
            return Some(self.introduce(Arc::new(Followed { context, description })));
        }
        self.take_slot();
        self.communicators.insert(context, None);
        None
    }

    /// When the slots run out, all are forgotten, which bounds the memory here and in a reader.
    fn take_slot(&mut self) -> u8 {
        let slot = self.next_slot;
        self.next_slot = slot.wrapping_add(1);
        if slot == 0 {
            self.communicators.clear();
        }
        slot
    }

    fn introduce(&mut self, followed: Arc<Followed>) -> u8 {
        let (slot, context) = (self.take_slot(), followed.context);
        let Description { rank, leader, members, ref name } = followed.description;
        let name = String::from_utf8_lossy(name);
        let name = name.trim_end_matches('\0');
        self.log(Event::Communicator(Communicator { slot, context, rank, leader, members, name }));
        self.communicators.insert(context, Some((slot, followed)));
        slot
    }
}

/// # Safety
/// `counts` must point to `length` numbers.
unsafe fn sum<T: Copy + Into<i64>>(counts: *const T, length: usize) -> i64 {
    // SAFETY: the caller's promise.
    unsafe { slice::from_raw_parts(counts, length) }
        .iter()
        .fold(0, |sum, count| sum.saturating_add((*count).into()))
}
