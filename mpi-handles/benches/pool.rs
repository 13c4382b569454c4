//! Times each call of a pool, on direct and on indirect slots.

use std::hint::black_box;

use criterion::Criterion;
use mpi_handles::{Kind, Pool};

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    for (storage, others) in [("direct", 0), ("indirect", 100_000)] {
        let pool = Pool::new(Kind::Request);
        let handle = (0..=others).map(|i| pool.insert(i).unwrap()).last().unwrap();
        let mut group = criterion.benchmark_group(storage);
        group.bench_function("look up", |b| b.iter(|| pool.as_ptr(black_box(handle)).ok()));
        group.bench_function("acquire", |b| b.iter(|| pool.acquire(black_box(handle)).is_ok()));
        group.bench_function("insert and remove", |b| {
            b.iter(|| pool.remove(black_box(pool.insert(1_u64).unwrap())).is_ok())
        });
    }
    criterion.final_summary();
}
