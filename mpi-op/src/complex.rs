//! The complex product, as Annex G of the C standard defines it.

use crate::loops::Rule;
use crate::real::Real;

/// The rule for a real part followed by an imaginary part.
pub struct ComplexProd;

impl<T: Real> Rule<[T; 2]> for ComplexProd {
    #[inline(always)]
    fn apply(left: [T; 2], right: [T; 2]) -> [T; 2] {
        let result = product(left, right);
        if result.into_iter().all(is_nan) { recover(left, right, result) } else { result }
    }
}

#[inline(always)]
fn product<T: Real>([a, b]: [T; 2], [c, d]: [T; 2]) -> [T; 2] {
    [a * c - b * d, a * d + b * c]
}

fn is_nan<T: Real>(x: T) -> bool {
    x.partial_cmp(&T::ZERO).is_none()
}

fn is_infinite<T: Real>(x: T) -> bool {
    x == T::INFINITY || x == T::ZERO - T::INFINITY
}

/// Finds the direction of a product that is infinite, though the plain formula gave two NaNs.
#[cold]
fn recover<T: Real>(left: [T; 2], right: [T; 2], plain: [T; 2]) -> [T; 2] {
    let infinite = |z: [T; 2]| z.into_iter().any(is_infinite);
    let overflowed = left.into_iter().any(|x| infinite(right.map(|y| x * y)));
    if !(infinite(left) || infinite(right) || overflowed) {
        return plain;
    }
    let direction = |z: [T; 2]| {
        z.map(|x| match x {
            _ if is_nan(x) => T::ZERO,
            _ if is_infinite(x) && x > T::ZERO => T::ONE,
            _ if is_infinite(x) => T::ZERO - T::ONE,
            _ if infinite(z) => x * T::ZERO,
            _ => x,
        })
    };
    product(direction(left), direction(right)).map(|x| x * T::INFINITY)
}
