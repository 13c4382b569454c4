//! The [shortcuts](crate::calls::shortcuts) for short collectives, with that module's contract.
//!
//! Each has posted its part by the time it returns a call, which must then be made.

use core::ffi::{c_int, c_void};

use mpi_adi::Buffer;
use mpi_coll::{Kind, Listed, Operator, Plain, Team};

use crate::abi::{self, Datatype};
use crate::calls::shortcuts::{Call, Count, communicator};
use crate::edge;
use crate::state::Comm;

#[inline(always)]
fn length(count: impl Count, datatype: Datatype) -> Option<usize> {
    Some(count.get()? * abi::dense_datatype(datatype)?.1)
}

/// Both sides, if they are apart. `own` is the offset in `receive` of what may be in place.
#[inline(always)]
fn sides(send: *const c_void, receive: *mut c_void, own: usize) -> Option<(*const u8, *mut u8)> {
    edge::is_ordinary(receive).then_some(())?;
    let own = receive.cast_const().wrapping_byte_add(own);
    if edge::is_in_place(send) {
        return Some((own.cast(), receive.cast()));
    }
    (edge::is_ordinary(send) && send != own).then_some((send.cast(), receive.cast()))
}

/// The one side that matters on this rank.
#[inline(always)]
fn side(address: *const c_void) -> Option<(*const u8, *mut u8)> {
    edge::is_ordinary(address).then_some((address.cast(), address.cast_mut().cast()))
}

/// A macro, so that each entry point gets a call of its own, which is then inlined.
macro_rules! post {
    ($comm:expr, $kind:ident, $root:expr, $sides:expr, $len:expr, $operator:expr) => {{
        let (comm, (send, receive), operator): (_, _, Option<Operator>) =
            ($comm, $sides, $operator);
        let (kind, root, len) = (Kind::$kind, $root as u32, $len);
        let plain = Plain { kind, root, send, receive, len, operator: operator.as_ref() };
        // SAFETY: the module's contract.
        let posted = unsafe { comm.post(plain) }?;
        Some(
            #[inline(always)]
            move || {
                let finished = posted.finish(operator.as_ref());
                finished.map_err(|error| edge::raise_in(comm.context(), error))
            },
        )
    }};
}

#[inline(always)]
pub unsafe fn barrier(comm: abi::Comm) -> Option<impl Call> {
    let nothing = (std::ptr::dangling(), std::ptr::dangling_mut());
    post!(communicator(comm)?, Barrier, 0, nothing, 0, None)
}

#[inline(always)]
pub unsafe fn bcast(
    buffer: *mut c_void,
    count: impl Count,
    datatype: Datatype,
    root: c_int,
    comm: abi::Comm,
) -> Option<impl Call> {
    let (comm, len) = (communicator(comm)?, length(count, datatype)?);
    post!(comm, Bcast, root, side(buffer)?, len, None)
}

#[inline(always)]
fn operator(op: abi::Op, datatype: Datatype) -> Option<Operator> {
    Operator::on_named(edge::predefined_op(op)?, abi::dense_datatype(datatype)?.0)
}

#[inline(always)]
pub unsafe fn reduce(
    send: *const c_void,
    receive: *mut c_void,
    count: impl Count,
    datatype: Datatype,
    op: abi::Op,
    root: c_int,
    comm: abi::Comm,
) -> Option<impl Call> {
    let (comm, len) = (communicator(comm)?, length(count, datatype)?);
    let sides = if comm.rank().0 == root as u32 { sides(send, receive, 0) } else { side(send) }?;
    post!(comm, Reduce, root, sides, len, Some(operator(op, datatype)?))
}

macro_rules! rootless_reductions {
    ($($name:ident $kind:ident)*) => {$(
        #[inline(always)]
        pub unsafe fn $name(
            send: *const c_void,
            receive: *mut c_void,
            count: impl Count,
            datatype: Datatype,
            op: abi::Op,
            comm: abi::Comm,
        ) -> Option<impl Call> {
            let (comm, len) = (communicator(comm)?, length(count, datatype)?);
            let sides = sides(send, receive, 0)?;
            post!(comm, $kind, 0, sides, len, Some(operator(op, datatype)?))
        }
    )*};
}

rootless_reductions!(allreduce Allreduce scan Scan);

