//! An operation bound to a datatype, applied to packed operands.

use std::sync::Arc;

use mpi_adi::{Buffer, Error, Result, error};
use mpi_dataloop::{Class, Datatype, Predefined};
use mpi_op::{Element, Kernel, Op};

use crate::memory::{Run, Scratch, copy};

/// A program's own operation. It takes the base addresses of two arrays and their count of items,
/// and sets each item of the second to `first ∘ second`.
pub type UserFunction = Arc<dyn Fn(*const u8, *mut u8, usize) + Send + Sync>;

/// How a reduction combines its operands. None is assumed to be commutative.
#[derive(Clone)]
pub struct Operator(Method);

#[derive(Clone)]
enum Method {
    Kernel { kernel: Kernel, exact: bool },
    User(UserFunction, Datatype),
}

impl Operator {
    /// A predefined operation, on a datatype whose data is all of one type that it allows.
    #[inline(always)]
    pub fn predefined(op: Op, datatype: &Datatype) -> Result<Self> {
        let found = datatype.element().and_then(|named| Self::on_named(op, named));
        found.ok_or_else(|| refused(op, datatype))
    }

    /// A predefined operation, if it can reduce this predefined datatype.
    #[inline(always)]
    pub fn on_named(op: Op, named: Predefined) -> Option<Self> {
        use Element::*;
        let element = element_of(named).filter(|_| !matches!(op, Op::Replace | Op::NoOp))?;
        let exact = matches!(element, I8 | I16 | I32 | I64 | U8 | U16 | U32 | U64 | Byte);
        Some(Self(Method::Kernel { kernel: Kernel::packed(op, element)?, exact }))
    }

    /// A program's own operation on items of `datatype`.
    pub fn user(function: UserFunction, datatype: Datatype) -> Self {
        Self(Method::User(function, datatype))
    }

    /// Sets `right` to `left ∘ right`: `MPI_Reduce_local`.
    ///
    /// # Safety
    /// Both describe valid, disjoint memory, laid out by the datatype that this was made for.
    pub unsafe fn accumulate(&self, left: Buffer<'_>, right: Buffer<'_>) {
        let (mut first, mut second) = (Scratch::new(), Scratch::new());
        let out = second.packed(right);
        self.combine(first.packed(left), out, out);
        copy(out, right);
    }

    /// The bytes that cannot be split: an element, or an item of a program's own operation.
    #[inline(always)]
    pub(crate) fn unit(&self) -> usize {
        match &self.0 {
            Method::Kernel { kernel, .. } => kernel.stride(),
            Method::User(_, datatype) => datatype.size().max(1),
        }
    }

    /// Whether every order of the operands gives the same bits.
    pub(crate) fn is_exact(&self) -> bool {
        matches!(self.0, Method::Kernel { exact: true, .. })
    }

    /// Sets `out`, which may be either operand, to `left ∘ right`.
    #[inline(always)]
    pub(crate) fn combine(&self, left: Run, right: Run, out: Run) {
        assert!(left.len == out.len && right.len == out.len);
        match &self.0 {
            // SAFETY: runs are valid, and algorithms cut them only between units.
            Method::Kernel { kernel, .. } => unsafe {
                kernel.combine_raw(left.start, right.start, out.start, out.len)
            },
            Method::User(function, datatype) => call(function, datatype, left, right, out),
        }
    }
}

#[cold]
fn refused(op: Op, datatype: &Datatype) -> Error {
    if matches!(op, Op::Replace | Op::NoOp) {
        return error!(Op, "{} is only for one-sided communication", op.name());
    }
    let name = datatype.named().map_or("this datatype", Predefined::name);
    error!(Op, "{} is not defined for {name}", op.name())
}

