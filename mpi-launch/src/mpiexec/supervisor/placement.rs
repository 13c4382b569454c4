//! Deciding which host each rank runs on.

use anyhow::{Result, ensure};
use mpi_pmi::Mapping;

use crate::request::{Section, Slots, Spread};

/// The hosts of a list, slot by slot, without end.
#[derive(Clone)]
pub struct Dealer {
    slots: Vec<Slots>,
    cyclic: bool,
    /// How many slots of each entry are taken in this pass over the list.
    taken: Vec<u32>,
    next: usize,
}

impl Dealer {
    pub fn new(list: &[Slots], spread: Spread) -> Self {
        let mut slots = list.to_vec();
        if slots.is_empty() {
            slots.push(Slots { host: "localhost".into(), count: 1 });
        }
        if spread.cyclic || spread.per_host.is_some() {
            slots = merge(slots);
        }
        for entry in &mut slots {
            entry.count = spread.per_host.unwrap_or(entry.count);
        }
        Self { taken: vec![0; slots.len()], slots, cyclic: spread.cyclic, next: 0 }
    }

    pub fn slots(&self) -> u32 {
        self.slots.iter().fold(0, |sum, entry| sum.saturating_add(entry.count))
    }

    fn deal(&mut self) -> &str {
        let mut order = (self.next..self.slots.len()).chain(0..self.next);
        let index =
            order.find(|&index| self.taken[index] < self.slots[index].count).unwrap_or_else(|| {
                self.taken.fill(0);
                0
            });
        self.taken[index] += 1;
        self.next = index + usize::from(self.cyclic);
        &self.slots[index].host
    }
}

/// One entry for each host, where it is first named.
fn merge(list: Vec<Slots>) -> Vec<Slots> {
    let mapping = Mapping::new(list.iter().map(|entry| &entry.host));
    let mut merged: Vec<Slots> = Vec::new();
    for (entry, &index) in list.into_iter().zip(mapping.hosts()) {
        match merged.get_mut(index as usize) {
            Some(earlier) => earlier.count = earlier.count.saturating_add(entry.count),
            None => merged.push(entry),
        }
    }
    merged
}

/// For each section, what `site` makes of the host of each of its ranks. Sections without hosts of
/// their own continue where `dealer` left off.
pub fn place<T>(
    sections: &[Section],
    dealer: &mut Dealer,
    spread: Spread,
    mut site: impl FnMut(&str) -> T,
) -> Result<Vec<Vec<T>>> {
    let mut size = 0u32;
    let place_section = |section: &Section| {
        let mut own = (!section.hosts.is_empty()).then(|| Dealer::new(&section.hosts, spread));
        let dealer = own.as_mut().unwrap_or(dealer);
        let ranks = section.ranks.unwrap_or(if sections.len() == 1 { dealer.slots() } else { 1 });
        size = size.saturating_add(ranks);
        ensure!(size <= Mapping::MAX_RANKS, "a job can have at most {} ranks", Mapping::MAX_RANKS);
        Ok((0..ranks).map(|_| site(dealer.deal())).collect())
    };
    sections.iter().map(place_section).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hosts(command: &str) -> String {
        let request = crate::request::parse(command.split(' ').map(Into::into)).unwrap();
        let mut dealer = Dealer::new(&request.hosts, request.spread);
        place(&request.sections, &mut dealer, request.spread, str::to_owned)
            .unwrap()
            .concat()
            .concat()
    }

    #[test]
    fn ranks_fill_the_slots_and_start_over() {
        assert_eq!(hosts("-hosts a:2,b x"), "aab");
        assert_eq!(hosts("-hosts a:2,b -n 7 x"), "aabaaba");
        assert_eq!(hosts("-hosts a,b,a -n 3 x"), "aba");
        assert_eq!(hosts("-hosts a,b,a -ppn 2 x"), "aabb");
        assert_eq!(hosts("-H a,b --map-by ppr:3:node x"), "aaabbb");
    }

    #[test]
    fn hosts_can_take_turns() {
        assert_eq!(hosts("-hosts a:3,b:1,c:2 --map-by node -n 8 x"), "abcacaab");
    }

    #[test]
    fn programs_continue_the_list_or_bring_their_own() {
        assert_eq!(hosts("-hosts a:2,b:2 -n 1 x : -host c -n 2 y : -n 2 z"), "accab");
    }
}
