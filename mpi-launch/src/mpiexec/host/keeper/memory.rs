//! The shared memory of ranks that can be saved.
//!
//! CRIU would put a whole `memfd` into the images of each rank that maps it, but it can be told to
//! leave a file alone. So the memory is a nameless file, which is saved here, once, without its holes.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::os::fd::OwnedFd;
use std::path::Path;

use anyhow::{Context, Result};
use rustix::fs::{self, Mode, OFlags};
use rustix::io::Errno;
use rustix::mount::{self, FsMountFlags, FsOpenFlags, MountAttrFlags};

use crate::checkpoint::store;

/// A file system in memory.
pub struct Source(OwnedFd);

impl Source {
    /// One that is mounted nowhere and has no limit or, for want of the privilege, `/dev/shm`.
    pub fn open() -> Result<Self> {
        let own = || {
            let system = mount::fsopen("tmpfs", FsOpenFlags::FSOPEN_CLOEXEC)?;
            mount::fsconfig_set_string(&system, "size", "0")?;
            mount::fsconfig_create(&system)?;
            mount::fsmount(&system, FsMountFlags::FSMOUNT_CLOEXEC, MountAttrFlags::empty())
        };
        let common = |_| fs::open("/dev/shm", OFlags::PATH | OFlags::CLOEXEC, Mode::empty());
        own().or_else(common).map(Self).context("cannot open /dev/shm")
    }

    pub fn create(&self) -> Result<File> {
        let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
        let file = fs::openat(&self.0, ".", flags, Mode::RUSR | Mode::WUSR);
        file.map(File::from).context("cannot create shared memory")
    }
}

/// Writes the size, then the offset, length and bytes of each run that is no hole.
pub fn save(mut memory: &File, path: &Path) -> Result<()> {
    let mut write = || -> io::Result<()> {
        let mut image = BufWriter::new(store::create_private(path)?);
        image.write_all(&memory.metadata()?.len().to_le_bytes())?;
        let mut end = 0;
        loop {
            let start = match fs::seek(memory, fs::SeekFrom::Data(end)) {
                Err(Errno::NXIO) => return image.flush(),
                start => start?,
            };
            end = fs::seek(memory, fs::SeekFrom::Hole(start))?;
            image.write_all([start, end - start].map(u64::to_le_bytes).as_flattened())?;
            memory.seek(SeekFrom::Start(start))?;
            io::copy(&mut memory.take(end - start), &mut image)?;
        }
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

pub fn load(mut memory: &File, path: &Path) -> Result<()> {
    fn number(image: &mut impl Read) -> io::Result<u64> {
        let mut bytes = [0; 8];
        image.read_exact(&mut bytes).map(|()| u64::from_le_bytes(bytes))
    }
    let mut read = || -> io::Result<()> {
        let mut image = BufReader::new(File::open(path)?);
        memory.set_len(number(&mut image)?)?;
        while !image.fill_buf()?.is_empty() {
            let (start, length) = (number(&mut image)?, number(&mut image)?);
            memory.seek(SeekFrom::Start(start))?;
            io::copy(&mut (&mut image).take(length), &mut memory)?;
        }
        Ok(())
    };
    read().with_context(|| format!("cannot load {} into shared memory", path.display()))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::FileExt;

    use super::*;

    #[test]
    fn a_vast_sparse_file_comes_back_from_an_image_of_version_1() {
        let (source, folder) = (Source::open().unwrap(), tempfile::tempdir().unwrap());
        let [saved, loaded] = [(); 2].map(|()| source.create().unwrap());
        let (path, run) = (folder.path().join("memory.img"), [7; 1 << 16]);
        saved.set_len(1 << 60).unwrap();
        saved.write_all_at(&run, 1 << 40).unwrap();
        save(&saved, &path).unwrap();
        let image = std::fs::read(&path).unwrap();
        assert_eq!(&image[..16], [1 << 60, 1 << 40].map(u64::to_le_bytes).as_flattened());
        // Huge pages make the run longer.
        assert_eq!(image[16..24], (image.len() as u64 - 24).to_le_bytes());

        load(&loaded, &path).unwrap();
        let mut bytes = [1; 2 << 16];
        loaded.read_exact_at(&mut bytes, (1 << 40) - (1 << 16)).unwrap();
        assert!(bytes == [[0; 1 << 16], run].as_flattened());
        assert_eq!(loaded.metadata().unwrap().len(), 1 << 60);
    }
}
