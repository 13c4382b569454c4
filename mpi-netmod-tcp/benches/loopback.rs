//! Frames from one netmod to another over the loopback interface, both driven by one thread.

#![allow(missing_docs)]

#[path = "../tests/tcp/job.rs"]
mod job;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use mpi_adi::{Endpoint, Header, Netmod, Settings};

fn bursts(criterion: &mut Criterion) {
    let (_, [sender, receiver]) = job::job(&Settings::default());
    let mut group = criterion.benchmark_group("burst");
    for (frames, len) in [(1, 8), (64, 8), (1, 64 << 10)] {
        let payload = vec![1; len];
        group.throughput(Throughput::Elements(frames));
        group.bench_function(format!("{frames} of {len} bytes"), |bencher| {
            bencher.iter(|| {
                for _ in 0..frames {
                    assert!(sender.tcp.try_send_bytes(Endpoint(1), Header::default(), &payload));
                }
                let mut arrived = 0;
                while arrived < frames {
                    sender.tcp.flush();
                    receiver.tcp.poll(&mut |_| arrived += 1);
                }
            });
        });
    }
}

criterion_group!(benches, bursts);
criterion_main!(benches);
