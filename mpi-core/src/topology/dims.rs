//! The most even grid for a number of nodes.

use std::cmp::Reverse;
use std::iter;

use mpi_adi::{Result, error};

/// Fills the zeros in `dims` so that the product of all is `nodes`.
///
/// The new lengths do not rise. They have the least difference between the longest and the
/// shortest, and among such the longest shortest, then the longest second shortest, and so on.
///
/// ```
/// let mut dims = [0, 2, 0, 0];
/// mpi_core::balance_dims(720, &mut dims)?;
/// assert_eq!(dims, [10, 2, 6, 6]);
/// # Ok::<(), mpi_adi::Error>(())
/// ```
pub fn balance_dims(nodes: u32, dims: &mut [u32]) -> Result<()> {
    let mut fixed = dims.iter().filter(|&&len| len > 0);
    let rest = fixed.try_fold(nodes, |rest, &len| rest.is_multiple_of(len).then(|| rest / len));
    let free = dims.iter().filter(|&&len| len == 0).count();
    let Some(rest) = rest.filter(|&rest| rest == 1 || rest > 1 && free > 0) else {
        let dims = &*dims;
        return Err(error!(Dims, "no grid of {nodes} nodes has the dimensions {dims:?}"));
    };
    // A number has under 32 prime factors, so further dimensions get length 1.
    let mut search = Search { divisors: divisors(rest), chosen: Vec::new(), best: None };
    search.extend(rest, free.min(32) as u32);
    let mut lengths = search.best.expect("one long dimension always fits").1.0.into_iter().rev();
    dims.iter_mut().filter(|len| **len == 0).for_each(|len| *len = lengths.next().unwrap_or(1));
    Ok(())
}

/// In rising order.
fn divisors(number: u32) -> Vec<u32> {
    let small = (1..=number.isqrt()).filter(|&divisor| number.is_multiple_of(divisor));
    let mut all: Vec<u32> = small.flat_map(|divisor| [divisor, number / divisor]).collect();
    all.sort_unstable();
    all.dedup();
    all
}

/// Branch and bound over the factorisations that do not rise.
struct Search {
    divisors: Vec<u32>,
    chosen: Vec<u32>,
    /// The spread, and the lengths from the shortest up.
    best: Option<(u32, Reverse<Vec<u32>>)>,
}

impl Search {
    fn extend(&mut self, rest: u32, places: u32) {
        let longest = self.chosen.first().copied();
        let bound = self.chosen.last().copied();
        if rest == 1 {
            let ones = iter::repeat_n(1, places as usize);
            let rising: Vec<u32> = ones.chain(self.chosen.iter().rev().copied()).collect();
            let found = (longest.map_or(0, |longest| longest - rising[0]), Reverse(rising));
            if self.best.as_ref().is_none_or(|best| found < *best) {
                self.best = Some(found);
            }
            return;
        }
        let first = self.divisors.partition_point(|len| len.saturating_pow(places) < rest);
        for index in first..self.divisors.len() {
            let len = self.divisors[index];
            if len > bound.unwrap_or(rest)
                || self.is_hopeless(longest.unwrap_or(len), rest.div_ceil(len), places - 1)
            {
                break;
            }
            if rest.is_multiple_of(len) {
                self.chosen.push(len);
                self.extend(rest / len, places - 1);
                self.chosen.pop();
            }
        }
    }

    /// Whether `rest` is too small to fill `places` with lengths near enough to `longest`.
    fn is_hopeless(&self, longest: u32, rest: u32, places: u32) -> bool {
        self.best.as_ref().is_some_and(|&(spread, _)| {
            longest.saturating_sub(spread).saturating_pow(places) > rest
        })
    }
}