#[inline(always)]
pub unsafe fn allgather<C: Count>(
    send: *const c_void,
    send_count: C,
    send_type: Datatype,
    receive: *mut c_void,
    count: C,
    datatype: Datatype,
    comm: abi::Comm,
) -> Option<impl Call> {
    let (comm, len) = (communicator(comm)?, length(count, datatype)?);
    (edge::is_in_place(send) || (send_count, send_type) == (count, datatype)).then_some(())?;
    let sides = sides(send, receive, comm.rank().index().wrapping_mul(len))?;
    post!(comm, Allgather, 0, sides, len, None)
}

#[inline(always)]
pub unsafe fn alltoall<C: Count>(
    send: *const c_void,
    send_count: C,
    send_type: Datatype,
    receive: *mut c_void,
    count: C,
    datatype: Datatype,
    comm: abi::Comm,
) -> Option<impl Call> {
    let (comm, len) = (communicator(comm)?, length(count, datatype)?);
    (edge::is_in_place(send) || (send_count, send_type) == (count, datatype)).then_some(())?;
    post!(comm, Alltoall, 0, sides(send, receive, 0)?, len, None)
}

/// The block that a rank of a gather or a scatter has for itself, the root's blocks, and their length.
#[inline(always)]
fn rooted<C: Count>(
    (own, own_count, own_type): (*const c_void, C, Datatype),
    (all, count, datatype): (*const c_void, C, Datatype),
    root: c_int,
    comm: &Comm,
) -> Option<((*const u8, *mut u8), usize)> {
    let len = length(own_count, own_type)?;
    if comm.rank().0 != root as u32 {
        return Some((side(own)?, len));
    }
    (edge::is_ordinary(own) && (own_count, own_type) == (count, datatype)).then_some(())?;
    Some((sides(own, all.cast_mut(), comm.rank().index().wrapping_mul(len))?, len))
}

#[inline(always)]
pub unsafe fn gather<C: Count>(
    send: *const c_void,
    send_count: C,
    send_type: Datatype,
    receive: *mut c_void,
    count: C,
    datatype: Datatype,
    root: c_int,
    comm: abi::Comm,
) -> Option<impl Call> {
    let comm = communicator(comm)?;
    let (sides, len) =
        rooted((send, send_count, send_type), (receive, count, datatype), root, comm)?;
    post!(comm, Gather, root, sides, len, None)
}

#[inline(always)]
pub unsafe fn scatter<C: Count>(
    send: *const c_void,
    send_count: C,
    send_type: Datatype,
    receive: *mut c_void,
    count: C,
    datatype: Datatype,
    root: c_int,
    comm: abi::Comm,
) -> Option<impl Call> {
    let comm = communicator(comm)?;
    let ((own, all), len) =
        rooted((receive, count, datatype), (send, send_count, send_type), root, comm)?;
    post!(comm, Scatter, root, (all.cast_const(), own.cast_mut()), len, None)
}

/// The blocks of a `v` or `w` call, if all of the first `peers` are plain. `scale` gives a block's
/// item size, and the bytes in a unit of its displacement.
#[inline(always)]
unsafe fn listed<C: Count, D: Count>(
    (address, counts, displacements): (*const c_void, *const C, *const D),
    peers: usize,
    scale: impl Fn(usize) -> Option<(usize, usize)> + Copy,
) -> Option<impl Fn(usize) -> Buffer<'static> + Copy> {
    let block = move |peer: usize| {
        // SAFETY: the module's contract, since only peers are asked about.
        let (count, displacement) = unsafe { (*counts.add(peer), *displacements.add(peer)) };
        let (size, unit) = scale(peer)?;
        let start = address.wrapping_byte_add(displacement.get()? * unit);
        Some(Buffer::bytes(start.cast(), count.get()? * size))
    };
    let is_there = edge::is_ordinary(address) && !counts.is_null() && !displacements.is_null();
    let is_plain = peers == 0 || is_there && (0..peers).all(|peer| block(peer).is_some());
    is_plain.then_some(move |peer| block(peer).unwrap_or(Buffer::EMPTY))
}

#[inline(always)]
fn in_items(datatype: Datatype) -> impl Fn(usize) -> Option<(usize, usize)> + Copy {
    let size = abi::dense_datatype(datatype).map(|(_, size)| (size, size));
    move |_| size
}

