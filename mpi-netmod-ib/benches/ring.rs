//! What it costs a CPU to pass a record through the ring.
#![allow(missing_docs)]

use std::hint::black_box;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use criterion::{Criterion, criterion_group, criterion_main};
use mpi_netmod_ib::ring::{self, Reader, Writer};

fn records(criterion: &mut Criterion) {
    let ring = [const { AtomicU64::new(0) }; ring::WORDS];
    let (mut writer, mut reader) = (Writer::default(), Reader::default());
    for lines in [1, ring::LONGEST] {
        criterion.bench_function(&format!("{lines} lines"), |bencher| {
            bencher.iter(|| {
                let start = writer.claim(lines).expect("the ring is empty") / 8;
                for (index, room) in ring[start..].chunks(8).take(lines).enumerate() {
                    let line = ring::seal(black_box(&[!0; 7]));
                    room.iter().zip(line).for_each(|(room, word)| room.store(word, Relaxed));
                    black_box(reader.line(&ring, index));
                }
                reader.free(&ring, lines);
                writer.learn(reader.tell());
            });
        });
    }
}

criterion_group!(benches, records);
criterion_main!(benches);
