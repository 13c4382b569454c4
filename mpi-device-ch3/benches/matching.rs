//! The cost of matching when receives are posted in the opposite order to their messages.

#![allow(missing_docs)]

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use mpi_adi::{ContextId, Pattern, Rank, Tag};
use mpi_device_ch3::Matcher;

fn reversed(criterion: &mut Criterion) {
    let pattern = |tag| Pattern::new(ContextId(0), Some(Rank(0)), Some(Tag(tag)));
    let mut group = criterion.benchmark_group("post and match");
    for depth in [1, 8, 64, 4096] {
        let mut matcher = Matcher::<u32, ()>::default();
        group.throughput(Throughput::Elements(depth.into())).bench_function(
            depth.to_string(),
            |bencher| {
                bencher.iter(|| {
                    (0..depth).for_each(|tag| matcher.post(pattern(tag), tag));
                    (0..depth).rev().filter_map(|tag| matcher.take_posted(pattern(tag))).count()
                });
            },
        );
    }
}

criterion_group!(benches, reversed);
criterion_main!(benches);
