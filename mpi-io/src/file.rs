//! An open file, and everything about it but moving data.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use mpi_adi::{Device, Result, error};
use mpi_coll::Team;
use mpi_core::{Comm, Info, MEMORY_KINDS_KEY};
use mpi_handles::locked;

use crate::agreement::{agree, on_first, require_same};
use crate::disk::{self, Disk};
use crate::hints::Hints;
use crate::pointer::SharedPointer;
use crate::view::Tiling;
use crate::worker::Worker;
use crate::{Direction, Mode, View};

/// What a seek counts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Whence {
    /// The start of the view.
    Start,
    /// Where the pointer is.
    Current,
    /// The end of the file.
    End,
}

/// One rank's handle of a file that a group has opened.
///
/// A collective method fails on every rank if it fails on one. Dropping a file without
/// [`close`](Self::close) neither syncs nor deletes it.
pub struct File<D: Device> {
    pub(crate) comm: Comm<D>,
    /// For nonblocking collectives, which a thread runs while the program makes others.
    pub(crate) background: Comm<D>,
    pub(crate) disk: Arc<Disk>,
    name: PathBuf,
    pub(crate) mode: Mode,
    pub(crate) shared: SharedPointer,
    pub(crate) state: Mutex<State>,
    /// Apart, so that an independent operation never queues behind one that waits for a peer.
    pub(crate) independent: Worker,
    pub(crate) collective: Worker,
}

pub(crate) struct State {
    pub view: View,
    pub tiling: Tiling,
    /// In etypes.
    pub pointer: u64,
    pub hints: Hints,
    pub atomic: bool,
    /// The split collective that has begun, and what came of it.
    pub split: Option<(Direction, usize)>,
}

impl<D: Device> File<D> {
    /// Collective. The name may start with one of ROMIO's prefixes, such as `ufs:`.
    pub fn open(comm: &Comm<D>, name: impl AsRef<Path>, mode: Mode, info: &Info) -> Result<Self> {
        comm.require_intra()?;
        let (name, background, comm) = (name.as_ref(), comm.dup()?, comm.dup()?);
        require_same(&comm, "the access mode", mode.bits())?;
        mode.check()?;
        let hosts: HashSet<_> =
            comm.group().endpoints().map(|peer| comm.device().host(peer)).collect();
        let mut hints = Hints::new(comm.size().into(), hosts.len() as u64);
        hints.update(info);
        let shared = SharedPointer::new(&comm, hosts.len() == 1)?;

        let first = on_first(&comm, || Disk::open(name, mode, hints.permissions))?;
        let others = || Disk::open(name, Mode { exclusive: false, ..mode }, hints.permissions);
        let opened = first.map_or_else(others, Ok).and_then(|disk| {
            let pointer = if mode.append { disk.size()? } else { 0 };
            if comm.rank().0 == 0 {
                shared.set(pointer);
            }
            Ok((Arc::new(disk), pointer))
        });
        let (disk, pointer) = agree(&comm, opened)?;
        let (view, name) = (View::default(), name.to_owned());
        let state = State {
            tiling: Tiling::of(&view, mode.write)?,
            view,
            pointer,
            hints,
            atomic: false,
            split: None,
        }
        .into();
        let (independent, collective) = Default::default();
        Ok(Self { comm, background, disk, name, mode, shared, state, independent, collective })
    }

    /// Collective. Syncs the file, or deletes it if the mode says so. Nothing is left to do with
    /// it afterwards but to drop it, whatever the result.
    pub fn close(&self) -> Result<()> {
        self.independent.finish();
        self.collective.finish();
        let sync = locked(&self.state).hints.sync_on_close && !self.mode.delete_on_close;
        let mut closed = agree(&self.comm, if sync { self.disk.sync() } else { self.disk.flush() });
        if self.mode.delete_on_close {
            closed = closed.and(on_first(&self.comm, || disk::delete(&self.disk.path)).map(drop));
        }
        closed.and(self.background.close()).and(self.comm.close())
    }

    /// The file's own duplicate of the communicator that opened it.
    pub fn comm(&self) -> &Comm<D> {
        &self.comm
    }

    /// How it was opened.
    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// Collective. Sends every rank's writes to the storage device.
    pub fn sync(&self) -> Result<()> {
        agree(&self.comm, self.disk.sync())
    }

    /// Its size in bytes.
    pub fn size(&self) -> Result<u64> {
        self.disk.size()
    }

    /// Collective. Truncates or extends it.
    pub fn set_size(&self, size: u64) -> Result<()> {
        self.change_size(size, Disk::set_size)
    }

    /// Collective. Reserves storage for the first `size` bytes.
    pub fn preallocate(&self, size: u64) -> Result<()> {
        self.change_size(size, Disk::preallocate)
    }

