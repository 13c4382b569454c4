//! The shared, immutable datatype object.

use std::fmt;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::{Arc, OnceLock};

use crate::layout::Layout;
use crate::shape::Shape;
use crate::signature::Typing;
use crate::summary::{Span, Summary};
use crate::{Constructor, Error, Predefined};

/// How deeply constructors may be nested.
pub const MAX_DEPTH: usize = 1024;

/// A type map: a sequence of predefined types, each at a displacement.
///
/// It is one pointer wide and never changes. Cloning counts a reference, or does nothing for a
/// predefined type.
#[repr(transparent)]
pub struct Datatype(
    /// Into `PREDEFINED` if the depth is 0, and from `Arc::into_raw` otherwise.
    NonNull<Object>,
);

// SAFETY: a `Datatype` is a `&'static Object` or an `Arc<Object>`, and `Object` is `Sync`, as
// the static that holds some proves.
unsafe impl Send for Datatype {}
// SAFETY: as above.
unsafe impl Sync for Datatype {}

/// What a message needs comes first, to share a cache line.
#[repr(C)]
struct Object {
    /// The greatest count of items that is one run of bytes.
    contiguous_up_to: usize,
    extent: isize,
    depth: u16,
    large_count: bool,
    summary: Summary,
    lb: isize,
    layout: Layout,
    constructor: Constructor,
    typing: OnceLock<Typing>,
}

impl Object {
    const fn named(named: Predefined) -> Self {
        let mut object =
            Self::new(Constructor::Named(named), Summary::of(named), Layout::named(named), 0);
        object.set_bounds(0, named.extent() as isize);
        object
    }

    /// An object whose bounds are still to be set.
    #[inline(always)]
    const fn new(constructor: Constructor, summary: Summary, layout: Layout, depth: u16) -> Self {
        Self {
            contiguous_up_to: 0,
            extent: 0,
            depth,
            large_count: false,
            summary,
            lb: 0,
            layout,
            constructor,
            typing: OnceLock::new(),
        }
    }

    /// Derives all the rest from the constructor.
    #[inline(never)]
    fn work_out(&mut self) -> Result<(), Error> {
        let below = self.constructor.datatypes().map(|of| of.object().depth).max().unwrap_or(0);
        if usize::from(below) >= MAX_DEPTH {
            return Err(Error::TooDeep);
        }
        self.depth = below + 1;
        Shape { summary: &mut self.summary, layout: &mut self.layout }.fill(&self.constructor)?;
        let (lb, extent) = self.summary.bounds()?;
        self.set_bounds(lb, extent);
        Ok(())
    }

    #[inline(always)]
    const fn set_bounds(&mut self, lb: isize, extent: isize) {
        (self.lb, self.extent) = (lb, extent);
        self.contiguous_up_to = match self.summary.runs {
            0 => usize::MAX,
            1 if extent == self.summary.size as isize => usize::MAX,
            1 => 1,
            _ => 0,
        };
    }
}

/// `[f(0), f(1), ...]` with an entry for each predefined type, in a constant.
macro_rules! for_each_predefined {
    ($type:ty, |$i:ident| $entry:expr) => {{
        let mut all = [const { std::mem::MaybeUninit::<$type>::uninit() }; Predefined::ALL.len()];
        let mut $i = 0;
        while $i < all.len() {
            all[$i].write($entry);
            $i += 1;
        }
        // SAFETY: the loop has written every entry.
        unsafe { std::mem::transmute::<_, [$type; Predefined::ALL.len()]>(all) }
    }};
}

static PREDEFINED: [Object; Predefined::ALL.len()] =
    for_each_predefined!(Object, |i| Object::named(Predefined::ALL[i]));
static POINTERS: [Datatype; Predefined::ALL.len()] =
    for_each_predefined!(Datatype, |i| Datatype(NonNull::from_ref(&PREDEFINED[i])));

