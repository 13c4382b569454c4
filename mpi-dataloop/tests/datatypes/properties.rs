//! Random datatypes against the model.

use mpi_dataloop::{
    Axis, Constructor, Cursor, Datatype, Distribution, Field, Order, Predefined, Slab,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::model::{check, check_sparsely, noise};

fn config(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(5);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

fn bytes(count: usize) -> Datatype {
    Datatype::from(Predefined::Uint8).contiguous(count).unwrap()
}

fn slab() -> impl Strategy<Value = Slab> {
    (0..3usize, 0..4usize, 0..2usize).prop_map(|(start, subsize, after)| Slab {
        size: start + subsize + after,
        subsize,
        start,
    })
}

fn axis() -> impl Strategy<Value = Axis> {
    let distribution = select(&[Distribution::Block, Distribution::Cyclic, Distribution::None]);
    (1..9usize, distribution, proptest::option::of(1..4usize), 1..4usize).prop_map(
        |(size, distribution, block, processes)| {
            let least = if distribution == Distribution::Block { size / processes } else { 0 };
            Axis { size, distribution, block: block.map(|block| block + least), processes }
        },
    )
}

fn datatype() -> impl Strategy<Value = Datatype> {
    use Constructor::*;
    use Predefined::{Char, Double, Int, Lb, ShortInt, Ub};
    let leaf = prop_oneof![
        select(&Predefined::ALL),
        select(&[Char, Int, Int, Double, Double, ShortInt, Lb, Ub]),
    ];
    leaf.prop_map(Datatype::from).prop_recursive(4, 64, 3, |of| {
        let (n, near, far) = (0..5usize, -6..9isize, -40..60isize);
        let order = select(&[Order::C, Order::Fortran]);
        let field = (n.clone(), far.clone(), of.clone())
            .prop_map(|(length, displacement, of)| Field { length, displacement, of });
        prop_oneof![
            of.clone().prop_map(|of| Dup { of }),
            (n.clone(), of.clone()).prop_map(|(count, of)| Contiguous { count, of }),
            (0..12usize, n.clone(), near.clone(), of.clone())
                .prop_map(|(count, length, stride, of)| Vector { count, length, stride, of }),
            (0..12usize, n.clone(), far.clone(), of.clone())
                .prop_map(|(count, length, stride, of)| Hvector { count, length, stride, of }),
            (vec((n.clone(), -50..50isize), 0..30), of.clone())
                .prop_map(|(blocks, of)| Indexed { blocks: blocks.into(), of }),
            (vec((n.clone(), far.clone()), 0..5), of.clone())
                .prop_map(|(blocks, of)| Hindexed { blocks: blocks.into(), of }),
            (n.clone(), vec(near, 0..7), of.clone()).prop_map(|(length, at, of)| IndexedBlock {
                length,
                displacements: at.into(),
                of
            }),
            (n, vec(far.clone(), 0..20), of.clone()).prop_map(|(length, at, of)| {
                HindexedBlock { length, displacements: at.into(), of }
            }),
            vec(field.clone(), 0..3).prop_map(|fields| Struct { fields: fields.into() }),
            vec(field, 2..6).prop_map(|fields| Struct { fields: fields.into() }),
            (vec(slab(), 1..4), order.clone(), of.clone())
                .prop_map(|(slabs, order, of)| Subarray { slabs: slabs.into(), order, of }),
            (0..100usize, vec(axis(), 1..4), order, of.clone()).prop_map(
                |(rank, axes, order, of)| {
                    let rank = rank % axes.iter().map(|axis| axis.processes).product::<usize>();
                    Darray { rank, axes: axes.into(), order, of }
                }
            ),
            (far.clone(), far, of).prop_map(|(lb, extent, of)| Resized { lb, extent, of }),
        ]
        .prop_map(|constructor| Datatype::new(constructor).unwrap())
    })
}

proptest! {
    #![proptest_config(config(1500))]

    #[test]
    fn any_type_follows_its_type_map(datatype in datatype(), count in 0..5usize, chunk in 1..90usize) {
        prop_assume!(check(&datatype, count, chunk, 1500));
    }
}

proptest! {
    #![proptest_config(config(200))]

    #[test]
    fn decoding_gives_the_same_constructors(datatype in datatype(), cut in any::<usize>()) {
        let mut wire = Vec::new();
        datatype.encode(&mut wire);
        prop_assert!(Datatype::decode(&wire[..cut % wire.len()]).is_err());
        wire.push(7);
        let (decoded, rest) = Datatype::decode(&wire).unwrap();
        prop_assert_eq!(format!("{decoded:?}"), format!("{datatype:?}"));
        prop_assert_eq!(rest, [7]);
    }

    #[test]
    fn a_damaged_description_is_refused_or_sound(datatype in datatype(), at: usize, byte: u8) {
        let mut wire = Vec::new();
        datatype.encode(&mut wire);
        let at = at % wire.len();
        wire[at] = byte;
        if let Ok((decoded, _)) = Datatype::decode(&wire) {
            check(&decoded, 2, 11, 1000);
            check_sparsely(&decoded, 11);
        }
    }

    #[test]
    fn blocks_of_any_length(len in 1..200usize, gap in -300..100isize, chunk in 1..2000usize) {
        let vector = bytes(len).hvector(11, 1, len as isize + gap).unwrap();
        prop_assert!(check(&vector, 2, chunk, 1 << 20));
    }

    #[test]
    fn index_lists_with_hidden_loops(
        inner in (1..4isize, -9..9isize),
        middle in (1..4isize, -40..40isize),
        outer in vec(-500..500isize, 1..5),
        chunk in 1..50usize,
    ) {
        let repeat = |(count, stride): (isize, isize)| move |at| (0..count).map(move |i| at + i * stride);
        let all: Vec<_> = outer.into_iter().flat_map(repeat(middle)).flat_map(repeat(inner)).collect();
        prop_assert!(check(&bytes(3).hindexed_block(1, &all).unwrap(), 3, chunk, 1 << 20));
    }

    #[test]
    fn copies_between_two_layouts(
        lengths in (select(&[3usize, 8, 600, 1000]), select(&[5usize, 8, 512, 777])),
        limit in 1..40_000usize,
    ) {
        let vector = |len: usize| bytes(len).hvector(20_000 / len, 1, len as isize + 2).unwrap();
        let (from, to) = (vector(lengths.0), vector(lengths.1));
        let (source, mut target) = (noise(from.extent() as _, 3), noise(to.extent() as _, 4));
        let mut expected = target.clone();
        let moved = Cursor::new(&to, 1, &mut expected).unwrap().unpack(&from.pack(1, &source).unwrap());
        let mut source = Cursor::new(&from, 1, &source).unwrap();
        let mut cursor = Cursor::new(&to, 1, &mut target).unwrap();
        while cursor.copy_from(&mut source, limit) > 0 {}
        prop_assert_eq!(cursor.position(), moved);
        prop_assert!(target == expected);
    }
}

proptest! {
    #![proptest_config(config(60))]

    #[test]
    fn arrays_of_records(fields in vec((1..40usize, 0..150isize), 2..5), count in 1..150usize) {
        let record = bytes(1).hindexed(&fields).unwrap();
        prop_assert!(check(&record, count, 4099, 1 << 20));
    }

    #[test]
    fn transposes(
        element in select(&[Predefined::Char, Predefined::Short, Predefined::Float,
            Predefined::Double, Predefined::Complex16, Predefined::DoubleInt]),
        rows in prop_oneof![2..40usize, Just(32), Just(136)],
        columns in 2..45usize,
        pitch in select(&[45isize, 64, -64]),
        chunk in 1000..9000usize,
    ) {
        let element = Datatype::from(element);
        let column = element.vector(rows, 1, pitch).unwrap();
        let column = column.resized(0, element.extent()).unwrap();
        prop_assert!(check(&column, columns, chunk, 1 << 20));
    }
}
