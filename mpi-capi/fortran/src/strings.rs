//! Converts between blank-padded strings and terminated ones.

use std::{ptr, slice};

use crate::arguments::{Address, NULL, store, value};
use crate::constants::MPI_MAX_LIBRARY_VERSION_STRING;
use crate::sentinels;

unsafe extern "C" {
    fn PMPI_Comm_rank(comm: i32, rank: *mut i32) -> i32;
}

/// A string that C reads.
pub struct Input(Vec<u8>);

impl Input {
    /// Without the blanks at either end.
    pub unsafe fn new(text: Address, len: usize) -> Self {
        // SAFETY: the crate's contract.
        let Self(mut bytes) = unsafe { Self::name(text, len) };
        bytes.drain(..bytes.iter().take_while(|byte| **byte == b' ').count());
        Self(bytes)
    }

    /// Text in which leading blanks count, such as the name of an object.
    pub unsafe fn name(text: Address, len: usize) -> Self {
        let start = if len == 0 { ptr::dangling() } else { text.cast::<u8>().cast_const() };
        // SAFETY: the crate's contract.
        let padded = unsafe { slice::from_raw_parts(start, len) };
        let len = padded.iter().rposition(|byte| *byte != b' ').map_or(0, |last| last + 1);
        Self([&padded[..len], &[0]].concat())
    }

    pub fn address(&mut self) -> Address {
        self.0.as_mut_ptr().cast()
    }
}

/// A string that C may write, which then replaces the program's.
pub struct Output {
    text: Address,
    len: usize,
    /// Has no terminator until C writes one.
    bytes: Vec<u8>,
}

impl Output {
    pub unsafe fn new(text: Address, len: usize) -> Self {
        Self { text, len, bytes: vec![b' '; len.max(MPI_MAX_LIBRARY_VERSION_STRING as usize) + 1] }
    }

    pub fn address(&mut self) -> Address {
        self.bytes.as_mut_ptr().cast()
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        if let Some(end) = self.bytes.iter().position(|byte| *byte == 0) {
            self.bytes[end..].fill(b' ');
            // SAFETY: the promise made to `new`, which also made `bytes` long enough.
            unsafe { ptr::copy_nonoverlapping(self.bytes.as_ptr(), self.text.cast(), self.len) };
        }
    }
}

/// The room for a string going in and its length coming out, where C counts the terminator too.
pub struct Capacity(i32, Address);

impl Capacity {
    pub unsafe fn new(argument: Address) -> Self {
        // SAFETY: the crate's contract.
        let len: i32 = unsafe { value(argument) };
        Self(len.saturating_add((len > 0).into()), argument)
    }

    pub fn address(&mut self) -> Address {
        (&raw mut self.0).cast()
    }
}

impl Drop for Capacity {
    fn drop(&mut self) {
        // SAFETY: the promise made to `new`.
        unsafe { store(self.1, self.0 - i32::from(self.0 > 0)) }
    }
}

/// One of the constructors of [`Input`].
type Reader = unsafe fn(Address, usize) -> Input;

/// An array of strings, or of such arrays, that only the root of a spawn has to pass.
#[derive(Default)]
pub struct List {
    /// Ends with null; empty if C gets no array at all.
    pointers: Vec<Address>,
    strings: Vec<Input>,
    lists: Vec<List>,
}

impl List {
    /// One command's arguments, up to the first blank one.
    pub unsafe fn arguments(
        array: Address,
        len: usize,
        root: Address,
        comm: Address,
        read: Reader,
    ) -> Self {
        // SAFETY: the crate's contract.
        unsafe {
            let given = is_root(root, comm) && !sentinels::argv_null().contains(&array);
            if given { Self::until_blank(array, len, len, read) } else { Self::default() }
        }
    }

    pub unsafe fn commands(
        array: Address,
        len: usize,
        count: Address,
        root: Address,
        comm: Address,
    ) -> Self {
        // SAFETY: the crate's contract.
        unsafe {
            let count = if is_root(root, comm) { value::<i32>(count).max(0) as usize } else { 0 };
            Self::of((0..count).map(|index| Input::new(array.byte_add(index * len), len)).collect())
        }
    }

    /// A matrix with the arguments of one command in each row.
    pub unsafe fn lists(
        array: Address,
        len: usize,
        count: Address,
        root: Address,
        comm: Address,
        read: Reader,
    ) -> Self {
        // SAFETY: the crate's contract.
        unsafe {
            if !is_root(root, comm) || sentinels::argvs_null().contains(&array) {
                return Self::default();
            }
            let count = value::<i32>(count).max(0) as usize;
            let row =
                |index| Self::until_blank(array.byte_add(index * len), len, count * len, read);
            let mut all = Self { lists: (0..count).map(row).collect(), ..Self::default() };
            all.pointers = all.lists.iter_mut().map(Self::address).collect();
            all
        }
    }

    unsafe fn until_blank(first: Address, len: usize, stride: usize, read: Reader) -> Self {
        // SAFETY: the crate's contract.
        let strings = (0..).map(|index| unsafe { read(first.byte_add(index * stride), len) });
        Self::of(strings.take_while(|string| string.0 != [0]).collect())
    }

    fn of(strings: Vec<Input>) -> Self {
        let mut list = Self { strings, ..Self::default() };
        list.pointers = list.strings.iter_mut().map(Input::address).chain([NULL]).collect();
        list
    }

    pub fn address(&mut self) -> Address {
        if self.pointers.is_empty() { NULL } else { self.pointers.as_mut_ptr().cast() }
    }
}

unsafe fn is_root(root: Address, comm: Address) -> bool {
    let mut rank = -1;
    // SAFETY: the crate's contract. After an error the rank matches no root.
    unsafe { PMPI_Comm_rank(value(comm), &mut rank) == 0 && rank == value(root) }
}
