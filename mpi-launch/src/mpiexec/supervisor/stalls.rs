//! Decides, from the words of stalled ranks, that a job has deadlocked.
//!
//! Take a moment at which every rank has reported. A rank whose next report has the same epoch was
//! stalled at that moment, and by the report after that it has looked for news and found none.
//! Once all have done so, and the networks have delivered all that was sent, none can ever go on.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use mpi_pmi::{Stall, View};

/// How long all must be quiet before we say so, where some thread could still send.
const LONG: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Deadlock,
    Standstill,
}

pub struct Watch {
    size: usize,
    /// Each rank's last word, and how often it has repeated it in which round.
    words: BTreeMap<u32, (Stall, u64, u32)>,
    /// A round lasts until some rank has news.
    round: u64,
    round_began: Instant,
    confirmed: usize,
    verdict: Option<Verdict>,
    views: BTreeMap<u32, View>,
    has_spoken: bool,
}

impl Watch {
    pub fn new(size: usize, now: Instant) -> Self {
        let (words, views) = (BTreeMap::new(), BTreeMap::new());
        Self {
            size,
            words,
            round: 0,
            round_began: now,
            confirmed: 0,
            verdict: None,
            views,
            has_spoken: false,
        }
    }

    /// Takes a rank's word, and says whether to ask for its view.
    pub fn hear(&mut self, rank: u32, stall: Stall, now: Instant) -> bool {
        let (round, everyone) = (self.round, self.words.len() == self.size);
        match self.words.get_mut(&rank).filter(|word| word.0 == stall) {
            Some((_, heard_in, repeats)) if everyone => {
                *repeats = if *heard_in == round { *repeats + 1 } else { 1 };
                *heard_in = round;
                self.confirmed += usize::from(*repeats == 2);
            }
            Some(_) => {}
            None => {
                self.words.insert(rank, (stall, round, 0));
                (self.round, self.round_began, self.confirmed, self.verdict) =
                    (round + 1, now, 0, None);
                self.views.clear();
            }
        }
        if self.confirmed == self.size && self.verdict.is_none() {
            self.verdict = self.judge(rank, now);
        }
        self.verdict.is_some() && !self.views.contains_key(&rank)
    }

    fn judge(&self, rank: u32, now: Instant) -> Option<Verdict> {
        // Every rank keeps reporting, so it is enough to count on one's turn.
        let stalls = || self.words.values().map(|word| word.0);
        if rank != 0 || stalls().fold(0u64, |sum, stall| sum.wrapping_add(stall.balance)) != 0 {
            return None;
        }
        if stalls().all(|stall| stall.certain) {
            return Some(Verdict::Deadlock);
        }
        (!self.has_spoken && now - self.round_began >= LONG).then_some(Verdict::Standstill)
    }

    /// Takes a view that was asked for. With the last, gives the verdict and all of them.
    pub fn see(&mut self, rank: u32, view: View) -> Option<(Verdict, BTreeMap<u32, View>)> {
        self.verdict?;
        self.views.insert(rank, view);
        if self.views.len() < self.size {
            return None;
        }
        self.has_spoken = true;
        Some((self.verdict.take()?, std::mem::take(&mut self.views)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STUCK: Stall = Stall { epoch: 1, certain: true, has_relatives: false, balance: 0 };

    /// Whether two ranks that say these words, a second apart, are ever asked for a view.
    fn suspects(words: impl IntoIterator<Item = (u32, Stall)>) -> bool {
        let start = Instant::now();
        let mut watch = Watch::new(2, start);
        (0..).zip(words).any(|(second, (rank, stall))| {
            watch.hear(rank, stall, start + Duration::from_secs(second))
        })
    }

    fn in_turn(
        first: Stall,
        second: impl Fn(u64) -> Stall,
        rounds: u64,
    ) -> impl Iterator<Item = (u32, Stall)> {
        (0..rounds).flat_map(move |round| [(0, first), (1, second(round))])
    }

    #[test]
    fn only_a_standstill_of_all_with_nothing_in_flight_is_a_deadlock() {
        assert!(!suspects(in_turn(STUCK, |_| STUCK, 3)));
        assert!(suspects(in_turn(STUCK, |_| STUCK, 4)));
        assert!(!suspects(in_turn(STUCK, |epoch| Stall { epoch: epoch / 2, ..STUCK }, 50)));
        assert!(!suspects(in_turn(STUCK, |_| STUCK, 2).chain([(0, STUCK); 50])));
        let sent = Stall { balance: 1, ..STUCK };
        assert!(!suspects(in_turn(sent, |_| STUCK, 50)));
        assert!(suspects(in_turn(sent, |_| Stall { balance: u64::MAX, ..STUCK }, 4)));
    }

    #[test]
    fn without_proof_it_takes_long() {
        let unsure = Stall { certain: false, ..STUCK };
        assert!(!suspects(in_turn(unsure, |_| STUCK, 6)));
        assert!(suspects(in_turn(unsure, |_| STUCK, 7)));
    }
}
