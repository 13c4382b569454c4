//! Packs and unpacks layouts that applications use, whole and in a transport's chunks.

use std::hint::black_box;

use criterion::{Criterion, Throughput};
use mpi_dataloop::{Cursor, Datatype, Error, Order, Predefined, Slab};

const DOUBLE: &Datatype = Datatype::predefined(Predefined::Double);

fn face(edge: usize) -> Result<Datatype, Error> {
    let whole = Slab { size: edge, subsize: edge, start: 0 };
    DOUBLE.subarray(&[whole, whole, Slab { subsize: 2, ..whole }], Order::C)
}

fn layouts() -> Result<[(&'static str, Datatype); 6], Error> {
    let scatter = |i: isize, range: isize| ((i * 40_503) >> 5) % range;
    let record = DOUBLE.hindexed(&[(3, 0), (2, 56)])?.resized(0, 80)?;
    let chosen: Vec<_> = (0..5000).map(|i| 3 * i + scatter(i, 3)).collect();
    let ragged: Vec<_> = (0..5000).map(|i| (1 + scatter(i, 6) as usize, 9 * i)).collect();
    Ok([
        ("strided", DOUBLE.vector(10_000, 1, 3)?),
        ("rows", DOUBLE.vector(200, 100, 128)?),
        ("face", face(80)?),
        ("transpose", DOUBLE.vector(256, 1, 256)?.hvector(256, 1, 8)?),
        ("records", record.indexed_block(1, &chosen)?),
        ("ragged", DOUBLE.indexed(&ragged)?),
    ])
}

fn transfers(criterion: &mut Criterion) {
    for (name, datatype) in layouts().unwrap() {
        let mut cursor = Cursor::new(&datatype, 1, vec![1; datatype.true_ub() as usize]).unwrap();
        let mut group = criterion.benchmark_group(name);
        group.throughput(Throughput::Bytes(datatype.size() as u64));
        for (how, chunk) in [("whole", datatype.size()), ("in 16 KiB", 16 << 10)] {
            let mut packed = vec![2; chunk];
            group.bench_function(format!("pack {how}"), |bencher| {
                bencher.iter(|| {
                    cursor.seek(0);
                    while cursor.pack(black_box(&mut packed)) > 0 {}
                })
            });
            group.bench_function(format!("unpack {how}"), |bencher| {
                bencher.iter(|| {
                    cursor.seek(0);
                    while cursor.unpack(black_box(&packed)) > 0 {}
                })
            });
        }
    }
}

fn constructors(criterion: &mut Criterion) {
    criterion
        .bench_function("make a subarray", |bencher| bencher.iter(|| face(black_box(80)).unwrap()));
    criterion.bench_function("make a billion blocks", |bencher| {
        bencher.iter(|| DOUBLE.vector(black_box(1_000_000_000), 1, 2).unwrap())
    });
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    transfers(&mut criterion);
    constructors(&mut criterion);
    criterion.final_summary();
}
