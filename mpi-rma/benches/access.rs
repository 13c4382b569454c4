//! Times accesses to mapped memory, each with its flush.

use std::hint::black_box;

use criterion::Criterion;
use mpi_adi::Rank;
use mpi_core::{Info, ThreadJob};
use mpi_dataloop::Predefined;
use mpi_device_ch3::Ch3;
use mpi_op::Op;
use mpi_rma::{Update, Windows};

fn main() -> mpi_adi::Result<()> {
    let timed = ThreadJob::new(1).run(Ch3::threads, |process| {
        let mut criterion = Criterion::default().configure_from_args();
        let window =
            Windows::new(process.device()).allocate(process.world(), 1 << 17, 8, &Info::new())?;
        let sum = Update::new(Op::Sum, Predefined::Double)?;
        window.lock_all(false)?;
        for count in [1, 1 << 14] {
            let (mut data, target) = (vec![1.0_f64; count], black_box(Rank(0)));
            let flush = |()| window.flush(target);
            let mut group = criterion.benchmark_group(format!("{count} doubles"));
            group
                .bench_function("put", |b| b.iter(|| window.put(&data, target, 0).and_then(flush)));
            group.bench_function("get", |b| {
                b.iter(|| window.get(&mut data, target, 0).and_then(flush))
            });
            group.bench_function("sum", |b| {
                b.iter(|| window.accumulate(&data, target, 0, sum).and_then(flush))
            });
        }
        criterion.final_summary();
        window.unlock_all().and_then(|()| window.close())
    });
    timed.map(drop)
}
