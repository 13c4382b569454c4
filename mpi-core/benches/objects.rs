//! Times the local work of looking up ranks and making communicators.

use std::hint::black_box;

use criterion::Criterion;
use mpi_adi::{Endpoint, Rank};
use mpi_core::{Group, ThreadJob, balance_dims};
use mpi_device_ch3::Ch3;

fn groups(criterion: &mut Criterion) {
    let regular = Group::consecutive(Endpoint(0), 1 << 20);
    let scattered: Group =
        (0..1 << 20).map(|rank: u32| Endpoint(rank.reverse_bits() >> 12)).collect();
    for (name, group) in [("regular", regular), ("scattered", scattered)] {
        criterion.bench_function(&format!("endpoint/{name}"), |b| {
            b.iter(|| group.endpoint(black_box(Rank(77))))
        });
        criterion.bench_function(&format!("rank_of/{name}"), |b| {
            b.iter(|| group.rank_of(black_box(Endpoint(77))))
        });
    }
    criterion.bench_function("balance_dims", |b| {
        b.iter(|| balance_dims(black_box(147_456), &mut [0; 4]))
    });
}

fn main() {
    let ran = ThreadJob::new(1).run(Ch3::threads, |process| {
        let (world, mut criterion) = (process.world(), Criterion::default().configure_from_args());
        groups(&mut criterion);
        criterion.bench_function("dup", |b| b.iter(|| world.dup()));
        criterion.bench_function("split", |b| b.iter(|| world.split(Some(0), 0)));
        criterion.final_summary();
        Ok(())
    });
    ran.expect("one rank needs little");
}
