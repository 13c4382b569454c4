//! The cost of a frame when no cache line has to travel.

#![allow(missing_docs)]

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use mpi_adi::Header;
use mpi_shm::{Flow, Host, HostMemory, MAX_PAYLOAD};

fn send_and_poll(criterion: &mut Criterion) {
    let host = Host::join(HostMemory::create(1).unwrap(), 0);
    let (mut sender, mut inbox) = (host.sender(0, 0), host.inbox(0));
    let mut group = criterion.benchmark_group("send and poll");
    for len in [8, 256, 4096, MAX_PAYLOAD] {
        let payload = vec![1; len];
        group.throughput(Throughput::Bytes(len as u64)).bench_function(
            len.to_string(),
            |bencher| {
                bencher.iter(|| {
                    sender.try_send_bytes(Header::default(), &payload);
                    inbox.poll(|frame| {
                        black_box(frame);
                        Flow::Taken
                    })
                });
            },
        );
    }
}

criterion_group!(benches, send_and_poll);
criterion_main!(benches);
