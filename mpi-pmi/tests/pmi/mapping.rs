//! Process mappings as text.

use mpi_pmi::Mapping;
use proptest::prelude::*;

proptest! {
    #![proptest_config(crate::config(500))]

    #[test]
    fn any_placement_survives_as_text(hosts in prop::collection::vec(0..4u8, 1..40)) {
        let mapping = Mapping::new(&hosts);
        prop_assert_eq!(Mapping::parse(&mapping.to_string(), hosts.len() as u32).unwrap(), mapping);
    }
}

#[test]
fn regular_placements_are_short() {
    assert_eq!(Mapping::new((0..4096).map(|rank| rank / 64)).to_string(), "(vector,(0,64,64))");
    assert_eq!(Mapping::new((0..4096).map(|rank| rank % 64)).to_string(), "(vector,(0,64,1))");
}

#[test]
fn blocks_repeat_and_nonsense_is_refused() {
    assert_eq!(
        Mapping::parse("(vector,(0,2,2),(2,1,1))", 7).unwrap().hosts(),
        [0, 0, 1, 1, 2, 0, 0]
    );
    for text in ["", "(vector)", "(vector,(0,0,1))", "(vector,(0,1))", "(vector,(4294967295,2,1))"]
    {
        assert!(Mapping::parse(text, 2).is_err(), "{text}");
    }
}
