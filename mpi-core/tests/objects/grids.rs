//! Grid arithmetic against exhaustive search.

use std::cmp::Reverse;

use mpi_adi::Rank;
use mpi_core::{Axis, Cartesian, balance_dims};
use proptest::prelude::*;

/// Every way to write `nodes` as `places` factors that do not rise, from `most` down.
fn factorisations(nodes: u32, places: usize, most: u32) -> Vec<Vec<u32>> {
    if places == 0 {
        return if nodes == 1 { vec![vec![]] } else { vec![] };
    }
    let firsts = (1..=most.min(nodes)).filter(|&first| nodes.is_multiple_of(first));
    let rests = |first| {
        factorisations(nodes / first, places - 1, first)
            .into_iter()
            .map(move |rest| [vec![first], rest].concat())
    };
    firsts.flat_map(rests).collect()
}

#[test]
fn no_grid_is_more_even_than_the_one_chosen() {
    let score = |dims: &Vec<u32>| {
        (dims[0] - dims[dims.len() - 1], Reverse(dims.iter().rev().copied().collect::<Vec<_>>()))
    };
    for (nodes, places) in
        (1..=800).chain([5040]).flat_map(|nodes| (1..=5).map(move |places| (nodes, places)))
    {
        let (all, mut dims) = (factorisations(nodes, places, nodes), vec![0; places]);
        balance_dims(nodes, &mut dims).unwrap();
        assert!(all.contains(&dims), "{nodes}: {dims:?}");
        assert_eq!(Some(score(&dims)), all.iter().map(score).min(), "{nodes}: {dims:?}");
    }
}

#[test]
fn the_hardest_sizes_are_balanced() {
    // The first has the most divisors below 2^31, and the last is prime.
    for nodes in [2_095_133_040, 1 << 30, 1_999_999_872, i32::MAX as u32] {
        for places in [2, 3, 6, 9, 14, 1000] {
            let mut dims = vec![0; places];
            balance_dims(nodes, &mut dims).unwrap();
            assert_eq!(dims.iter().product::<u32>(), nodes);
        }
    }
    assert!(balance_dims(7, &mut [2, 0]).is_err() && balance_dims(8, &mut [2, 2]).is_err());
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_shift_moves_one_coordinate(axes in prop::collection::vec((1..5u32, any::<bool>()), 1..4), steps in -9..9i32) {
        let grid = Cartesian::new(axes.iter().map(|&(len, periodic)| Axis { len, periodic }).collect()).unwrap();
        let mut previous = None;
        for rank in (0..grid.nodes()).map(Rank) {
            let place: Vec<i32> = grid.coordinates(rank).unwrap().map(|number| number as i32).collect();
            prop_assert_eq!(grid.rank(&place), Ok(rank));
            for axis in 0..axes.len() {
                let moved = [-steps, steps].map(|steps| {
                    let mut place = place.clone();
                    place[axis] += steps;
                    grid.rank(&place).ok()
                });
                prop_assert_eq!(grid.shift(rank, axis, steps), Ok(moved));
            }
            prop_assert!(previous.replace(place.clone()) < Some(place), "the order is row-major");
        }
    }
}
