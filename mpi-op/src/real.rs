//! Floating-point types, including those that stable Rust lacks.

use std::arch::asm;
use std::cmp::Ordering;
use std::ops::{Add, Mul, Sub};

/// What a complex product needs of its parts.
pub trait Real:
    Copy + PartialOrd + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self>
{
    const ZERO: Self;
    const ONE: Self;
    const INFINITY: Self;
}

macro_rules! real {
    ($type:ty, $zero:expr, $one:expr, $infinity:expr) => {
        impl Real for $type {
            const ZERO: Self = $zero;
            const ONE: Self = $one;
            const INFINITY: Self = $infinity;
        }
    };
}

real!(f32, 0.0, 1.0, f32::INFINITY);
real!(f64, 0.0, 1.0, f64::INFINITY);

/// Defines a format of `$bits` bits kept in 16 bytes, which orders as sign and magnitude.
macro_rules! wide_format {
    ($(#[$doc:meta])* $name:ident, $bits:literal, $one:expr, $infinity:expr) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub struct $name(u128);

        real!($name, $name(0), $name($one), $name($infinity));

        impl PartialOrd for $name {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                let key = |bits: u128| {
                    let sign = 1 << ($bits - 1);
                    let magnitude = (bits & (sign - 1)) as i128;
                    let key = if bits & sign == 0 { magnitude } else { -magnitude };
                    (magnitude <= $infinity).then_some(key)
                };
                Some(key(self.0)?.cmp(&key(other.0)?))
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.partial_cmp(other) == Some(Ordering::Equal)
            }
        }
    };
}

/// Calls the compiler runtime, whose vector-register arguments `extern "C"` cannot describe.
macro_rules! quad_operator {
    ($type:ty, $trait:ident, $method:ident, $routine:ident) => {
        impl $trait for $type {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                #[cfg(target_arch = "aarch64")]
                use std::arch::aarch64::uint8x16_t as Register;
                #[cfg(target_arch = "x86_64")]
                use std::arch::x86_64::__m128i as Register;
                unsafe extern "C" {
                    fn $routine();
                }
                let routine: unsafe extern "C" fn() = $routine;
                // SAFETY: any 128 bits are valid in either type. The routine follows the C
                // convention, taking two vector registers and returning in the first.
                unsafe {
                    let [mut a, b] = std::mem::transmute::<[Self; 2], [Register; 2]>([self, other]);
                    #[cfg(target_arch = "x86_64")]
                    asm!("call {}", in(reg) routine, inout("xmm0") a, in("xmm1") b, clobber_abi("C"));
                    #[cfg(target_arch = "aarch64")]
                    asm!("blr {}", in(reg) routine, inout("v0") a, in("v1") b, clobber_abi("C"));
                    std::mem::transmute::<Register, Self>(a)
                }
            }
        }
    };
}

macro_rules! binary128 {
    ($(#[$doc:meta])* $name:ident) => {
        wide_format!($(#[$doc])* $name, 128, 0x3fff << 112, 0x7fff << 112);
        quad_operator!($name, Add, add, __addtf3);
        quad_operator!($name, Sub, sub, __subtf3);
        quad_operator!($name, Mul, mul, __multf3);
    };
}

binary128! {
    /// IEEE binary128.
    Quad
}

#[cfg(target_arch = "aarch64")]
binary128! {
    /// C's `long double`.
    Extended
}

#[cfg(target_arch = "x86_64")]
wide_format! {
    /// C's `long double`: the x87's 80 bits, then six bytes of padding.
    Extended, 80, 0x3fff_8000 << 48, 0x7fff_8000 << 48
}

macro_rules! x87_operator {
    ($trait:ident, $method:ident, $instruction:literal) => {
        #[cfg(target_arch = "x86_64")]
        impl $trait for Extended {
            type Output = Extended;

            fn $method(self, other: Extended) -> Extended {
                let mut result = Extended(0);
                // SAFETY: reads and writes ten bytes of locals, and leaves the x87 stack empty.
                unsafe {
                    asm!(
                        "fld tbyte ptr [{}]", "fld tbyte ptr [{}]", $instruction, "fstp tbyte ptr [{}]",
                        in(reg) &self, in(reg) &other, in(reg) &mut result,
                        out("st(0)") _, out("st(1)") _, out("st(2)") _, out("st(3)") _,
                        out("st(4)") _, out("st(5)") _, out("st(6)") _, out("st(7)") _,
                        options(nostack),
                    );
                }
                result
            }
        }
    };
}

x87_operator!(Add, add, "faddp st(1), st");
x87_operator!(Sub, sub, "fsubp st(1), st");
x87_operator!(Mul, mul, "fmulp st(1), st");
