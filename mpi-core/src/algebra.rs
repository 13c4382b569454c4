//! Making groups from other groups.

use mpi_adi::{Rank, Result, error};

use crate::Group;

/// How two groups or two communicators compare, from most to least alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    /// The same communicator, or groups with the same members in the same order.
    Identical,
    /// Communicators that differ only in their contexts.
    Congruent,
    /// The same members in another order.
    Similar,
    /// Different members.
    Unequal,
}

/// The ranks from `first` in steps of `stride`, as far as `last`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RankRange {
    /// The first rank.
    pub first: i32,
    /// A bound, which need not be reached.
    pub last: i32,
    /// The step, which may be negative but not zero.
    pub stride: i32,
}

impl RankRange {
    fn ranks(self) -> impl Iterator<Item = Rank> + Clone {
        (0..=self.steps()).map(move |step| Rank(self.after(step) as u32))
    }

    fn steps(self) -> i64 {
        (i64::from(self.last) - i64::from(self.first)) / i64::from(self.stride)
    }

    fn after(self, steps: i64) -> i64 {
        i64::from(self.first) + steps * i64::from(self.stride)
    }

    fn check(self, size: u32) -> Result<()> {
        let Self { first, last, stride } = self;
        if stride == 0 || first != last && (first < last) != (stride > 0) {
            return Err(error!(Arg, "steps of {stride} do not lead from {first} to {last}"));
        }
        let ranks = 0..i64::from(size);
        if !ranks.contains(&self.after(0)) || !ranks.contains(&self.after(self.steps())) {
            return Err(error!(Arg, "the range from {first} to {last} leaves a group of {size}"));
        }
        Ok(())
    }
}

impl Group {
    /// Compares the members and their order.
    pub fn compare(&self, other: &Self) -> Likeness {
        if self == other {
            Likeness::Identical
        } else if self.size() == other.size() && self.is_subset(other) {
            Likeness::Similar
        } else {
            Likeness::Unequal
        }
    }

    /// Whether `other` has every member of this group.
    pub fn is_subset(&self, other: &Self) -> bool {
        self == other || self.endpoints().all(|member| other.contains(member))
    }

    /// The rank in `other` of this group's `rank`, if it is a member there.
    pub fn translate(&self, rank: Rank, other: &Self) -> Result<Option<Rank>> {
        self.check(rank)?;
        Ok(other.rank_of(self.endpoint(rank)))
    }

    /// This group followed by the other members of `other`.
    pub fn union(&self, other: &Self) -> Self {
        self.endpoints().chain(other.endpoints().filter(|&member| !self.contains(member))).collect()
    }

    /// The members that `other` has too.
    pub fn intersection(&self, other: &Self) -> Self {
        self.endpoints().filter(|&member| other.contains(member)).collect()
    }

    /// The members that `other` lacks.
    pub fn difference(&self, other: &Self) -> Self {
        self.endpoints().filter(|&member| !other.contains(member)).collect()
    }

    /// The members with these ranks, in this order. No rank may repeat.
    pub fn include(&self, ranks: impl IntoIterator<Item = Rank, IntoIter: Clone>) -> Result<Self> {
        let ranks = ranks.into_iter();
        self.mark(ranks.clone())?;
        Ok(ranks.map(|rank| self.endpoint(rank)).collect())
    }

    /// The members without these ranks. No rank may repeat.
    pub fn exclude(&self, ranks: impl IntoIterator<Item = Rank>) -> Result<Self> {
        let marked = self.mark(ranks.into_iter())?;
        Ok(self
            .endpoints()
            .zip(marked)
            .filter_map(|(member, gone)| (!gone).then_some(member))
            .collect())
    }

    /// [`include`](Self::include) for the ranks of these ranges.
    pub fn include_ranges(&self, ranges: &[RankRange]) -> Result<Self> {
        self.include(self.expand(ranges)?)
    }

    /// [`exclude`](Self::exclude) for the ranks of these ranges.
    pub fn exclude_ranges(&self, ranges: &[RankRange]) -> Result<Self> {
        self.exclude(self.expand(ranges)?)
    }

    /// Fails unless the group has this rank.
    #[inline(always)]
    pub fn check(&self, rank: Rank) -> Result<()> {
        let size = self.size();
        if rank.0 >= size {
            return Err(error!(Rank, "there is no rank {} among {size}", rank.0 as i32));
        }
        Ok(())
    }

    fn expand(&self, ranges: &[RankRange]) -> Result<impl Iterator<Item = Rank> + Clone> {
        ranges.iter().try_for_each(|range| range.check(self.size()))?;
        Ok(ranges.iter().flat_map(|range| range.ranks()))
    }

    fn mark(&self, ranks: impl Iterator<Item = Rank>) -> Result<Vec<bool>> {
        let mut marked = vec![false; self.size() as usize];
        for rank in ranks {
            self.check(rank)?;
            if std::mem::replace(&mut marked[rank.index()], true) {
                return Err(error!(Rank, "rank {rank} is listed twice"));
            }
        }
        Ok(marked)
    }
}
