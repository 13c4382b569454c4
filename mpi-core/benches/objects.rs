//! Times the local work of looking up ranks and making communicators.

use std::hint::black_box;

use criterion::{Criterion, criterion_group, criterion_main};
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

fn comms(criterion: &mut Criterion) {
    let criterion = std::sync::Mutex::new(criterion);
    let ran = ThreadJob::new(1).run(Ch3::threads, |process| {
        let (world, mut criterion) = (process.world(), criterion.lock().unwrap());
        criterion.bench_function("dup", |b| b.iter(|| world.dup()));
        criterion.bench_function("split", |b| b.iter(|| world.split(Some(0), 0)));
        Ok(())
    });
    ran.unwrap();
}

criterion_group!(benches, groups, comms);
criterion_main!(benches);
