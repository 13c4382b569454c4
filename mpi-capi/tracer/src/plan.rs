//! Works out what to log for a function, from the standard's names for it and its parameters.

use core::ffi::{c_int, c_void};
use std::mem::transmute;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU16;

use mpi_trace::Family;

use crate::services::Owner;

/// `MPI_Rget_accumulate` has this many.
const MOST_PARAMETERS: usize = 13;

type W = usize;
/// The C calling convention lets a caller pass more arguments than the function takes.
type Real = unsafe extern "C" fn(W, W, W, W, W, W, W, W, W, W, W, W, W) -> c_int;

/// The position of a parameter.
#[derive(Clone, Copy)]
pub struct Place(u8);

pub struct Arguments([usize; MOST_PARAMETERS]);

impl Arguments {
    #[inline(always)]
    pub fn new<const N: usize>(given: [usize; N]) -> Self {
        const { assert!(N <= MOST_PARAMETERS) };
        let mut all = [0; MOST_PARAMETERS];
        all[..N].copy_from_slice(&given);
        Self(all)
    }

    pub fn word(&self, place: Place) -> usize {
        self.0[usize::from(place.0)]
    }

    pub fn int(&self, place: Place) -> c_int {
        self.word(place) as c_int
    }

    pub fn pointer<T>(&self, place: Place) -> *const T {
        std::ptr::with_exposed_provenance(self.word(place))
    }

    pub fn replace<T>(&mut self, place: Place, pointer: *mut T) {
        self.0[usize::from(place.0)] = pointer.expose_provenance();
    }
}

pub struct Function {
    pub family: Family,
    /// The `PMPI_` name, and a zero byte.
    symbol: &'static str,
    parameters: &'static str,
    /// Its number in the log; zero until the log has one for it.
    pub number: AtomicU16,
    plan: OnceLock<Plan>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Starts MPI.
    Begin,
    /// Sends, receives or both.
    Transfer,
    /// Makes a persistent send or receive.
    Prepare,
    /// Starts persistent requests.
    Start,
    /// Waits for requests, or tests them.
    Complete,
    Free,
    /// Reads or writes a window.
    Access {
        fetches: bool,
    },
    /// Is a blocking collective.
    Meet,
    Rename,
    Mark,
    Other,
}

/// The parameters that give the size of a buffer.
#[derive(Clone, Copy)]
pub struct Data {
    pub count: Count,
    pub datatype: Place,
}

#[derive(Clone, Copy)]
pub enum Count {
    One,
    Given(Place),
    /// The same for each peer.
    Each(Place),
    /// An array, with an entry for each peer.
    Listed(Place),
}

pub struct Plan {
    real: Real,
    pub role: Role,
    /// Whether its counts are `MPI_Count`s.
    pub is_large: bool,
    /// A communicator or, if it says so, a window.
    owner: Option<(Place, bool)>,
    /// The destination, or the target of an access.
    pub peer: Option<Place>,
    pub tag: Option<Place>,
    pub receives: bool,
    pub data: Option<Data>,
    /// A buffer that may be `MPI_IN_PLACE`, and what then stands for `data`.
    pub in_place: Option<(Place, Option<Data>)>,
    /// One request or an array, and then its length.
    pub requests: Option<Place>,
    pub length: Option<Place>,
    pub statuses: Option<Place>,
    pub flag: Option<Place>,
    /// Where it says which requests it has completed, and how many if that can be several.
    pub indices: Option<Place>,
    pub completed: Option<Place>,
    pub level: Option<Place>,
}

impl Function {
    pub const fn new(family: Family, symbol: &'static str, parameters: &'static str) -> Self {
        Self { family, symbol, parameters, number: AtomicU16::new(0), plan: OnceLock::new() }
    }

