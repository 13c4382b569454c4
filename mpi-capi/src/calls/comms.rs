//! Communicators.

use core::ffi::{CStr, c_int};
use std::path::Path;

use mpi_adi::{Device, ErrorClass, Rank, Result, Tag, error};
use mpi_core::request::Request;
use mpi_core::{Group, Info, Likeness, Resource, Sharing, ThreadLevel};

use super::attributes::{clear_attributes, copy_attributes};
use super::errors::comm_handler;
use crate::abi::{self, Opaque};
use crate::edge::{self, Argument, Slot, StringOut};
use crate::state::{self, COMMS, Comm, CommObject, GroupObject, Handler};

const RESOURCE_KEY: &str = "mpi_hw_resource_type";

#[inline(always)]
pub fn colour(color: c_int) -> Result<Option<u32>> {
    match color {
        0.. => Ok(Some(color as u32)),
        abi::MPI_UNDEFINED => Ok(None),
        _ => Err(error!(Arg, "{color} is negative, but not MPI_UNDEFINED")),
    }
}

#[inline(always)]
pub fn comm_rank(comm: &CommObject) -> Result<Rank> {
    Ok(comm.rank())
}

#[inline(always)]
pub fn comm_size(comm: &CommObject) -> Result<u32> {
    Ok(comm.size())
}

pub fn comm_compare(comm1: &CommObject, comm2: &CommObject) -> Result<Likeness> {
    Ok(comm1.compare(comm2))
}

pub fn comm_group(comm: &Comm) -> Result<GroupObject> {
    comm.require_processes().map(|()| GroupObject::of(comm))
}

pub fn comm_test_inter(comm: &CommObject) -> Result<bool> {
    Ok(comm.is_inter())
}

pub fn comm_remote_size(comm: &CommObject) -> Result<u32> {
    comm.require_inter().map(|()| comm.peers().size())
}

pub fn comm_remote_group(comm: &CommObject) -> Result<GroupObject> {
    comm.require_inter()?;
    Ok(GroupObject { group: comm.peers().clone(), session: comm.session().cloned() })
}

/// A handle for `copy`, which gets the error handler and the attributes of `original`.
#[inline(always)]
fn duplicate(original: &CommObject, copy: Comm, newcomm: Slot<abi::Comm>) -> Result<()> {
    let mut handle = edge::new_comm(copy, original)?;
    let copied = copy_attributes(abi::Comm::from_bits(original.handle()), handle);
    if copied.is_err() {
        edge::remove(&COMMS, &mut handle, ErrorClass::Comm)?;
    }
    newcomm.store(handle);
    copied
}

#[inline(always)]
pub fn comm_dup(comm: &CommObject, newcomm: Slot<abi::Comm>) -> Result<()> {
    duplicate(comm, comm.dup()?, newcomm)
}

pub fn comm_dup_with_info(comm: &CommObject, info: Info, newcomm: Slot<abi::Comm>) -> Result<()> {
    duplicate(comm, hinted(comm.dup()?, &info), newcomm)
}

pub fn comm_idup(comm: &CommObject, newcomm: Slot<abi::Comm>) -> Result<Request<state::Device>> {
    comm_idup_with_info(comm, Info::new(), newcomm)
}

pub fn comm_idup_with_info(
    comm: &CommObject,
    info: Info,
    newcomm: Slot<abi::Comm>,
) -> Result<Request<state::Device>> {
    let (copy, request) = comm.start_dup()?;
    // Agreeing to spread it would make the call wait.
    copy.set_hints(&info);
    duplicate(comm, copy, newcomm).map(|()| request)
}

/// A new communicator, given its hints. Collective.
pub fn hinted(comm: Comm, info: &Info) -> Comm {
    comm.set_hints(info);
    // A wildcard receive on a communicator that is spread would go unchecked.
    comm.spread_by_peer(info.flag("mpi_assert_no_any_source") == Some(true) && !state::is_checked())
}

pub fn comm_create(comm: &CommObject, group: &GroupObject) -> Result<Option<Comm>> {
    comm.create(group)
}

pub fn comm_create_group(comm: &CommObject, group: &GroupObject, tag: Tag) -> Result<Option<Comm>> {
    comm.create_group(group, tag)
}

#[inline(always)]
pub fn comm_split(comm: &CommObject, color: Option<u32>, key: c_int) -> Result<Option<Comm>> {
    comm.split(color, key)
}

pub fn comm_split_type(
    comm: &CommObject,
    split_type: c_int,
    key: c_int,
    handle: abi::Info,
) -> Result<Option<Comm>> {
    let info = edge::info(handle).argument("info")?;
    let guide = || {
        info.get(RESOURCE_KEY).and_then(Resource::named).map_or(Sharing::Nothing, Sharing::Resource)
    };
    let sharing = match split_type {
        abi::MPI_UNDEFINED => Sharing::Nothing,
        abi::MPI_COMM_TYPE_SHARED => Sharing::Resource(Resource::Machine),
        abi::MPI_COMM_TYPE_HW_GUIDED => guide(),
        abi::MPI_COMM_TYPE_RESOURCE_GUIDED => {
            info.get("mpi_pset_name").map_or_else(guide, Sharing::ProcessSet)
        }
        abi::MPI_COMM_TYPE_HW_UNGUIDED => Sharing::Largest,
        // The ranks of one host are sure to see the same directories.
        #[cfg(not(feature = "standard-abi"))]
        abi::MPIX_COMM_TYPE_NEIGHBORHOOD => match info.get("nbhd_common_dirname") {
            Some(path) if Path::new(path).is_dir() => Sharing::Resource(Resource::Machine),
            _ => Sharing::Nothing,
        },
        _ => return Err(error!(Arg, "{split_type} is not a type of split")),
    };
    let Some((part, resource)) = comm.split_by(sharing, key)? else { return Ok(None) };
    if let Some(resource) = resource
        && sharing == Sharing::Largest
        && handle != abi::MPI_INFO_NULL
    {
        edge::info_object(handle)?.lock().set(RESOURCE_KEY, &resource.name())?;
    }
    Ok(Some(hinted(part, &info)))
}

