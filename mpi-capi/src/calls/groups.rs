//! Groups.

use core::ffi::c_int;

use mpi_adi::{Device, ErrorClass, Rank, Result};
use mpi_core::{Group, Likeness, RankRange};

use crate::edge::Argument;
use crate::state::{self, GROUPS, GroupObject};
use crate::{abi, edge};

pub fn group_size(group: &GroupObject) -> Result<u32> {
    Ok(group.size())
}

pub fn group_rank(group: &GroupObject) -> Result<Option<Rank>> {
    Ok(group.rank_of(state::process()?.device().endpoint()))
}

pub fn group_translate_ranks(
    group1: &GroupObject,
    n: usize,
    ranks1: &[c_int],
    group2: &GroupObject,
    ranks2: *mut c_int,
) -> Result<()> {
    let translate = |&rank: &c_int| match rank {
        abi::MPI_PROC_NULL => Ok(rank),
        _ => edge::member_number(group1.translate(Rank(rank as u32), group2)?),
    };
    // Programs translate in place, so the two arrays are never borrowed at once.
    let translated = ranks1.iter().map(translate).collect::<Result<Vec<_>>>().argument("ranks1")?;
    // SAFETY: MPI gives the array `n` items.
    unsafe { edge::slice_mut(ranks2, n) }.argument("ranks2")?.copy_from_slice(&translated);
    Ok(())
}

pub fn group_compare(group1: &GroupObject, group2: &GroupObject) -> Result<Likeness> {
    Ok(group1.compare(group2))
}

/// A group in the session of the first of `parents` that has one.
fn derived(group: Group, parents: &[&GroupObject]) -> GroupObject {
    GroupObject { group, session: parents.iter().find_map(|parent| parent.session.clone()) }
}

pub fn group_union(group1: &GroupObject, group2: &GroupObject) -> Result<GroupObject> {
    Ok(derived(group1.union(group2), &[group1, group2]))
}

pub fn group_intersection(group1: &GroupObject, group2: &GroupObject) -> Result<GroupObject> {
    Ok(derived(group1.intersection(group2), &[group1]))
}

pub fn group_difference(group1: &GroupObject, group2: &GroupObject) -> Result<GroupObject> {
    Ok(derived(group1.difference(group2), &[group1]))
}

/// The program's numbers as ranks that are not yet checked.
pub fn ranks(numbers: &[c_int]) -> impl Iterator<Item = Rank> + Clone {
    numbers.iter().map(|&rank| Rank(rank as u32))
}

pub fn group_incl(group: &GroupObject, included: &[c_int]) -> Result<GroupObject> {
    Ok(derived(group.include(ranks(included))?, &[group]))
}

pub fn group_excl(group: &GroupObject, excluded: &[c_int]) -> Result<GroupObject> {
    Ok(derived(group.exclude(ranks(excluded))?, &[group]))
}

fn ranges(triples: &[[c_int; 3]]) -> Vec<RankRange> {
    triples.iter().map(|&[first, last, stride]| RankRange { first, last, stride }).collect()
}

pub fn group_range_incl(group: &GroupObject, triples: &[[c_int; 3]]) -> Result<GroupObject> {
    Ok(derived(group.include_ranges(&ranges(triples))?, &[group]))
}

pub fn group_range_excl(group: &GroupObject, triples: &[[c_int; 3]]) -> Result<GroupObject> {
    Ok(derived(group.exclude_ranges(&ranges(triples))?, &[group]))
}

/// Constructors return `MPI_GROUP_EMPTY`, so a program must be able to free it.
pub fn group_free(group: &mut abi::Group) -> Result<()> {
    if *group == abi::MPI_GROUP_EMPTY {
        *group = abi::MPI_GROUP_NULL;
        return Ok(());
    }
    edge::remove(&GROUPS, group, ErrorClass::Group).map(drop)
}
