//! Array sections, which `mpi_f08` passes as gfortran's descriptors.
//!
//! MPI sees a section as its elements in order, with nothing between them. A blocking call gets such
//! a copy; a nonblocking message gets a datatype that finds the elements where they are.

use std::ffi::c_char;
use std::sync::LazyLock;
use std::{ptr, slice};

use crate::arguments::{Address, buffer};
use crate::constants::*;

unsafe extern "C" {
    fn PMPI_Add_error_code(class: i32, code: *mut i32) -> i32;
    fn PMPI_Add_error_string(code: i32, text: *const c_char) -> i32;
    safe fn PMPI_Comm_call_errhandler(comm: i32, code: i32) -> i32;
    safe fn PMPI_Type_size_c(datatype: i32, size: &mut i64) -> i32;
    safe fn PMPI_Type_get_extent(datatype: i32, lb: &mut isize, extent: &mut isize) -> i32;
    safe fn PMPI_Type_get_true_extent(datatype: i32, lb: &mut isize, extent: &mut isize) -> i32;
    safe fn PMPI_Type_contiguous_c(count: i64, old: i32, new: &mut i32) -> i32;
    safe fn PMPI_Type_create_hvector_c(
        count: i64,
        length: i64,
        stride: i64,
        old: i32,
        new: &mut i32,
    ) -> i32;
    fn PMPI_Type_create_struct_c(
        count: i64,
        lengths: *const i64,
        places: *const i64,
        types: *const i32,
        new: &mut i32,
    ) -> i32;
    safe fn PMPI_Type_create_resized(old: i32, lb: isize, extent: isize, new: &mut i32) -> i32;
    safe fn PMPI_Type_commit(datatype: &mut i32) -> i32;
    safe fn PMPI_Type_free(datatype: &mut i32) -> i32;
}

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

/// The buffer, count and datatype that C needs to use a section in place.
pub struct Described<C> {
    pub address: Address,
    pub count: C,
    pub datatype: i32,
    _made: Made,
}

impl<C: Copy + Into<i64> + From<i32>> Described<C> {
    /// `None` if no datatype can describe that part of the section.
    #[inline(always)]
    pub unsafe fn new(argument: Address, count: C, datatype: i32) -> Option<Self> {
        // SAFETY: the crate's contract.
        unsafe { Self::partitioned(argument, 1, count, datatype) }
    }

    /// The same for `partitions` times `count` items. The count is that of one partition.
    #[inline(always)]
    pub unsafe fn partitioned(
        argument: Address,
        partitions: i32,
        count: C,
        datatype: i32,
    ) -> Option<Self> {
        // SAFETY: the crate's contract.
        let (section, address) = unsafe { (Section::new(argument), start(argument)) };
        let mut made = Made(Vec::new());
        if section.is_contiguous() || count.into() <= 0 || partitions <= 0 {
            return Some(Self { address, count, datatype, _made: made });
        }
        let datatype = made.partition(section, partitions.into(), count.into(), datatype)?;
        Some(Self { address, count: 1.into(), datatype, _made: made })
    }
}

/// Datatypes that are freed once the call has taken what it needs.
struct Made(Vec<i32>);

impl Made {
    fn add(&mut self, construct: impl FnOnce(&mut i32) -> i32) -> Option<i32> {
        let mut datatype = MPI_DATATYPE_NULL;
        (construct(&mut datatype) == MPI_SUCCESS).then(|| self.0.push(datatype))?;
        Some(datatype)
    }

    /// The first of the section's `partitions`, with the distance to the next as its extent. They
    /// all have one shape only if each is so many whole slices along the last axis.
    #[cold]
    fn partition(
        &mut self,
        section: Section,
        partitions: i64,
        count: i64,
        item: i32,
    ) -> Option<i32> {
        let (size, room) = (dense_size(item)?, section.elements().bytes() as i64);
        let bytes = count.checked_mul(size).filter(|bytes| *bytes <= room / partitions)?;
        let mut first = self.describe(section, bytes, item, size)?;
        if partitions > 1 {
            let (slices, step) = section.axes().filter(|axis| axis.0 != 1).last()?;
            let slice = room / slices as i64;
            let extent = (bytes % slice == 0).then(|| (bytes / slice) as isize * step)?;
            first = self.add(|new| PMPI_Type_create_resized(first, 0, extent, new))?;
        }
        (PMPI_Type_commit(&mut first) == MPI_SUCCESS).then_some(first)
    }

    /// The section's first `left` bytes in items of `size`, as whole planes, then rows, then elements.
    fn describe(&mut self, section: Section, mut left: i64, item: i32, size: i64) -> Option<i32> {
        let len = section.head.element_len as i64;
        let (item, size) = if len % size == 0 { (item, size) } else { (MPI_BYTE, 1) };
        // Each level is a type, its bytes, and the distance to the next of its kind.
        let mut levels = vec![(item, size, size)];
        let (mut block, mut bytes) =
            (self.add(|new| PMPI_Type_contiguous_c(len / size, item, new))?, len);
        for (extent, step) in section.axes().map(|(extent, step)| (extent as i64, step as i64)) {
            levels.push((block, bytes, step));
            block = self.add(|new| PMPI_Type_create_hvector_c(extent, 1, step, block, new))?;
            bytes *= extent;
        }
        let (mut places, mut types, mut place) = (vec![], vec![], 0);
        for (block, bytes, step) in levels.into_iter().rev() {
            let whole = left / bytes;
            if whole > 0 {
                places.push(place);
                types.push(self.add(|new| PMPI_Type_create_hvector_c(whole, 1, step, block, new))?);
            }
            (place, left) = (place + whole * step, left % bytes);
        }
        let (parts, ones) = (types.len() as i64, vec![1; types.len()]);
        // SAFETY: the three arrays have `parts` items.
        self.add(|new| unsafe {
            PMPI_Type_create_struct_c(parts, ones.as_ptr(), places.as_ptr(), types.as_ptr(), new)
        })
    }

    #[cold]
    fn free(&mut self) {
        for datatype in &mut self.0 {
            PMPI_Type_free(datatype);
        }
    }
}

impl Drop for Made {
    #[inline(always)]
    fn drop(&mut self) {
        if !self.0.is_empty() {
            self.free();
        }
    }
}

/// The size of a datatype whose items fill their memory.
fn dense_size(datatype: i32) -> Option<i64> {
    let (mut size, mut bounds, mut true_bounds) = (0, (0, 0), (0, 0));
    let asked = PMPI_Type_size_c(datatype, &mut size) == MPI_SUCCESS
        && PMPI_Type_get_extent(datatype, &mut bounds.0, &mut bounds.1) == MPI_SUCCESS
        && PMPI_Type_get_true_extent(datatype, &mut true_bounds.0, &mut true_bounds.1)
            == MPI_SUCCESS;
    (asked && size > 0 && bounds == (0, size as isize) && bounds == true_bounds).then_some(size)
}

/// Raises the error for a section that a nonblocking call cannot use.
#[cold]
pub fn refuse() -> i32 {
    static CODE: LazyLock<i32> = LazyLock::new(|| {
        let text =
            c"a nonblocking message in an array section with gaps needs a datatype without gaps, \
            must fit, and can be partitioned only along the last dimension: pass a contiguous array";
        let mut code = MPI_ERR_BUFFER;
        // SAFETY: a variable and a terminated string.
        unsafe {
            PMPI_Add_error_code(MPI_ERR_BUFFER, &mut code);
            PMPI_Add_error_string(code, text.as_ptr());
        }
        code
    });
    PMPI_Comm_call_errhandler(MPI_COMM_WORLD, *CODE);
    *CODE
}
