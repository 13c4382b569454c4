//! Times reading, replacing and duplicating attributes.

use std::hint::black_box;

use criterion::Criterion;
use mpi_attr::foreign::{Convention, Copier, Foreign, Owner};
use mpi_attr::{Attributes, Keyvals, Kind, Value};

const OWNER: Owner<i32> = Owner { c: 0, fortran: 0 };

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    for count in [4, 32] {
        let keyvals = Keyvals::new();
        let list = Attributes::new(&keyvals, Kind::Comm);
        for i in 0..count {
            // SAFETY: there are no functions to call.
            let dup =
                unsafe { Foreign::new(Convention::C(Copier::Dup, None, std::ptr::null_mut())) };
            list.set(OWNER, keyvals.create(Kind::Comm, dup).unwrap(), Value::Address(i)).unwrap();
        }
        let keys = list.keys();
        let mut group = criterion.benchmark_group(format!("{count} attributes"));
        group.bench_function("read each", |b| {
            b.iter(|| keys.iter().all(|&key| black_box(list.read(key, Value::to_c)).is_ok()))
        });
        group.bench_function("copy and clear", |b| {
            b.iter(|| {
                let copy = Attributes::new(&keyvals, Kind::Comm);
                list.copy_to(OWNER, &copy, OWNER).and(copy.clear(OWNER)).unwrap();
            })
        });
        group.bench_function("replace one", |b| {
            b.iter(|| list.set(OWNER, keys[0], Value::Address(1)))
        });
    }
    criterion.final_summary();
}