impl Datatype {
    /// The datatype that MPI calls `named`.
    #[inline]
    pub const fn predefined(named: Predefined) -> &'static Self {
        &POINTERS[named as usize]
    }

    /// Applies a constructor, in time and memory proportional to its arguments.
    pub fn new(constructor: Constructor) -> Result<Self, Error> {
        Self::with_count_width(constructor, false)
    }

    /// As [`new`](Self::new). `large_count` says that the arguments were given to a constructor's
    /// `_c` form, which only decides where [`contents`](Self::contents) puts them.
    #[inline(always)]
    pub fn with_count_width(constructor: Constructor, large_count: bool) -> Result<Self, Error> {
        if let Constructor::Named(named) = constructor {
            return Ok(named.into());
        }
        // The object is large, so it is worked out where it will stay.
        let memory = Arc::into_raw(Arc::<Object>::new_uninit()).cast_mut().cast::<Object>();
        // SAFETY: an `Arc` is never null, and nobody else knows this one yet.
        let (datatype, object) = unsafe {
            memory.write(Object::new(constructor, Summary::EMPTY, Layout::block(0, 0), 1));
            (Self(NonNull::new_unchecked(memory)), &mut *memory)
        };
        object.large_count = large_count;
        object.work_out()?;
        Ok(datatype)
    }

    #[inline]
    fn object(&self) -> &Object {
        // SAFETY: the object is static, or this value owns a reference to it.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    pub(crate) fn summary(&self) -> &Summary {
        &self.object().summary
    }

    #[inline]
    pub(crate) fn layout(&self) -> &Layout {
        &self.object().layout
    }

    /// Works out the older types' first, so that deep nesting stacks up only this small frame.
    pub(crate) fn typing(&self) -> &Typing {
        let cell = &self.object().typing;
        cell.get().unwrap_or_else(|| {
            for of in self.constructor().datatypes() {
                of.typing();
            }
            cell.get_or_init(|| Typing::of(self))
        })
    }

    /// Tells objects apart for as long as they live.
    pub(crate) fn address(&self) -> usize {
        self.0.addr().get()
    }

    /// Whether the type was made by a constructor's `_c` form.
    pub fn is_large_count(&self) -> bool {
        self.object().large_count
    }

    /// The constructor and the arguments that made this type.
    #[inline]
    pub fn constructor(&self) -> &Constructor {
        &self.object().constructor
    }

    /// Which predefined type this is, if it is one.
    #[inline]
    pub fn named(&self) -> Option<Predefined> {
        if let Constructor::Named(named) = self.constructor() { Some(*named) } else { None }
    }

    /// Whether it is named or a Fortran 90 kind, which the standard also counts as predefined.
    #[inline]
    pub fn is_predefined(&self) -> bool {
        matches!(self.constructor(), Constructor::Named(_) | Constructor::F90(_))
    }

    /// Bytes of data in one item.
    #[inline]
    pub fn size(&self) -> usize {
        self.summary().size
    }

    /// Bytes from one item to the next.
    #[inline]
    pub fn extent(&self) -> isize {
        self.object().extent
    }

    /// The lower bound.
    #[inline]
    pub fn lb(&self) -> isize {
        self.object().lb
    }

    /// The upper bound.
    #[inline]
    pub fn ub(&self) -> isize {
        self.lb() + self.extent()
    }

    /// The displacement of the lowest byte of data, or 0 if there is none.
    #[inline]
    pub fn true_lb(&self) -> isize {
        if self.size() == 0 { 0 } else { self.summary().data.low }
    }

    /// The displacement just past the highest byte of data, or 0 if there is none.
    #[inline]
    pub fn true_ub(&self) -> isize {
        if self.size() == 0 { 0 } else { self.summary().data.high }
    }

    /// Bytes from the lowest byte of data to just past the highest.
    #[inline]
    pub fn true_extent(&self) -> isize {
        self.true_ub() - self.true_lb()
    }

    /// The one predefined type that all the data has, if there is data and it has one.
    /// A pair type counts as one type.
    #[inline]
    pub fn element(&self) -> Option<Predefined> {
        self.summary().element
    }

    /// The displacement of the first byte, if `count` items are one run of bytes or none.
    #[inline]
    pub fn contiguous_offset(&self, count: usize) -> Option<isize> {
        (count <= self.object().contiguous_up_to).then_some(self.summary().first)
    }

    /// Bytes of data in `count` items.
    #[inline]
    pub fn packed_size(&self, count: usize) -> Result<usize, Error> {
        let size = self.size().checked_mul(count);
        size.filter(|&size| size <= isize::MAX as usize).ok_or(Error::Overflow)
    }

    /// The displacements from the lowest byte of `count` items to just past the highest, which is
    /// what a buffer for them must cover. It is `0..0` if they have no data.
    pub fn footprint(&self, count: usize) -> Result<Range<isize>, Error> {
        if self.size() == 0 || count == 0 {
            return Ok(0..0);
        }
        let items = self.summary().repeat(0, count, self.extent()).ok_or(Error::Overflow)?;
        let Span { low, high } = items.data;
        high.checked_sub(low).map(|_| low..high).ok_or(Error::Overflow)
    }

    /// Whether every byte of `count` items lies after the one that is packed before it.
    pub fn is_ascending(&self, count: usize) -> bool {
        let apart = count == 1 || self.true_extent() <= self.extent();
        count == 0 || self.size() == 0 || self.summary().ascending && apart
    }

    /// How many maximal runs one item has.
    #[inline]
    pub fn run_count(&self) -> usize {
        self.summary().runs
    }

    /// The mean length in bytes of the runs of one item.
    #[inline]
    pub fn mean_run(&self) -> usize {
        self.size() / self.summary().runs.max(1)
    }

    /// Whether both are the same object, which implies the same type map.
    #[inline]
    pub fn ptr_eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl From<Predefined> for Datatype {
    #[inline]
    fn from(named: Predefined) -> Self {
        Self(Self::predefined(named).0)
    }
}

impl Clone for Datatype {
    #[inline]
    fn clone(&self) -> Self {
        if self.object().depth > 0 {
            // SAFETY: the pointer came from `Arc::into_raw`, and `self` keeps it alive.
            unsafe { Arc::increment_strong_count(self.0.as_ptr()) };
        }
        Self(self.0)
    }
}

impl Drop for Datatype {
    #[inline]
    fn drop(&mut self) {
        if self.object().depth > 0 {
            // SAFETY: the pointer came from `Arc::into_raw`, and `self` owns one reference.
            unsafe { Arc::decrement_strong_count(self.0.as_ptr()) };
        }
    }
}

impl fmt::Debug for Datatype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.named() {
            Some(named) => f.write_str(named.name()),
            None => self.constructor().fmt(f),
        }
    }
}
