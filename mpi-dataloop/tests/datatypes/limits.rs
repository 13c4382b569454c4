//! Types that are huge, deep or impossible.

use mpi_dataloop::{
    Axis, Cursor, Datatype, Distribution, Error, MAX_DEPTH, Order, Predefined, Slab,
};

const INT: &Datatype = Datatype::predefined(Predefined::Int);

#[test]
fn a_trillion_blocks_are_never_listed() {
    let vector = INT.vector(1 << 40, 1, 3).unwrap();
    assert!(vector.runs(1, vector.size() - 5).eq([((12 << 40) - 21, 1), ((12 << 40) - 12, 4)]));
    assert_eq!(vector.progressions(0..vector.size()).count(), 1);
    assert_eq!(vector.elements_in(vector.size() - 4), Some((1 << 40) - 1));
    assert_eq!(vector.signature(1), INT.signature(1 << 40));
}

#[test]
fn shared_parts_are_visited_once() {
    let mut tree = Datatype::from(Predefined::ShortInt);
    for _ in 0..50 {
        let fields = [(1, 0, &tree), (1, tree.extent(), INT), (1, tree.extent() + 8, &tree)];
        tree = Datatype::structure(&fields).unwrap();
    }
    let mut wire = Vec::new();
    tree.encode(&mut wire);
    assert!(wire.len() < 2000);
    let decoded = Datatype::decode(&wire).unwrap().0;
    let replaced = tree.replace_elements(|_| Ok(Predefined::Char.into())).unwrap();
    assert_eq!(replaced.size(), (1 << 51) - 1);
    assert_eq!(decoded.signature(1), tree.signature(1));
    assert!(decoded.runs(1, tree.size() - 4).eq([(tree.true_ub() - 4, 4)]));
}

#[test]
fn overflow_is_an_error() {
    let attempts = [
        INT.contiguous(1 << 61),
        INT.hvector(1 << 62, 1, 0),
        INT.vector(2, 1, isize::MAX / 2),
        INT.indexed(&[(1, isize::MIN)]),
        INT.hindexed(&[(1, isize::MIN), (1, 0)]),
        INT.hindexed(&[(1, isize::MAX - 3)]),
        INT.resized(1, isize::MAX),
        INT.subarray(&[Slab { size: 1 << 32, subsize: 1, start: 0 }; 2], Order::C),
    ];
    for attempt in attempts {
        assert_eq!(attempt.unwrap_err(), Error::Overflow);
    }
    assert_eq!(INT.packed_size(1 << 61), Err(Error::Overflow));
    assert_eq!(INT.resized(0, 1 << 62).unwrap().footprint(3), Err(Error::Overflow));
}

#[test]
fn arrays_must_hold_their_parts() {
    let error = INT.subarray(&[Slab { size: 4, subsize: 3, start: 2 }], Order::C).unwrap_err();
    assert_eq!(
        error.to_string(),
        "in dimension 0, 3 elements from index 2 do not fit an array of 4"
    );
    let axis = Axis { size: 9, distribution: Distribution::Block, block: Some(4), processes: 2 };
    assert!(INT.darray(0, &[axis], Order::C).is_err());
    assert!(INT.darray(2, &[Axis { block: None, ..axis }], Order::C).is_err());
    assert!(INT.darray(0, &[], Order::C).is_err());
}

#[test]
fn the_deepest_type_works_on_a_thread_stack() {
    let (byte, mut deep) = (Datatype::predefined(Predefined::Char), INT.clone());
    for _ in 0..MAX_DEPTH {
        deep = Datatype::structure(&[(1, 0, byte), (1, 4, &deep)]).unwrap();
    }
    assert_eq!(deep.dup().unwrap_err(), Error::TooDeep);
    assert_eq!(deep.contiguous(0).unwrap_err(), Error::TooDeep);
    let mut wire = Vec::new();
    deep.encode(&mut wire);
    let decoded = Datatype::decode(&wire).unwrap().0;
    let memory = crate::model::noise(decoded.extent() as usize, 0);
    let (chars, int) = memory.split_at(4 * MAX_DEPTH);
    let expected: Vec<u8> = chars.iter().step_by(4).chain(int).copied().collect();
    assert_eq!(decoded.pack(1, &memory).unwrap(), expected);
    let external = Cursor::new(&decoded, 1, &memory).unwrap().to_external32().unwrap();
    assert_eq!(external[..MAX_DEPTH], expected[..MAX_DEPTH]);
}
