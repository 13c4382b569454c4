//! Opens a file on ranks that are threads.

use std::path::Path;

use mpi_adi::Result;
use mpi_core::{Info, ThreadJob};
use mpi_device_ch3::Ch3;
use mpi_io::Mode;

pub type File = mpi_io::File<Ch3>;

/// Runs `body` on each rank of a file that starts as `content`; returns what the file holds then.
pub fn with_file(
    ranks: usize,
    content: &[u8],
    hints: &[(&str, String)],
    body: impl Fn(&File, usize) -> Result<()> + Sync,
) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let path: &Path = &folder.path().join("file");
    std::fs::write(path, content).unwrap();
    let mut info = Info::new();
    info.set("ferry_sync_on_close", "false").unwrap();
    hints.iter().for_each(|(key, value)| info.set(key, value).unwrap());
    let job = ThreadJob::new(ranks).run(Ch3::threads, |process| {
        let file = File::open(process.world(), path, Mode::create(), &info)?;
        body(&file, process.world().rank().index())?;
        file.close()
    });
    job.unwrap();
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 1);
    std::fs::read(path).unwrap()
}