    /// The `MPI_` name.
    pub fn name(&self) -> &'static str {
        &self.symbol[1..self.symbol.len() - 1]
    }

    #[inline(always)]
    pub fn plan(&self) -> &Plan {
        self.plan.get_or_init(|| self.make_plan())
    }

    /// The place of the first of these names that is a parameter's.
    fn find(&self, names: &[&str]) -> Option<Place> {
        let position =
            |name: &&str| self.parameters.split_whitespace().position(|own| own == *name);
        names.iter().find_map(position).map(|position| Place(position as u8))
    }

    #[cold]
    fn make_plan(&self) -> Plan {
        let name = self.name().trim_start_matches("MPI_");
        let (is_large, name) = (name.ends_with("_c"), name.trim_end_matches("_c"));
        let role = self.role(name);
        let (data, in_place) = self.data(&name.to_lowercase(), role);
        let (comm, window) = (self.find(&["comm"]), self.find(&["win"]));
        // SAFETY: the name ends in a zero byte, and is a function of libmpi's.
        let real = unsafe {
            transmute::<*mut c_void, Option<Real>>(libc::dlsym(
                libc::RTLD_NEXT,
                self.symbol.as_ptr().cast(),
            ))
        };
        Plan {
            real: real.expect("libmpi is loaded after the tracer"),
            role,
            is_large,
            owner: comm.or(window).map(|place| (place, comm.is_none())),
            peer: self.find(&["dest", "target_rank"]),
            tag: self.find(&["sendtag", "tag"]),
            receives: self.find(&["source"]).is_some(),
            data,
            in_place,
            requests: self.find(&["request", "array_of_requests"]),
            length: self.find(&["array_of_requests"]).and(self.find(&["count", "incount"])),
            statuses: self.find(&["status", "array_of_statuses"]),
            flag: self.find(&["flag"]),
            indices: self.find(&["index", "array_of_indices"]),
            completed: self.find(&["outcount"]),
            level: self.find(&["level"]),
        }
    }

    fn role(&self, name: &str) -> Role {
        let (has_peer, has_request) =
            (self.find(&["dest", "source"]).is_some(), self.find(&["request"]).is_some());
        match (self.family, name) {
            (_, "Init" | "Init_thread" | "Session_init") => Role::Begin,
            (_, "Finalize" | "Win_fence") => Role::Meet,
            (_, "Pcontrol") => Role::Mark,
            (_, "Comm_set_name") => Role::Rename,
            (_, "Request_free") => Role::Free,
            (_, "Start" | "Startall") => Role::Start,
            (_, "Probe" | "Iprobe" | "Psend_init" | "Precv_init") => Role::Other,
            (_, "Get" | "Rget") => Role::Access { fetches: true },
            _ if self.find(&["target_rank"]).is_some() => Role::Access { fetches: false },
            _ if name.starts_with("Wait") || name.starts_with("Test") => Role::Complete,
            (Family::Messages, _) if has_peer && name.ends_with("_init") => Role::Prepare,
            (Family::Messages, _) if has_peer => Role::Transfer,
            (Family::Collective, _) if !has_request && !name.starts_with("Neighbor") => Role::Meet,
            _ => Role::Other,
        }
    }

    /// A collective's size is that of what this rank sends, or for a scatter receives.
    fn data(&self, name: &str, role: Role) -> (Option<Data>, Option<(Place, Option<Data>)>) {
        let to_all = name.contains("alltoall") && !name.contains("neighbor");
        let side = |count, counts, datatype| {
            let count = match self.find(&[count]) {
                Some(place) if to_all => Count::Each(place),
                Some(place) => Count::Given(place),
                None => Count::Listed(self.find(&[counts]).filter(|_| to_all)?),
            };
            Some(Data { count, datatype: self.find(&[datatype])? })
        };
        let (sent, received) = (
            side("sendcount", "sendcounts", "sendtype"),
            side("recvcount", "recvcounts", "recvtype"),
        );
        let only = self.find(&["target_datatype", "datatype"]).and_then(|datatype| {
            let count = self.find(&["target_count", "count", "recvcount"]).map(Count::Given);
            Some(Data {
                count: count.or(matches!(role, Role::Access { .. }).then_some(Count::One))?,
                datatype,
            })
        });
        match self.family {
            Family::Messages => (only.or(sent).filter(|_| role != Role::Other), None),
            _ if name.ends_with("_init") => (None, None),
            _ if only.is_some() => (only, None),
            _ if name.contains("scatter") => {
                (received, self.find(&["recvbuf"]).map(|buffer| (buffer, sent)))
            }
            _ => (sent, self.find(&["sendbuf"]).map(|buffer| (buffer, received))),
        }
    }
}

impl Plan {
    pub fn owner(&self, arguments: &Arguments) -> Option<Owner> {
        self.owner.map(|(place, is_window)| Owner { handle: arguments.word(place), is_window })
    }

    /// # Safety
    /// The arguments must be what MPI demands for the function.
    #[inline(always)]
    pub unsafe fn call(&self, arguments: &Arguments) -> c_int {
        let [a, b, c, d, e, f, g, h, i, j, k, l, m] = arguments.0;
        // SAFETY: the caller's promise.
        unsafe { (self.real)(a, b, c, d, e, f, g, h, i, j, k, l, m) }
    }
}
