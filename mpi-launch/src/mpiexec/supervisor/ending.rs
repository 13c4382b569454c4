//! The job's exit status, and the steps by which a failed job is ended.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;

/// After a failure the other ranks get this long to say their piece: when every rank rejects the
/// command line, rank 0 should still print the usage.
const LAST_WORDS: Duration = Duration::from_millis(200);
const TERM_TO_KILL: Duration = Duration::from_millis(400);
/// A process can be stuck in the kernel beyond the reach of SIGKILL.
const KILL_TO_ABANDON: Duration = Duration::from_secs(10);
/// `timeout` and the like signal both a process and its group, which is not a second request.
const ECHO: Duration = Duration::from_millis(300);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Send(Signal),
    Abandon,
}

/// Why the job is being ended, from the least telling to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// A rank gave up, perhaps because it noticed another's crash before we did.
    Surrender,
    /// A rank crashed or a host was lost.
    Crash,
    /// The user or a limit ended it.
    Outside,
}

#[derive(Default)]
pub struct Ending {
    status: Option<u8>,
    cause: Option<Cause>,
    steps: VecDeque<(Instant, Step)>,
    /// Once we have signalled the ranks, their deaths are no news.
    signalled: bool,
    interrupt: Option<(Signal, Instant)>,
}

impl Ending {
    pub fn status(&self) -> u8 {
        self.status.unwrap_or(0)
    }

    pub fn has_begun(&self) -> bool {
        self.cause.is_some()
    }

    pub fn interrupt(&self) -> Option<Signal> {
        self.interrupt.map(|(signal, _)| signal)
    }

    /// Notes the status of a rank that the others do not depend on any more.
    pub fn note(&mut self, status: u8) {
        if status != 0 {
            self.status.get_or_insert(status);
        }
    }

    /// Ends the job. Returns whether this is news, and so sets the status.
    pub fn fail(&mut self, cause: Cause, status: u8, now: Instant) -> bool {
        if self.signalled || self.cause >= Some(cause) {
            return false;
        }
        if self.cause.replace(cause).is_none() {
            self.schedule(now + LAST_WORDS, Signal::SIGTERM, TERM_TO_KILL);
        }
        self.status = Some(status);
        true
    }

    /// Passes a fatal signal on, and kills the ranks after `grace`, or when the user insists.
    pub fn interrupted(&mut self, signal: Signal, grace: Duration, now: Instant) {
        match self.interrupt {
            Some((_, first)) if now < first + ECHO => {}
            Some(_) => {
                self.steps =
                    [(now, Step::Send(Signal::SIGKILL)), (now + TERM_TO_KILL, Step::Abandon)].into()
            }
            None => {
                self.interrupt = Some((signal, now));
                self.status = Some(128 + signal as u8);
                if self.cause.replace(Cause::Outside).is_none() || self.steps.is_empty() {
                    self.schedule(now, signal, grace);
                }
            }
        }
    }

    fn schedule(&mut self, time: Instant, signal: Signal, grace: Duration) {
        let kill = time + grace;
        self.steps = [
            (time, Step::Send(signal)),
            (kill, Step::Send(Signal::SIGKILL)),
            (kill + KILL_TO_ABANDON, Step::Abandon),
        ]
        .into();
    }

    /// A slow reader still gets all of the output, unless the user or a limit has ended the job.
    pub fn ranks_are_gone(&mut self, now: Instant) {
        self.steps.clear();
        if self.cause == Some(Cause::Outside) {
            self.steps.push_back((now + TERM_TO_KILL, Step::Abandon));
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.steps.front().map(|step| step.0)
    }

    pub fn next_step(&mut self, now: Instant) -> Option<Step> {
        let (_, step) = self.steps.pop_front_if(|step| step.0 <= now)?;
        self.signalled = true;
        Some(step)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crash_explains_an_earlier_abort_but_our_own_signals_do_not() {
        let (mut ending, start) = (Ending::default(), Instant::now());
        assert!(ending.fail(Cause::Surrender, 7, start));
        assert!(!ending.fail(Cause::Surrender, 8, start));
        assert!(ending.fail(Cause::Crash, 139, start));
        assert_eq!(ending.status(), 139);

        let mut ending = Ending::default();
        ending.fail(Cause::Surrender, 7, start);
        assert_eq!(ending.next_step(start), None);
        assert_eq!(ending.next_step(start + LAST_WORDS), Some(Step::Send(Signal::SIGTERM)));
        assert!(!ending.fail(Cause::Crash, 143, start + LAST_WORDS));
        assert_eq!(
            ending.next_step(start + Duration::from_secs(1)),
            Some(Step::Send(Signal::SIGKILL))
        );
        assert_eq!(ending.status(), 7);
    }

    #[test]
    fn a_second_interrupt_kills_at_once() {
        let (mut ending, start, grace) =
            (Ending::default(), Instant::now(), Duration::from_secs(60));
        ending.interrupted(Signal::SIGINT, grace, start);
        assert_eq!(ending.next_step(start), Some(Step::Send(Signal::SIGINT)));
        ending.interrupted(Signal::SIGINT, grace, start);
        assert_eq!(ending.next_step(start + ECHO), None);
        ending.interrupted(Signal::SIGINT, grace, start + ECHO);
        assert_eq!(ending.next_step(start + ECHO), Some(Step::Send(Signal::SIGKILL)));
    }
}
