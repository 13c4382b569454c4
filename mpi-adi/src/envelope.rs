//! The names that address a message.

use std::fmt;

use bytemuck::{Pod, Zeroable};

macro_rules! number {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
        #[repr(transparent)]
        pub struct $name(pub u32);

        impl $name {
            /// The number, for indexing.
            #[inline(always)]
            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

number! {
    /// A device's name for a process. The ranks of its own job are `0..job_size`, in world order;
    /// processes of other jobs get higher numbers, which mean nothing to anyone else.
    Endpoint
}
number! {
    /// A position in a group. `u32::MAX` is reserved.
    Rank
}
number! {
    /// A message's tag. `u32::MAX` is reserved.
    Tag
}
number! {
    /// Names a set of endpoints that can share memory.
    HostId
}

/// Keeps one communicator's messages apart from all others.
///
/// The low bits choose a *lane*. A device may give each lane its own locks and queues, so that
/// threads on different lanes share nothing. There is no order between lanes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct ContextId(pub u64);

impl ContextId {
    /// How many lanes there are.
    pub const LANES: usize = 8;

    /// The context with this number, of 61 bits, on `lane`. See [`Device::lanes`](crate::Device::lanes).
    #[inline(always)]
    pub const fn new(number: u64, lane: usize) -> Self {
        Self(number * Self::LANES as u64 + (lane % Self::LANES) as u64)
    }

    /// The number that it was made from.
    #[inline(always)]
    pub const fn number(self) -> u64 {
        self.0 / Self::LANES as u64
    }

    /// The lane that its messages travel on.
    #[inline(always)]
    pub const fn lane(self) -> usize {
        self.0 as usize % Self::LANES
    }

    /// The context `steps` numbers further on the same lane.
    #[inline(always)]
    pub const fn offset(self, steps: u64) -> Self {
        Self(self.0 + steps * Self::LANES as u64)
    }
}

/// What a message says about itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Envelope {
    /// The context that it travels in.
    pub context: ContextId,
    /// The sender's rank in that context.
    pub source: Rank,
    /// Its tag.
    pub tag: Tag,
    /// Rides along for free and takes no part in matching: room for a consistency check.
    pub note: u32,
}

impl Envelope {
    /// An envelope without a note.
    #[inline(always)]
    pub const fn new(context: ContextId, source: Rank, tag: Tag) -> Self {
        Self { context, source, tag, note: 0 }
    }
}

/// The envelopes that a receive or a probe accepts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pattern {
    context: ContextId,
    /// The source in the low half and the tag in the high, so that one comparison checks both.
    selector: u64,
}

const ANY: u32 = u32::MAX;

impl Pattern {
    /// `None` is a wildcard.
    #[inline(always)]
    pub fn new(context: ContextId, source: Option<Rank>, tag: Option<Tag>) -> Self {
        let (source, tag) = (source.map_or(ANY, |rank| rank.0), tag.map_or(ANY, |tag| tag.0));
        Self { context, selector: u64::from(source) | u64::from(tag) << 32 }
    }

    /// The pattern that accepts this envelope and no other.
    #[inline(always)]
    pub fn exactly(envelope: &Envelope) -> Self {
        Self::new(envelope.context, Some(envelope.source), Some(envelope.tag))
    }

    /// The context, which is never a wildcard.
    #[inline(always)]
    pub const fn context(&self) -> ContextId {
        self.context
    }

    /// The source, unless any will do.
    #[inline(always)]
    pub fn source(&self) -> Option<Rank> {
        Some(Rank(self.selector as u32)).filter(|rank| rank.0 != ANY)
    }

    /// The tag, unless any will do.
    #[inline(always)]
    pub fn tag(&self) -> Option<Tag> {
        Some(Tag((self.selector >> 32) as u32)).filter(|tag| tag.0 != ANY)
    }

    /// The source and the tag as one number, which differs between patterns of a context.
    #[inline(always)]
    pub const fn selector(&self) -> u64 {
        self.selector
    }

    /// The reverse of [`exactly`](Self::exactly).
    #[inline(always)]
    pub const fn envelope(&self, note: u32) -> Envelope {
        let (source, tag) = (Rank(self.selector as u32), Tag((self.selector >> 32) as u32));
        Envelope { context: self.context, source, tag, note }
    }

    /// Which wildcards it has: 1 for the source, 2 for the tag, or their sum.
    #[inline(always)]
    pub fn wildcards(&self) -> usize {
        usize::from(self.source().is_none()) + 2 * usize::from(self.tag().is_none())
    }

    /// The same pattern with these [`wildcards`](Self::wildcards) as well.
    #[inline(always)]
    pub const fn widened(self, wildcards: usize) -> Self {
        let any = ANY as u64;
        let mask = (wildcards as u64 & 1) * any + (wildcards as u64 >> 1) * (any << 32);
        Self { selector: self.selector | mask, ..self }
    }

    /// Whether it accepts every envelope that `other` does.
    #[inline(always)]
    pub fn covers(&self, other: &Self) -> bool {
        self.context == other.context
            && (self.selector == other.selector
                || self.selector == other.widened(self.wildcards()).selector)
    }

    /// Whether a message with this envelope matches.
    #[inline(always)]
    pub fn accepts(&self, envelope: &Envelope) -> bool {
        self.covers(&Self::exactly(envelope))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_pattern_accepts_what_its_fields_allow(
            wanted in (0..2u64, proptest::option::of(0..3u32), proptest::option::of(0..3u32)),
            sent in (0..2u64, 0..3u32, 0..3u32),
        ) {
            let pattern = Pattern::new(ContextId(wanted.0), wanted.1.map(Rank), wanted.2.map(Tag));
            let envelope = Envelope::new(ContextId(sent.0), Rank(sent.1), Tag(sent.2));
            let filled = (wanted.0, wanted.1.unwrap_or(sent.1), wanted.2.unwrap_or(sent.2));
            prop_assert_eq!(pattern.accepts(&envelope), filled == sent);
        }
    }
}
