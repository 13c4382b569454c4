//! Times a message's life with a given number of sends under way.

use std::hint::black_box;

use criterion::Criterion;
use mpi_bsend::Arena;

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let mut buffer = vec![0; 1 << 20];
    for (name, mut arena) in
        [("attached", Arena::new(&mut buffer)), ("automatic", Arena::automatic())]
    {
        let mut sent = 0_u64;
        for window in [1, 64] {
            criterion.bench_function(&format!("{name}/{window} under way"), |b| {
                b.iter(|| {
                    sent += 1;
                    let message = arena.reserve(black_box(256), |send| *send + window <= sent);
                    arena.activate(message.unwrap(), sent);
                })
            });
        }
    }
    criterion.final_summary();
}
