//! Tests of point-to-point communication and requests, with ranks as threads.

mod messages;
mod requests;
mod spread;

use mpi_adi::Result;
use mpi_core::ThreadJob;
use mpi_device_ch3::Ch3;

type Comm = mpi_core::Comm<Ch3>;

fn run<T: Send>(ranks: usize, body: impl Fn(&Comm) -> Result<T> + Sync) -> Vec<T> {
    ThreadJob::new(ranks).run(Ch3::threads, |process| body(process.world())).unwrap()
}