    fn change_size(&self, size: u64, change: fn(&Disk, u64) -> Result<()>) -> Result<()> {
        self.allow(Direction::Write)?;
        self.allow_random_access()?;
        require_same(&self.comm, "the size", size)?;
        on_first(&self.comm, || change(&self.disk, size)).map(drop)
    }

    pub(crate) fn allow(&self, direction: Direction) -> Result<()> {
        let name = &self.name;
        match direction {
            _ if self.mode.allows(direction) => Ok(()),
            Direction::Read => Err(error!(Access, "{name:?} is open for writing only")),
            Direction::Write => Err(error!(ReadOnly, "{name:?} is open for reading only")),
        }
    }

    pub(crate) fn allow_random_access(&self) -> Result<()> {
        if self.mode.sequential {
            return Err(error!(
                UnsupportedOperation,
                "{:?} is open with MPI_MODE_SEQUENTIAL", self.name
            ));
        }
        Ok(())
    }

    /// Takes the hints in `info` that it knows, and keeps its other hints.
    pub fn set_hints(&self, info: &Info) {
        locked(&self.state).hints.update(info);
    }

    /// The hints in force.
    pub fn hints(&self) -> Info {
        let mut all = locked(&self.state).hints.report();
        all.push((MEMORY_KINDS_KEY, self.comm.memory_kinds().into()));
        all.push(("filename", self.name.display().to_string()));
        let mut info = Info::new();
        // A name too long for a value is left out.
        all.iter().for_each(|(key, value)| _ = info.set(key, value));
        info
    }

    /// Collective. In atomic mode, accesses that overlap happen one after the other.
    pub fn set_atomic(&self, atomic: bool) -> Result<()> {
        require_same(&self.comm, "the atomicity", atomic.into())?;
        locked(&self.state).atomic = atomic;
        Ok(())
    }

    /// Whether it is in atomic mode.
    pub fn is_atomic(&self) -> bool {
        locked(&self.state).atomic
    }

    /// Collective. Also puts both pointers at the start of the view.
    pub fn set_view(&self, view: View) -> Result<()> {
        let tiling = agree(
            &self.comm,
            self.require_no_split().and_then(|()| Tiling::of(&view, self.mode.write)),
        )?;
        on_first(&self.comm, || {
            self.shared.set(0);
            Ok(())
        })?;
        let mut state = locked(&self.state);
        (state.view, state.tiling, state.pointer) = (view, tiling, 0);
        Ok(())
    }

    /// This rank's view.
    pub fn view(&self) -> View {
        locked(&self.state).view.clone()
    }

    /// Collective. The byte at which the shared pointer stands once all have called:
    /// `MPI_DISPLACEMENT_CURRENT`.
    pub fn current_displacement(&self) -> Result<u64> {
        self.comm.barrier()?;
        agree(&self.comm, self.shared_position().and_then(|position| self.byte_offset(position)))
    }

    /// The byte of the file at which an etype of the view starts.
    pub fn byte_offset(&self, etype: u64) -> Result<u64> {
        locked(&self.state).tiling.offset_of(etype)
    }

    /// Where this rank's pointer stands, in etypes.
    pub fn position(&self) -> Result<u64> {
        self.allow_random_access()?;
        Ok(locked(&self.state).pointer)
    }

    /// Where the shared pointer stands, in etypes.
    pub fn shared_position(&self) -> Result<u64> {
        self.shared.advance(&self.comm, 0)
    }

    fn target(&self, state: &State, current: u64, offset: i64, whence: Whence) -> Result<u64> {
        let from = match whence {
            Whence::Start => 0,
            Whence::Current => current,
            Whence::End => state.tiling.end(self.size()?),
        };
        let target = i64::try_from(from).ok().and_then(|from| from.checked_add(offset));
        let target = target.and_then(|target| u64::try_from(target).ok());
        target.ok_or_else(|| error!(Arg, "{offset} etypes from etype {from} is outside the view"))
    }

    /// Moves this rank's pointer by `offset` etypes.
    pub fn seek(&self, offset: i64, whence: Whence) -> Result<()> {
        self.allow_random_access()?;
        let mut state = locked(&self.state);
        state.pointer = self.target(&state, state.pointer, offset, whence)?;
        Ok(())
    }

    /// Collective. Moves the shared pointer by `offset` etypes.
    pub fn seek_shared(&self, offset: i64, whence: Whence) -> Result<()> {
        self.allow_random_access()?;
        require_same(&self.comm, "the offset", (offset as u64).rotate_left(2) ^ whence as u64)?;
        let seek = || {
            let target = self.target(&locked(&self.state), self.shared_position()?, offset, whence);
            target.map(|target| self.shared.set(target))
        };
        on_first(&self.comm, seek).map(drop)
    }
}
