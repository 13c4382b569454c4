//! MPI's matching rule: each side takes the oldest of the other side that fits.

use mpi_adi::Pattern;

use crate::queue::{Entries, Queue};

/// Posted receives of type `R` and unexpected messages of type `M`.
///
/// A message is named by the pattern that accepts it alone, [`Pattern::exactly`]. Every search
/// takes amortised constant time, whatever the depth and the wildcards.
///
/// ```
/// use mpi_adi::{ContextId, Pattern, Rank, Tag};
///
/// let pattern = |source, tag| Pattern::new(ContextId(0), source, tag);
/// let mut matcher = mpi_device_ch3::Matcher::<_, ()>::default();
/// matcher.post(pattern(None, Some(Tag(1))), "any source");
/// matcher.post(pattern(Some(Rank(4)), Some(Tag(1))), "rank 4");
/// assert_eq!(matcher.take_posted(pattern(Some(Rank(4)), Some(Tag(1)))), Some("any source"));
/// ```
pub struct Matcher<R, M> {
    posted: Queue<R>,
    unexpected: Queue<M>,
}

impl<R, M> Default for Matcher<R, M> {
    fn default() -> Self {
        Self { posted: Queue::default(), unexpected: Queue::default() }
    }
}

impl<R, M> Matcher<R, M> {
    /// Adds a receive for which there is no unexpected message.
    #[inline(always)]
    pub fn post(&mut self, pattern: Pattern, receive: R) {
        self.posted.push(pattern, receive);
    }

    /// Whether a receive can be posted with no search and no call.
    #[inline(always)]
    pub(crate) fn posts_at_once(&self) -> bool {
        self.unexpected.is_empty() && self.posted.has_room()
    }

    /// Adds a message for which there is no posted receive.
    #[inline(always)]
    pub fn keep(&mut self, exact: Pattern, message: M) -> &mut M {
        self.unexpected.push(exact, message)
    }

    /// Removes the oldest receive that accepts a message.
    #[inline(always)]
    pub fn take_posted(&mut self, exact: Pattern) -> Option<R> {
        if let Some(receive) = self.posted.pop_if(exact) {
            return Some(receive);
        }
        let position = self.posted.find_covering(exact)?;
        Some(self.posted.remove(position).1)
    }

    /// Removes the oldest message that a pattern accepts.
    #[inline(always)]
    pub fn take_unexpected(&mut self, pattern: Pattern) -> Option<(Pattern, M)> {
        self.unexpected.find_covered_by(pattern).map(|position| self.unexpected.remove(position))
    }

    /// Shows `take` the oldest message that a pattern accepts, and drops it if that gives a value.
    #[inline(always)]
    pub fn consume_unexpected<T>(
        &mut self,
        pattern: Pattern,
        take: impl FnOnce(Pattern, &M) -> Option<T>,
    ) -> Option<Option<T>> {
        let position = self.unexpected.find_covered_by(pattern)?;
        let (key, message) = self.unexpected.get(position);
        let taken = take(key, message);
        if taken.is_some() {
            self.unexpected.discard(position);
        }
        Some(taken)
    }

    /// The oldest message that a pattern accepts.
    #[inline(always)]
    pub fn find_unexpected(&mut self, pattern: Pattern) -> Option<(Pattern, &M)> {
        self.unexpected.find_covered_by(pattern).map(|position| self.unexpected.get(position))
    }

    /// The posted receives, oldest first.
    pub fn posted(&self) -> impl Iterator<Item = (Pattern, &R)> {
        self.posted.iter().map(|(_, pattern, receive)| (pattern, receive))
    }

    /// The unexpected messages, oldest first.
    pub fn unexpected(&self) -> impl Iterator<Item = (Pattern, &M)> {
        self.unexpected.iter().map(|(_, key, message)| (key, message))
    }

    /// The posted receives and the unexpected messages.
    ///
    /// # Safety
    /// `self` must be a copy from `memory`.
    pub(crate) unsafe fn copy_from(
        &self,
        memory: mpi_handles::Stopped,
    ) -> Option<(Entries<R>, Entries<M>)> {
        // SAFETY: the caller's promise.
        unsafe { self.posted.copy_from(memory).zip(self.unexpected.copy_from(memory)) }
    }

    /// Whether any receive is posted.
    #[inline(always)]
    pub fn has_posted(&self) -> bool {
        !self.posted.is_empty()
    }

    /// Whether any message is unexpected.
    #[inline(always)]
    pub fn has_unexpected(&self) -> bool {
        !self.unexpected.is_empty()
    }

    /// Removes the oldest receive that `chosen` picks, by a scan.
    pub fn withdraw_posted(&mut self, chosen: impl Fn(&R) -> bool) -> Option<R> {
        withdraw(&mut self.posted, chosen)
    }

    /// Removes the oldest message that `chosen` picks, by a scan.
    pub fn withdraw_unexpected(&mut self, chosen: impl Fn(&M) -> bool) -> Option<M> {
        withdraw(&mut self.unexpected, chosen)
    }
}

fn withdraw<T>(queue: &mut Queue<T>, chosen: impl Fn(&T) -> bool) -> Option<T> {
    let (position, ..) = queue.iter().find(|(.., value)| chosen(value))?;
    Some(queue.remove(position).1)
}
