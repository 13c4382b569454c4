//! Times writing and reading a file in the page cache, whole and through a view with holes.

use criterion::Criterion;
use mpi_core::{Info, ThreadJob};
use mpi_dataloop::{Datatype, Predefined};
use mpi_device_ch3::Ch3;
use mpi_io::{At, File, Mode, View};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    ThreadJob::new(1).run(Ch3::threads, |process| {
        let mut criterion = Criterion::default().configure_from_args();
        let file =
            File::open(process.world(), folder.path().join("file"), Mode::create(), &Info::new())?;
        let (etype, start) = (Datatype::from(Predefined::Double), At::Offset(0));
        for (name, count, extent) in
            [("64 bytes", 8, 512), ("1 MiB", 1 << 17, 512), ("1 MiB with holes", 1 << 17, 1024)]
        {
            let filetype =
                etype.vector(1, 64, 64).and_then(|block| block.resized(0, extent)).unwrap();
            file.set_view(View { etype: etype.clone(), filetype, ..View::default() })?;
            let (mut data, mut group) = (vec![1.0_f64; count], criterion.benchmark_group(name));
            group.bench_function("write", |b| b.iter(|| file.write(start, &data).unwrap()));
            group.bench_function("read", |b| b.iter(|| file.read(start, &mut data).unwrap()));
        }
        criterion.final_summary();
        file.close()
    })?;
    Ok(())
}
