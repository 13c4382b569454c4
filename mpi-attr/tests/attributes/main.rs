//! Holds attribute lists to a model and to the standard's rules.

mod languages;
mod model;
mod reentry;

use mpi_attr::foreign::{Convention, Copier, Foreign, Owner};
use mpi_attr::{Attributes, Error, Handle, KeyError, Keyvals, Kind, Value};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100,
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn lists_agree_with_vectors(script in prop::collection::vec(any::<u8>(), 0..900)) {
        model::check(&script);
    }

    #[test]
    fn callbacks_may_change_their_own_list(script in prop::collection::vec(any::<u8>(), 0..400)) {
        reentry::check(&script);
    }
}

#[test]
fn a_predefined_attribute_is_only_read() {
    static KEYVALS: Keyvals<Foreign<i32>> = Keyvals::new();
    static WINDOW: Attributes<Foreign<i32>> = Attributes::new(&KEYVALS, Kind::Win);
    let (owner, key) = (Owner { c: 0, fortran: 0 }, Handle::builtin(Kind::Keyval, 3));
    let refused = KeyError::Predefined(key);
    assert_eq!(WINDOW.read(key, Value::to_int), Ok(None));
    WINDOW.predefine(3, Value::from_int(1));
    WINDOW.predefine(3, Value::from_int(8));
    assert_eq!(WINDOW.set(owner, key, Value::Address(0)), Err(Error::Key(refused)));
    assert_eq!(WINDOW.delete(owner, key), Err(Error::Key(refused)));
    assert_eq!(KEYVALS.free(Kind::Win, key), Err(refused));

    let copy = Attributes::new(&KEYVALS, Kind::Win);
    WINDOW.copy_to(owner, &copy, owner).and(WINDOW.clear(owner)).unwrap();
    assert_eq!((WINDOW.read(key, Value::to_int), copy.keys()), (Ok(Some(8)), vec![]));
}

#[test]
fn a_long_list_finds_what_is_left_in_it() {
    static KEYVALS: Keyvals<Foreign<i32>> = Keyvals::new();
    let (list, owner) = (Attributes::new(&KEYVALS, Kind::Comm), Owner { c: 0, fortran: 0 });
    // SAFETY: there are no functions to call.
    let inert = || unsafe { Foreign::new(Convention::Fortran77(Copier::Null, None, 0)) };
    let keys: Vec<_> = (0..700).map(|_| KEYVALS.create(Kind::Comm, inert()).unwrap()).collect();
    let mut model = [None; 700];
    for round in 1..5 {
        for (at, &key) in keys.iter().enumerate().filter(|(at, _)| at % round == 0) {
            model[at] = (round % 2 == 1).then_some((at + round) as i32);
            match model[at] {
                Some(value) => list.set(owner, key, Value::from_int(value)).unwrap(),
                None => list.delete(owner, key).unwrap(),
            }
        }
        assert!(keys.iter().map(|&key| list.read(key, Value::to_int).unwrap()).eq(model));
    }
}
