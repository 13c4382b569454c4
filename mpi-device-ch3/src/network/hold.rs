//! Holds a rank at a safe point for a checkpoint, and takes its network down and up again.
//!
//! Only lane 0 uses the network, so its lock is the safe point, and the program need not make a
//! call. Frames in shared memory stay where they are, to be saved with that memory.

use std::sync::MutexGuard;
use std::time::Duration;

use mpi_adi::{Netmod, Pausable, Result, Settings, error};
use mpi_handles::{BiasedGuard, locked};
use mpi_shm::Host;

use super::{TRANSPORTS, Transports};
use crate::Ch3;
use crate::lane::Lane;
use crate::peers::Peers;

/// The pause between polls that find nothing.
const REST: Duration = Duration::from_micros(100);

/// Keeps a rank from using its network and from closing. Dropping it lets the rank go on.
///
/// Every rank of the job takes these steps, or none of them:
/// 1. [`drain`](Self::drain), again and again until each rank has done so once;
/// 2. [`close`](Self::close), after which the rank has no socket;
/// 3. [`reopen`](Self::reopen), once each rank has closed.
pub struct Hold<'a> {
    peers: &'a Peers,
    lane: BiasedGuard<'a, Lane>,
    /// Keeps other threads from opening a port.
    _settings: MutexGuard<'a, Settings>,
    _closed: MutexGuard<'a, bool>,
}

impl Ch3 {
    /// The settings for a device that is to be held: they leave it TCP alone between hosts, unless
    /// they forbid that.
    pub fn for_checkpoints(settings: Settings) -> Result<Settings> {
        let name = TRANSPORTS.declaration.name;
        Ok(match TRANSPORTS.get(&settings)? {
            Transports { tcp: false, .. } => settings,
            Transports { shm, .. } => settings.with(name, if shm { "shm,tcp" } else { "tcp" }),
        })
    }

    /// Holds the rank, unless it has state that a checkpoint cannot save. It waits for no peer.
    pub fn hold(&self) -> Result<Hold<'_>> {
        let network = &self.peers.network;
        let closed = locked(&network.closed);
        let settings = locked(&network.settings);
        if *closed {
            return Err(error!(Other, "it has called MPI_Finalize"));
        } else if network.knows_other_jobs() {
            return Err(error!(Other, "it has opened a port or dealt with another job"));
        } else if network.netmod().is_some_and(|netmod| netmod.pausable().is_none()) {
            return Err(error!(Other, "its transport cannot be closed and opened again"));
        }
        let lane = self.lanes[0].lock();
        Ok(Hold { peers: &self.peers, lane, _settings: settings, _closed: closed })
    }
}

impl<'a> Hold<'a> {
    fn network(&self) -> Option<(&'a dyn Netmod, &'a dyn Pausable)> {
        let netmod = self.peers.network.netmod()?;
        Some((&**netmod, netmod.pausable()?))
    }

    /// Takes in all that is on its way, and returns when the rank has no connection.
    pub fn drain(&mut self) {
        let Some((netmod, pausable)) = self.network() else { return };
        pausable.pause();
        while !netmod.is_drained() {
            if !self.lane.protocol.poll_network(netmod) {
                std::thread::sleep(REST);
            }
        }
        // The netmod's own thread may have ended the last transfer.
        self.lane.protocol.poll_network(netmod);
    }

    /// Closes the rank's ports.
    pub fn close(&mut self) {
        self.drain();
        self.network().into_iter().for_each(|(_, pausable)| pausable.stop_listening());
    }

    /// Opens new ports under the secret that the job has now. Collective over the job.
    /// Connections come back on first use.
    pub fn reopen(mut self) -> Result<()> {
        let Peers { bootstrap, network, hosts, me, neighbours, .. } = self.peers;
        if let Some(launcher) = bootstrap.launcher_pid().filter(|_| neighbours.len() > 1) {
            Host::admit_descendants_of(launcher);
        }
        let (Some((netmod, pausable)), Some(&reach)) = (self.network(), network.published.get())
        else {
            return Ok(());
        };
        let (secret, book) = (bootstrap.secret()?, &network.book);
        pausable.resume(secret);
        book.forget_cards();
        book.publish(&book.own_card(secret, netmod.listen(reach)?, hosts[me.index()]))?;
        // The replies that the draining called for must not wait for the program's next call.
        self.lane.protocol.poll_network(netmod);
        Ok(())
    }
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        self.peers.bell().ring();
    }
}