fn check_stringtag(stringtag: &str) -> Result<()> {
    let (len, most) = (stringtag.len(), abi::MPI_MAX_STRINGTAG_LEN as usize);
    if len > most {
        return Err(error!(Arg, "the string tag has {len} bytes, more than {most}"));
    }
    Ok(())
}

pub fn comm_create_from_group(
    group: &GroupObject,
    stringtag: &str,
    info: Info,
    errhandler: Handler,
) -> Result<abi::Comm> {
    check_stringtag(stringtag)?;
    let (process, errhandler) = (state::process()?, comm_handler(errhandler)?);
    if !group.contains(process.device().endpoint()) {
        return Ok(abi::MPI_COMM_NULL);
    }
    let comm = process.comm_from_group(group.session.as_ref(), group, stringtag)?;
    edge::register_comm(hinted(comm, &info), errhandler)
}

/// Only the leader's `peer_comm`, `remote_leader` and `tag` mean anything.
pub fn intercomm_create(
    local_comm: &CommObject,
    local_leader: Rank,
    peer_comm: abi::Comm,
    remote_leader: Rank,
    tag: c_int,
) -> Result<Comm> {
    local_comm.connect(local_leader, || {
        let bridge = Comm::clone(edge::comm(peer_comm).argument("peer_comm")?);
        Ok((bridge, remote_leader, edge::tag(tag).argument("tag")?))
    })
}

pub fn intercomm_create_from_groups(
    local_group: &GroupObject,
    local_leader: Rank,
    remote_group: abi::Group,
    remote_leader: Rank,
    stringtag: &str,
    info: Info,
    errhandler: Handler,
) -> Result<abi::Comm> {
    check_stringtag(stringtag)?;
    let (process, errhandler) = (state::process()?, comm_handler(errhandler)?);
    if local_group.is_empty() || remote_group == abi::MPI_GROUP_EMPTY {
        return Ok(abi::MPI_COMM_NULL);
    }
    let remote = || {
        let group: &Group = edge::group(remote_group).argument("remote_group")?;
        group.check(remote_leader).argument("remote_leader").map(|()| group.endpoint(remote_leader))
    };
    let session = local_group.session.as_ref();
    let comm =
        process.intercomm_from_groups(session, local_group, local_leader, remote, stringtag)?;
    edge::register_comm(hinted(comm, &info), errhandler)
}

pub fn intercomm_merge(intercomm: &CommObject, high: bool) -> Result<Comm> {
    intercomm.merge(high)
}

#[inline(always)]
fn require_freeable(comm: abi::Comm) -> Result<()> {
    if matches!(comm, abi::MPI_COMM_WORLD | abi::MPI_COMM_SELF) {
        return Err(error!(Comm, "a predefined communicator cannot be freed"));
    }
    Ok(())
}

#[inline(always)]
pub fn comm_free(comm: &mut abi::Comm) -> Result<()> {
    end(comm, mpi_core::Comm::close_and_count)
}

pub fn comm_disconnect(comm: &mut abi::Comm) -> Result<()> {
    end(comm, |comm| comm.disconnect().map(|()| 0))
}

/// `close` gives the number of messages that it has dropped.
#[inline(always)]
fn end(comm: &mut abi::Comm, close: impl FnOnce(&Comm) -> Result<usize>) -> Result<()> {
    require_freeable(*comm)?;
    clear_attributes(*comm)?;
    let dropped = close(edge::comm(*comm)?)?;
    let Some(mut freed) = edge::remove(&COMMS, comm, ErrorClass::Comm)? else { return Ok(()) };
    let handler = freed.errhandler.take();
    let is_heard = dropped > 0 && hears_of_unreceived(&handler);
    state::retire(freed.context(), handler);
    if is_heard {
        let error = error!(
            Other,
            "the communicator is freed, and {dropped} of its messages were never received"
        );
        return Err(edge::raise_in(freed.context(), error));
    }
    Ok(())
}

/// Programs get away with unreceived messages on other libraries, and on MPICH if they are threaded.
#[cold]
fn hears_of_unreceived(handler: &Handler) -> bool {
    let is_threaded =
        state::world().is_none_or(|world| world.thread_level == ThreadLevel::Multiple);
    state::is_checked() || matches!(handler, Handler::Return) && !is_threaded
}

pub fn comm_set_name(comm: &CommObject, comm_name: &CStr) -> Result<()> {
    comm.set_name(comm_name.to_string_lossy().trim_end_matches(' '));
    Ok(())
}

pub fn comm_get_name(comm: abi::Comm, comm_name: StringOut) -> Result<usize> {
    if comm == abi::MPI_COMM_NULL {
        return Ok(comm_name.store(abi::Comm::NULL_NAME));
    }
    Ok(comm_name.store(edge::comm(comm).argument("comm")?.name()))
}

pub fn comm_set_info(comm: &CommObject, info: Info) -> Result<()> {
    comm.set_hints(&info);
    Ok(())
}

pub fn comm_get_info(comm: &CommObject) -> Result<Info> {
    Ok(comm.hints())
}

pub fn get_hw_resource_info() -> Result<Info> {
    Ok(Resource::confinement())
}
