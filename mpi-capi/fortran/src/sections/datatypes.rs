//! Describes a section by a datatype, so that a call can use it in place.

use std::ffi::c_char;
use std::sync::LazyLock;

use super::{Section, start};
use crate::arguments::Address;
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
