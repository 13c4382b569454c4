//! The copies, within one core, between a page-aligned stage and buffers as `malloc` gives them.

use criterion::{Criterion, Throughput};
use mpi_adi::copy;

const MOST: usize = 1 << 20;

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let mut group = criterion.benchmark_group("copy");
    let mut memory = vec![1u8; 4 * MOST];
    let stage = memory.as_mut_ptr().map_addr(|start| start.next_multiple_of(4096));
    let [from, to] = [1, 2].map(|nth| stage.wrapping_add(nth * MOST + 16));
    for len in [256, 16 << 10, MOST] {
        group.throughput(Throughput::Bytes(len as u64));
        let mut time = |name, run: &dyn Fn()| {
            group.bench_function(format!("{name}/{len}"), |bencher| bencher.iter(run));
        };
        // SAFETY: the three ranges are apart, and within `memory`.
        unsafe {
            time("libc", &|| std::ptr::copy_nonoverlapping(stage, std::hint::black_box(to), len));
            time("cached", &|| copy::cached(stage, to, len));
            time("streaming", &|| copy::streaming(from, stage, len));
            time("relay", &|| copy::relay(from, stage, to, len));
        }
    }
    group.finish();
    criterion.final_summary();
}
