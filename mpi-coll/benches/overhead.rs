//! The processor time that collectives take, with all ranks simulated on one thread.

#[path = "../tests/simulated/measure.rs"]
#[expect(dead_code, reason = "the lower bounds are about modelled time")]
mod measure;

use criterion::Criterion;

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    for kind in measure::KINDS {
        for (name, per_host, count) in
            [("messages", 1, 1), ("shared", 16, 1), ("shared, 1 MiB", 16, 1 << 17)]
        {
            criterion.bench_function(&format!("{kind:?} on 16 ranks/{name}"), |bencher| {
                bencher.iter(|| measure::cost(kind, 16, per_host, count));
            });
        }
    }
    criterion.final_summary();
}