/// Lays the operands out as the program's function expects them.
fn call(function: &UserFunction, datatype: &Datatype, left: Run, right: Run, out: Run) {
    let Some(count @ 1..) = out.len.checked_div(datatype.size()) else { return };
    if let Some(offset) = datatype.contiguous_offset(count)
        && left != out
    {
        copy(right, out);
        let base = |run: Run| run.start.wrapping_offset(-offset);
        return function(base(left), base(out), count);
    }
    // Items go a batch at a time, since their gaps may be far larger than their data.
    let batch = ((64 << 10) / datatype.extent().unsigned_abs().max(1)).clamp(1, count);
    let last = (batch as isize - 1) * datatype.extent();
    // A function may assign whole structures, so the padding within the bounds exists too.
    let padding = |bound: isize, data: isize| if bound.abs_diff(data) <= 64 { bound } else { data };
    let low = datatype.true_lb().min(padding(datatype.lb(), datatype.true_lb())) + last.min(0);
    let high = datatype.true_ub().max(padding(datatype.ub(), datatype.true_ub())) + last.max(0);
    let low = low & !15;
    let mut room = [Scratch::new(), Scratch::new()];
    let [first, second] =
        room.each_mut().map(|room| room.take(high.abs_diff(low)).start.wrapping_offset(-low));
    for done in (0..count).step_by(batch) {
        let items = batch.min(count - done);
        let bytes = done * datatype.size()..(done + items) * datatype.size();
        copy(left.part(bytes.clone()), Buffer::new(first, items, datatype));
        copy(right.part(bytes.clone()), Buffer::new(second, items, datatype));
        function(first, second, items);
        copy(Buffer::new(second, items, datatype), out.part(bytes));
    }
}

/// The kind of element that a predefined datatype is to a reduction, if it is one.
#[inline(always)]
pub fn element_of(named: Predefined) -> Option<Element> {
    static ELEMENTS: [Option<Element>; Predefined::ALL.len()] = {
        let mut elements = [None; _];
        let mut index = 0;
        while index < elements.len() {
            elements[index] = classify(Predefined::ALL[index]);
            index += 1;
        }
        elements
    };
    ELEMENTS[named as usize]
}

const fn classify(named: Predefined) -> Option<Element> {
    use Element::*;
    let by_width = match (named, named.class()) {
        (Predefined::LongDouble, _) => return Some(LongDouble),
        (Predefined::CLongDoubleComplex | Predefined::CxxLongDoubleComplex, _) => {
            return Some(ComplexLongDouble);
        }
        // The standard leaves these two out, but programs reduce them as C's `char`.
        (Predefined::Char | Predefined::Character, _) => {
            return Some(if std::ffi::c_char::MIN == 0 { U8 } else { I8 });
        }
        (Predefined::Byte, _) => return Some(Byte),
        (Predefined::Bfloat16, _) => return Some(Bf16),
        (Predefined::ShortInt, _) => return Some(ShortInt),
        (Predefined::TwoInt | Predefined::TwoInteger, _) => return Some(IntInt),
        (Predefined::LongInt, _) => return Some(LongInt),
        (Predefined::FloatInt, _) => return Some(FloatInt),
        (Predefined::DoubleInt, _) => return Some(DoubleInt),
        (Predefined::LongDoubleInt, _) => return Some(LongDoubleInt),
        (Predefined::TwoReal, _) => return Some(FloatFloat),
        (Predefined::TwoDoublePrecision, _) => return Some(DoubleDouble),
        (_, Class::Signed) => &[I8, I16, I32, I64, I128] as &[Element],
        (_, Class::Unsigned) => &[U8, U16, U32, U64],
        (_, Class::Real) => &[F16, F32, F64, F128],
        (_, Class::Complex) => &[ComplexF16, ComplexF32, ComplexF64, ComplexF128],
        (_, Class::Logical) => &[Logical8, Logical16, Logical32, Logical64, Logical128],
        _ => return None,
    };
    Some(by_width[(named.size() / by_width[0].size()).ilog2() as usize])
}

/// A Rust type that predefined operations can reduce.
pub trait Number: bytemuck::Pod {
    /// The datatype that has the same size and meaning.
    const NAMED: Predefined;
}

macro_rules! numbers {
    ($($type:ty: $named:ident),*) => {
        $(impl Number for $type {
            const NAMED: Predefined = Predefined::$named;
        })*
    };
}

numbers!(i8: Int8, i16: Int16, i32: Int32, i64: Int64, f32: Float, f64: Double);
numbers!(u8: Uint8, u16: Uint16, u32: Uint32, u64: Uint64);
