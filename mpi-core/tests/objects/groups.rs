//! Groups against plain lists.

use mpi_adi::{Endpoint, Rank};
use mpi_core::{Group, Likeness, RankRange};
use proptest::prelude::*;

/// Distinct endpoints, in a few progressions or in many.
fn lists() -> impl Strategy<Value = Vec<Endpoint>> {
    prop::collection::vec((0..40i32, -3..4i32, 0..9i32), 0..8).prop_map(|runs| {
        let mut list = Vec::new();
        for number in runs
            .iter()
            .flat_map(|&(first, stride, len)| (0..len).map(move |step| first + step * stride))
        {
            if number >= 0 && !list.contains(&Endpoint(number as u32)) {
                list.push(Endpoint(number as u32));
            }
        }
        list
    })
}

fn group(list: &[Endpoint]) -> Group {
    list.iter().copied().collect()
}

fn list(group: &Group) -> Vec<Endpoint> {
    group.endpoints().collect()
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_group_finds_its_members_both_ways(members in lists()) {
        let group = group(&members);
        prop_assert_eq!(&list(&group), &members);
        for endpoint in (0..70).map(Endpoint) {
            let expected = members.iter().position(|&member| member == endpoint);
            prop_assert_eq!(group.rank_of(endpoint).map(Rank::index), expected);
        }
    }

    #[test]
    fn set_operations_keep_the_order_of_the_first_group(a in lists(), b in lists()) {
        let (shared, own): (Vec<_>, Vec<_>) = a.iter().partition(|member| b.contains(member));
        let all: Vec<_> = a.iter().chain(b.iter().filter(|member| !a.contains(member))).copied().collect();
        prop_assert_eq!(list(&group(&a).intersection(&group(&b))), shared);
        prop_assert_eq!(list(&group(&a).difference(&group(&b))), own);
        prop_assert_eq!(list(&group(&a).union(&group(&b))), all);
        prop_assert_eq!(group(&a) == group(&b), a == b);
        let reversed: Group = a.iter().rev().copied().collect();
        let expected = if a.len() < 2 { Likeness::Identical } else { Likeness::Similar };
        prop_assert_eq!(group(&a).compare(&reversed), expected);
    }

    #[test]
    fn ranges_pick_what_a_loop_picks(members in lists(), first in -1..12i32, last in -3..14i32, stride in -3..4i32) {
        let within = |rank: &i32| if stride > 0 { *rank <= last } else { *rank >= last };
        let ranks: Vec<i32> = (0..20).map(|step| first + step * stride).take_while(within).collect();
        let picked: Option<Vec<_>> = ranks.iter().map(|&rank| members.get(rank as usize).copied()).collect();
        let picked = picked.filter(|picked| stride != 0 && !picked.is_empty());
        let rest = picked.as_ref().map(|picked| members.iter().copied().filter(|member| !picked.contains(member)).collect());
        let ranges = [RankRange { first, last, stride }];
        prop_assert_eq!(group(&members).include_ranges(&ranges).ok().as_ref().map(list), picked);
        prop_assert_eq!(group(&members).exclude_ranges(&ranges).ok().as_ref().map(list), rest);
    }
}

#[test]
fn regular_groups_of_a_million_take_constant_space() {
    let world = Group::consecutive(Endpoint(0), 1_000_000);
    let thirds =
        world.include_ranges(&[RankRange { first: 999_999, last: 0, stride: -3 }]).unwrap();
    let holed = world.exclude([Rank(500_000)]).unwrap();
    assert!(world.is_regular() && thirds.is_regular() && holed.is_regular());
    assert!(size_of::<Group>() <= 24);
    assert_eq!(thirds.translate(Rank(1), &holed), Ok(Some(Rank(999_995))));
    assert_eq!(holed.rank_of(Endpoint(500_000)), None);
}
