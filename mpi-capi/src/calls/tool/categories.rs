//! Categories: one for each group of settings, and one for all the counters.

use core::ffi::c_int;
use std::ops::Range;

use mpi_adi::Result;

use super::{Optional, Text, named, nth};
use crate::state::{counters, settings};

pub struct Category {
    name: &'static str,
    help: &'static str,
    cvars: Range<c_int>,
    pvars: Range<c_int>,
}

fn categories() -> impl Iterator<Item = Category> {
    let groups = settings::GROUPS.iter().scan(0..0, |cvars, &(name, help, declarations)| {
        *cvars = cvars.end..cvars.end + declarations.len() as c_int;
        Some(Category { name, help, cvars: cvars.clone(), pvars: 0..0 })
    });
    let pvars = 0..counters::all().count() as c_int;
    groups.chain([Category {
        name: "counters",
        help: "What this rank has and has done",
        cvars: 0..0,
        pvars,
    }])
}

fn list(members: Range<c_int>, indices: &mut [c_int]) -> Result<()> {
    indices.iter_mut().zip(members).for_each(|(index, member)| *index = member);
    Ok(())
}

pub fn category(index: c_int) -> Result<Category> {
    nth(categories(), index)
}

pub fn t_category_get_num() -> Result<usize> {
    Ok(categories().count())
}

/// The categories never change.
pub fn t_category_changed() -> Result<usize> {
    Ok(0)
}

pub fn t_category_get_index(name: &str) -> Result<usize> {
    named(categories().position(|category| category.name == name))
}

pub fn t_category_get_info(
    category: Category,
    name: Text,
    description: Text,
    num_cvars: Optional<c_int>,
    num_pvars: Optional<c_int>,
    num_categories: Optional<c_int>,
) -> Result<()> {
    name.store(category.name);
    description.store(category.help);
    num_cvars.store(category.cvars.len() as c_int);
    num_pvars.store(category.pvars.len() as c_int);
    num_categories.store(0);
    Ok(())
}

pub fn t_category_get_num_events(_category: Category) -> Result<usize> {
    Ok(0)
}

pub fn t_category_get_cvars(category: Category, indices: &mut [c_int]) -> Result<()> {
    list(category.cvars, indices)
}

pub fn t_category_get_pvars(category: Category, indices: &mut [c_int]) -> Result<()> {
    list(category.pvars, indices)
}

/// A category holds neither events nor other categories.
pub fn no_members(_category: Category, _indices: &mut [c_int]) -> Result<()> {
    Ok(())
}
