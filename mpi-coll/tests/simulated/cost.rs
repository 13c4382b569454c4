//! Modelled cost stays within twice the lower bounds.

use mpi_coll::Kind;
use mpi_coll::sim::Model;

use crate::measure::{KINDS, cost, lower_bound};

fn assert_near_bound(kind: Kind, size: usize) {
    let (time, bound) = (cost(kind, size, 1, 1), lower_bound(kind, size));
    assert!(time <= 2 * bound, "{kind:?} on {size} ranks takes {time} ns against {bound}");
}

#[test]
fn small_collectives_grow_with_the_logarithm() {
    let wide = [Kind::Scatter, Kind::Allgather, Kind::Alltoall, Kind::ReduceScatterBlock];
    for size in [2, 3, 5, 9, 31, 33, 200] {
        KINDS.into_iter().chain(wide).for_each(|kind| assert_near_bound(kind, size));
    }
    KINDS.into_iter().for_each(|kind| assert_near_bound(kind, 1025));
}

#[test]
fn an_allreduce_on_16384_ranks() {
    assert_near_bound(Kind::Allreduce, 16_384);
}

#[test]
fn long_collectives_beat_a_tree_which_moves_its_data_four_times() {
    let once = (1 << 20) / Model::default().bandwidth;
    for (kind, size) in [Kind::Bcast, Kind::Reduce, Kind::Allreduce]
        .into_iter()
        .flat_map(|kind| [(kind, 12), (kind, 16)])
    {
        let time = cost(kind, size, 1, 1 << 17);
        assert!(time <= 3 * once, "{kind:?} on {size} ranks takes {time} ns against {once}");
    }
}

#[test]
fn levels_spare_the_network() {
    assert!(cost(Kind::Allreduce, 128, 16, 1) < cost(Kind::Allreduce, 128, 1, 1) * 2 / 3);
}
