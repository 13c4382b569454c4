//! What a job has added to its files since its checkpoint, which a restart must cut off.
//!
//! Each tail is kept beside its file until every rank is back, so a restart that fails loses nothing.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::store;

#[derive(Debug, Serialize, Deserialize)]
pub struct Tail {
    file: PathBuf,
    /// Where in the file it starts.
    start: u64,
    bytes: u64,
    copy: PathBuf,
}

/// Copies the tail of each file that is longer than it was, and changes none of them. All hosts of
/// a restart give the same `mark`, so the first to make a copy has a shared file to itself.
pub fn set_aside(lengths: &BTreeMap<PathBuf, u64>, mark: u64) -> Result<Vec<Tail>> {
    let mut tails = Vec::new();
    for (file, &start) in lengths {
        let mut copy = file.clone().into_os_string();
        copy.push(format!(".ferry-tail-{start}-{mark}"));
        let copy = PathBuf::from(copy);
        match copy_tail(file, start, &copy) {
            Ok(None) => {}
            Ok(Some(bytes)) => tails.push(Tail { file: file.clone(), start, bytes, copy }),
            Err(error) => {
                let copies = tails.iter().map(|tail| &tail.copy).chain([&copy]);
                copies.for_each(|copy| _ = fs::remove_file(copy));
                let (file, copy) = (file.display(), copy.display());
                return Err(error.context(format!("cannot keep the end of {file} in {copy}")));
            }
        }
    }
    Ok(tails)
}

fn copy_tail(path: &Path, start: u64, to: &Path) -> Result<Option<u64>> {
    let mut file = File::open(path)?;
    if file.metadata()?.len() <= start {
        return Ok(None);
    }
    let mut copy = match store::create_private(to) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(None),
        copy => copy?,
    };
    file.seek(SeekFrom::Start(start))?;
    let bytes = io::copy(&mut file, &mut copy)?;
    copy.sync_all()?;
    to.parent().into_iter().try_for_each(store::sync)?;
    Ok(Some(bytes))
}

impl Tail {
    pub fn cut(&self) -> Result<()> {
        let file = File::options().write(true).open(&self.file);
        file.and_then(|file| file.set_len(self.start).and_then(|()| file.sync_all())).with_context(
            || format!("cannot cut {} back to {} bytes", self.file.display(), self.start),
        )
    }

    /// Gives the tail up, and returns what to tell the user.
    pub fn discard(self) -> String {
        _ = fs::remove_file(&self.copy);
        let (file, start) = (self.file.display(), self.start);
        format!("cut {file} from {} bytes to the {start} that it had then", start + self.bytes)
    }

    /// Undoes the cut, if there was one.
    pub fn put_back(self) -> Result<()> {
        let put = || -> Result<()> {
            let length = File::open(&self.file)?.metadata()?.len();
            if length != self.start + self.bytes {
                ensure!(length == self.start, "the file has changed");
                let mut file = File::options().append(true).open(&self.file)?;
                io::copy(&mut File::open(&self.copy)?, &mut file)?;
                file.sync_all()?;
            }
            Ok(fs::remove_file(&self.copy)?)
        };
        let (file, copy) = (self.file.display(), self.copy.display());
        put().with_context(|| format!("cannot put back the end of {file}, which is in {copy}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_host_cuts_a_shared_file_and_can_undo_it() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        let (lengths, text) = ([(path.clone(), 3)].into(), || fs::read_to_string(&path).unwrap());
        fs::write(&path, "oldnew").unwrap();
        let tail = set_aside(&lengths, 1).unwrap().remove(0);
        assert!(set_aside(&lengths, 1).unwrap().is_empty());
        tail.cut().unwrap();
        assert_eq!(text(), "old");
        tail.put_back().unwrap();
        assert_eq!((&*text(), folder.path().read_dir().unwrap().count()), ("oldnew", 1));

        let tail = set_aside(&lengths, 2).unwrap().remove(0);
        tail.cut().unwrap();
        fs::write(&path, "else").unwrap();
        assert!(tail.put_back().is_err());
        assert_eq!(fs::read(folder.path().join("out.ferry-tail-3-2")).unwrap(), b"new");
    }

    #[test]
    fn a_failure_leaves_no_copies() {
        let folder = tempfile::tempdir().unwrap();
        let lengths = ["here", "missing"].map(|name| (folder.path().join(name), 0));
        fs::write(&lengths[0].0, "new").unwrap();
        assert!(set_aside(&lengths.into(), 1).is_err());
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }
}
