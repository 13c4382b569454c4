//! The thread that takes this rank through checkpoints, if `mpiexec` is to save any.

use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::os::fd::{FromRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use mpi_adi::{Error, Result, Settings, error, without_signals};
use mpi_device_ch3::Hold;
use mpi_pmi::{Answer, Client, Cue};

use super::{Device, abort};

/// How often a drained rank looks for calls from ranks that are not.
const LOOK: Duration = Duration::from_millis(1);

static WANTED: AtomicBool = AtomicBool::new(false);

/// Whether this process may be saved, and so may come to have a clock of its own.
pub fn may_be_saved() -> bool {
    WANTED.load(Relaxed)
}

/// The socket on which `mpiexec` gives its cues.
pub(super) struct Line {
    socket: BufReader<UnixStream>,
    partial: String,
}

impl Line {
    /// Takes over the socket if there is one, and gives the settings for a rank with or without.
    pub fn adopt(launcher: &Client, settings: Settings) -> Result<(Option<Self>, Settings)> {
        let number = std::env::var(Cue::VARIABLE).ok().filter(|_| launcher.started_by_ferry());
        let Some(number) = number else {
            // It may have been inherited from an enclosing job.
            return Ok((None, settings.with("FERRY_HOST_OWN_MEMORY_FD", "auto")));
        };
        let is_socket = |fd: &RawFd| {
            // SAFETY: `status` is plain C data, and the calls fail on a descriptor that is not open.
            unsafe {
                let mut status: libc::stat = std::mem::zeroed();
                libc::fstat(*fd, &mut status) == 0
                    && status.st_mode & libc::S_IFMT == libc::S_IFSOCK
                    && libc::fcntl(*fd, libc::F_SETFD, libc::FD_CLOEXEC) == 0
            }
        };
        let fd = number.parse().ok().filter(is_socket).ok_or_else(|| {
            error!(
                Other,
                "descriptor {number}, which mpiexec passed for checkpoints, was closed before MPI started"
            )
        })?;
        // SAFETY: it is open, and was passed for this use alone.
        let socket = BufReader::new(unsafe { UnixStream::from_raw_fd(fd) });
        WANTED.store(true, Relaxed);
        Ok((Some(Self { socket, partial: String::new() }), Device::for_checkpoints(settings)?))
    }

    /// Starts the thread.
    pub fn serve(mut self, device: Arc<Device>, launcher: &'static Client) -> Result<()> {
        let follow = move || {
            // Between checkpoints, a launcher that has gone ends the job in its own way.
            let mut answer = Answer::Ready;
            while let Ok(cue) = self.answer(answer).and_then(|()| self.cue()) {
                answer = match (cue == Cue::Hold).then(|| device.hold()) {
                    None => Answer::Done,
                    Some(Err(error)) => Answer::Refused(error.cause().into()),
                    Some(Ok(hold)) => match self.see_through(hold, launcher) {
                        Ok(()) => Answer::Done,
                        Err(error) => {
                            abort(1, &format!("cannot go on after a checkpoint: {}", error.cause()))
                        }
                    },
                };
            }
        };
        let builder = std::thread::Builder::new().name("ferry-saver".into());
        let started = without_signals(|| builder.spawn(follow));
        started.map(drop).map_err(|error| Error::os("cannot start the checkpoint thread", error))
    }

    /// Follows the cues after `Hold`, and leaves the last unanswered.
    fn see_through(&mut self, mut hold: Hold<'_>, launcher: &Client) -> Result<()> {
        let lost = |error| Error::os("lost mpiexec", error);
        let out_of_turn = |cue| error!(Other, "mpiexec said \"{cue}\" out of turn");
        match self.answer(Answer::Done).and_then(|()| self.cue()).map_err(lost)? {
            Cue::Drain => hold.drain(),
            Cue::Release => return Ok(()),
            cue => return Err(out_of_turn(cue)),
        }
        match self.answer(Answer::Done).and_then(|()| self.cue_while(|| hold.drain())) {
            Ok(Cue::Close) => hold.close(),
            cue => return Err(cue.map_or_else(lost, out_of_turn)),
        }
        let suspension = launcher.suspend()?;
        match self.answer(Answer::Done).and_then(|()| self.cue()).map_err(lost)? {
            Cue::Resume => drop(suspension),
            Cue::Restart(announcement) => suspension.rejoin(&announcement)?,
            cue => return Err(out_of_turn(cue)),
        }
        hold.reopen()
    }

    fn answer(&mut self, answer: Answer) -> io::Result<()> {
        self.socket.get_ref().write_all(format!("{answer}\n").as_bytes())
    }

    fn cue(&mut self) -> io::Result<Cue> {
        self.socket.read_line(&mut self.partial)?;
        let line = std::mem::take(&mut self.partial);
        let line = line.strip_suffix('\n').ok_or(ErrorKind::UnexpectedEof)?;
        Cue::parse(line).ok_or_else(|| io::Error::other(format!("it said {line:?}")))
    }

    fn cue_while(&mut self, mut meanwhile: impl FnMut()) -> io::Result<Cue> {
        self.socket.get_ref().set_read_timeout(Some(LOOK))?;
        loop {
            match self.cue() {
                Err(error) if error.kind() == ErrorKind::WouldBlock => meanwhile(),
                cue => return self.socket.get_ref().set_read_timeout(None).and(cue),
            }
        }
    }
}
