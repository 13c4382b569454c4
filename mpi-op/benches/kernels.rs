//! Throughput of the commonest kernels on arrays that fit the first-level cache.

use criterion::{Criterion, Throughput};
use mpi_op::{Element, Kernel, Op};

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let mut group = criterion.benchmark_group("accumulate");
    let (left, mut right) = (vec![0; 8192], vec![0; 8192]);
    group.throughput(Throughput::Bytes(left.len() as u64));
    for (op, element) in [
        (Op::Sum, Element::F64),
        (Op::Max, Element::F32),
        (Op::Sum, Element::I8),
        (Op::Sum, Element::F16),
        (Op::Prod, Element::ComplexF64),
        (Op::MinLoc, Element::DoubleInt),
    ] {
        let kernel = Kernel::new(op, element).unwrap();
        group.bench_function(format!("{op:?}/{element:?}"), |bencher| {
            bencher.iter(|| kernel.accumulate(&left, &mut right));
        });
    }
    group.finish();
    criterion.final_summary();
}
