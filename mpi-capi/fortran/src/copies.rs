//! Copies of array sections that last as long as a collective's request.

use std::{ptr, slice};

use crate::arguments::{Address, value};
use crate::constants::MPI_SUCCESS;
use crate::sections::{self, Elements};

unsafe extern "C" {
    fn PMPIX_Request_stage_fortran(
        request: i32,
        hook: unsafe extern "C" fn(Address, i32),
        state: Address,
    ) -> i32;
}

/// The duties that the C library gives the hook; any other ends the copies' life.
const LOAD: i32 = 0;
const STORE: i32 = 1;

/// One for each of a call's sections that has gaps.
#[derive(Default)]
pub struct Copies(Vec<Copy>);

struct Copy {
    elements: Elements,
    data: Vec<u128>,
    /// For a buffer that receives, the data as it was. Only what has changed is stored, since the
    /// program or another request may be writing the rest of the section.
    before: Option<Vec<u128>>,
}

impl Copies {
    /// Where C finds the section's elements, adjoining.
    #[inline(always)]
    pub unsafe fn address(&mut self, argument: Address, writable: bool) -> Address {
        // SAFETY: the crate's contract.
        unsafe { sections::contiguous(argument).unwrap_or_else(|| self.add(argument, writable)) }
    }

    #[cold]
    unsafe fn add(&mut self, argument: Address, writable: bool) -> Address {
        // SAFETY: the crate's contract.
        let elements = unsafe { Elements::new(argument) };
        let mut copy = Copy { data: elements.room(), before: writable.then(Vec::new), elements };
        // SAFETY: the crate's contract.
        unsafe { copy.load() };
        let address = copy.data.as_mut_ptr().cast();
        self.0.push(copy);
        address
    }

    /// Hands the copies to the request of a call that has returned `code`.
    #[inline(always)]
    pub unsafe fn attach(self, code: i32, request: Address) -> i32 {
        if self.0.is_empty() || code != MPI_SUCCESS {
            return code;
        }
        // SAFETY: the crate's contract; the request is new.
        unsafe {
            PMPIX_Request_stage_fortran(value(request), hook, Box::into_raw(Box::new(self)).cast())
        }
    }
}

unsafe extern "C" fn hook(state: Address, duty: i32) {
    let copies = state.cast::<Copies>();
    // SAFETY: `attach` gave up the box, and a program keeps a request's buffers while it uses it.
    unsafe {
        match duty {
            LOAD => (*copies).0.iter_mut().for_each(|copy| copy.load()),
            STORE => (*copies).0.iter_mut().for_each(|copy| copy.store()),
            _ => drop(Box::from_raw(copies)),
        }
    }
}

impl Copy {
    unsafe fn load(&mut self) {
        // SAFETY: the crate's contract; the data is the elements' own room.
        unsafe { self.elements.gather(self.data.as_mut_ptr().cast()) };
        if let Some(before) = &mut self.before {
            before.clone_from(&self.data);
        }
    }

    unsafe fn store(&mut self) {
        let Some(before) = &mut self.before else { return };
        let len = self.elements.len;
        // SAFETY: the crate's contract; both vectors have room for each element.
        self.elements.each(|element, offset| unsafe {
            let [new, old] = [&self.data, &*before]
                .map(|copy| slice::from_raw_parts(copy.as_ptr().cast::<u8>().add(offset), len));
            if new != old {
                ptr::copy_nonoverlapping(new.as_ptr(), element, len);
            }
        });
        before.clone_from(&self.data);
    }
}
