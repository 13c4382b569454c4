//! Array sections, which `mpi_f08` passes as gfortran's descriptors.
//!
//! MPI sees a section as its elements in order, with nothing between them. A blocking call gets such
//! a copy; a nonblocking message gets a datatype that finds the elements where they are.

mod datatypes;

use std::{ptr, slice};

pub use self::datatypes::{Described, refuse};
use crate::arguments::{Address, buffer};

/// The fixed part of a descriptor; one [`Dimension`] follows for each of its ranks.
#[repr(C)]
struct Descriptor {
    base: Address,
    offset: isize,
    element_len: usize,
    version: i32,
    rank: u8,
    type_and_attribute: [u8; 3],
    /// The bytes that a stride of one stands for.
    span: isize,
}

#[repr(C)]
struct Dimension {
    stride: isize,
    lower: isize,
    upper: isize,
}

#[derive(Clone, Copy)]
struct Section<'a> {
    head: &'a Descriptor,
    dimensions: &'a [Dimension],
}

impl Section<'_> {
    #[inline(always)]
    unsafe fn new(argument: Address) -> Self {
        let head = argument.cast::<Descriptor>();
        // SAFETY: the crate's contract.
        unsafe {
            Self {
                head: &*head,
                dimensions: slice::from_raw_parts(head.add(1).cast(), (*head).rank.into()),
            }
        }
    }

    /// The number of elements and the bytes from one to the next, fastest dimension first.
    /// An assumed size is negative.
    #[inline(always)]
    fn axes(self) -> impl Iterator<Item = (isize, isize)> {
        self.dimensions.iter().map(move |d| (d.upper - d.lower + 1, d.stride * self.head.span))
    }

    #[inline(always)]
    fn is_contiguous(self) -> bool {
        let mut run = self.head.element_len as isize;
        let mut adjoins = |(extent, step)| std::mem::replace(&mut run, step * extent) == step;
        self.axes().filter(|axis| axis.0 != 1).all(&mut adjoins)
            || self.axes().any(|axis| axis.0 <= 0)
    }

    fn elements(self) -> Elements {
        let (base, len) = (self.head.base.cast(), self.head.element_len);
        Elements { base, axes: self.axes().collect(), len }
    }
}

/// The address of the first element.
#[inline(always)]
pub unsafe fn start(argument: Address) -> Address {
    // SAFETY: the crate's contract.
    buffer(unsafe { Section::new(argument) }.head.base)
}

pub unsafe fn element_len(argument: Address) -> usize {
    // SAFETY: the crate's contract.
    unsafe { Section::new(argument) }.head.element_len
}

/// [`start`], if the elements adjoin.
#[inline(always)]
pub unsafe fn contiguous(argument: Address) -> Option<Address> {
    // SAFETY: the crate's contract.
    unsafe { Section::new(argument).is_contiguous().then(|| start(argument)) }
}

/// A section for the length of a blocking call.
pub struct Staged {
    argument: Address,
    /// Absent if the elements adjoin. Its items are aligned for any type.
    copy: Option<Vec<u128>>,
    writable: bool,
}

impl Staged {
    #[inline(always)]
    pub unsafe fn new(argument: Address, writable: bool) -> Self {
        // SAFETY: the crate's contract.
        let section = unsafe { Section::new(argument) };
        Self { argument, copy: (!section.is_contiguous()).then(|| gather(section)), writable }
    }

    #[inline(always)]
    pub fn address(&mut self) -> Address {
        // SAFETY: the promise made to `new`.
        self.copy
            .as_mut()
            .map_or_else(|| unsafe { start(self.argument) }, |copy| copy.as_mut_ptr().cast())
    }
}

impl Drop for Staged {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(copy) = self.copy.as_mut().filter(|_| self.writable) {
            // SAFETY: the promise made to `new`.
            scatter(unsafe { Section::new(self.argument) }, copy);
        }
    }
}

#[cold]
fn gather(section: Section) -> Vec<u128> {
    let elements = section.elements();
    let mut copy = elements.room();
    // SAFETY: the copy is the elements' own.
    unsafe { elements.gather(copy.as_mut_ptr().cast()) };
    copy
}

#[cold]
fn scatter(section: Section, copy: &[u128]) {
    let elements = section.elements();
    // SAFETY: the descriptor leads to the element, and `gather` made room for each.
    elements.each(|element, offset| unsafe {
        ptr::copy_nonoverlapping(copy.as_ptr().cast::<u8>().add(offset), element, elements.len)
    });
}

/// A section that outlives its descriptor.
pub struct Elements {
    base: *mut u8,
    axes: Vec<(isize, isize)>,
    /// The bytes in one.
    pub len: usize,
}

impl Elements {
    pub unsafe fn new(argument: Address) -> Self {
        // SAFETY: the crate's contract.
        unsafe { Section::new(argument) }.elements()
    }

    pub fn bytes(&self) -> usize {
        self.axes.iter().map(|axis| axis.0 as usize).product::<usize>() * self.len
    }

    /// Calls `visit` with each element's address and its offset in a copy, in order.
    pub fn each(&self, mut visit: impl FnMut(*mut u8, usize)) {
        let mut offset = 0;
        walk(&self.axes, self.base, &mut |element| {
            visit(element, offset);
            offset += self.len;
        });
    }

    /// Room for a copy, aligned for any type.
    pub fn room(&self) -> Vec<u128> {
        vec![0; self.bytes().div_ceil(16)]
    }

    /// Fills a copy that came from [`room`](Self::room).
    pub unsafe fn gather(&self, copy: *mut u8) {
        // SAFETY: the crate's contract leads to the element, and the copy has room for each.
        self.each(|element, offset| unsafe {
            ptr::copy_nonoverlapping(element, copy.add(offset), self.len)
        });
    }
}

fn walk(axes: &[(isize, isize)], start: *mut u8, visit: &mut impl FnMut(*mut u8)) {
    let Some((&(extent, step), inner)) = axes.split_last() else { return visit(start) };
    (0..extent).for_each(|index| walk(inner, start.wrapping_offset(index * step), visit));
}