#[inline(always)]
unsafe fn in_bytes(datatypes: *const Datatype) -> impl Fn(usize) -> Option<(usize, usize)> + Copy {
    move |peer| {
        // SAFETY: the module's contract, since only peers are asked about.
        let datatype = (!datatypes.is_null()).then(|| unsafe { *datatypes.add(peer) })?;
        Some((abi::dense_datatype(datatype)?.1, 1))
    }
}

/// Begins a call in which nothing is in place.
#[inline(always)]
unsafe fn post_listed(
    comm: &'static Comm,
    kind: Kind,
    root: c_int,
    send: impl Fn(usize) -> Buffer<'static>,
    receive: impl Fn(usize) -> Buffer<'static>,
) -> Option<impl Call> {
    let (me, root) = (comm.rank().index(), root as u32);
    if (!kind.is_rooted() || me == root as usize) && send(me).base() == receive(me).base() {
        return None;
    }
    // SAFETY: the module's contract.
    let finish =
        unsafe { comm.post_listed(Listed { kind, root, in_place: false, send, receive }) }?;
    Some(
        #[inline(always)]
        move || finish().map_err(|error| edge::raise_in(comm.context(), error)),
    )
}

/// The one block that each rank of a `v` gather or scatter has, and the root's list.
#[inline(always)]
unsafe fn rooted_list<C: Count>(
    (own, count, own_type): (*const c_void, C, Datatype),
    all: (*const c_void, *const C, *const impl Count),
    datatype: Datatype,
    root: c_int,
    comm: &Comm,
) -> Option<(impl Fn(usize) -> Buffer<'static>, impl Fn(usize) -> Buffer<'static>)> {
    let own = Buffer::bytes(side(own)?.0, length(count, own_type)?);
    let peers = if comm.rank().0 == root as u32 { own_group(comm)? } else { 0 };
    // SAFETY: the module's contract.
    Some((move |_| own, unsafe { listed(all, peers, in_items(datatype)) }?))
}

/// How long a list is, unless it is for another group.
#[inline(always)]
fn own_group(comm: &Comm) -> Option<usize> {
    (!comm.is_inter()).then(|| comm.size() as usize)
}

#[inline(always)]
pub unsafe fn gatherv<C: Count>(
    send: *const c_void,
    send_count: C,
    send_type: Datatype,
    receive: *mut c_void,
    counts: *const C,
    displacements: *const impl Count,
    datatype: Datatype,
    root: c_int,
    comm: abi::Comm,
) -> Option<impl Call> {
    let (comm, all) = (communicator(comm)?, (receive.cast_const(), counts, displacements));
    // SAFETY: the module's contract.
    unsafe {
        let (own, all) = rooted_list((send, send_count, send_type), all, datatype, root, comm)?;
        post_listed(comm, Kind::Gatherv, root, own, all)
    }
}

#[inline(always)]
pub unsafe fn scatterv<C: Count>(
    send: *const c_void,
    counts: *const C,
    displacements: *const impl Count,
    send_type: Datatype,
    receive: *mut c_void,
    count: C,
    datatype: Datatype,
    root: c_int,
    comm: abi::Comm,
) -> Option<impl Call> {
    let (comm, all) = (communicator(comm)?, (send, counts, displacements));
    // SAFETY: the module's contract.
    unsafe {
        let (own, all) = rooted_list((receive, count, datatype), all, send_type, root, comm)?;
        post_listed(comm, Kind::Scatterv, root, all, own)
    }
}

macro_rules! listed_exchanges {
    ($($name:ident $kind:ident $types:ty, $scale:ident;)*) => {$(
        #[inline(always)]
        pub unsafe fn $name<C: Count, D: Count>(
            send: *const c_void,
            send_counts: *const C,
            send_displacements: *const D,
            send_types: $types,
            receive: *mut c_void,
            counts: *const C,
            displacements: *const D,
            datatypes: $types,
            comm: abi::Comm,
        ) -> Option<impl Call> {
            let comm = communicator(comm)?;
            let peers = own_group(comm)?;
            // SAFETY: the module's contract.
            unsafe {
                let send = listed((send, send_counts, send_displacements), peers, $scale(send_types))?;
                let receive = listed((receive, counts, displacements), peers, $scale(datatypes))?;
                post_listed(comm, Kind::$kind, 0, send, receive)
            }
        }
    )*};
}

listed_exchanges! {
    alltoallv Alltoallv Datatype, in_items;
    alltoallw Alltoallw *const Datatype, in_bytes;
}
