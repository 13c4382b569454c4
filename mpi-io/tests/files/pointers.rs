//! Accesses that ranks make at the same place.

use mpi_adi::ErrorClass;
use mpi_dataloop::{Datatype, Predefined};
use mpi_io::{At, Representation, View, Whence};

use crate::job::with_file;

#[test]
fn the_shared_pointer_gives_every_write_its_own_place() {
    let mut found = with_file(4, &[], &[], |file, rank| {
        (0..50).try_for_each(|i| file.write(At::Shared, &[(rank * 50 + i) as u8]))
    });
    found.sort_unstable();
    assert!(found.into_iter().eq(0..200));
}

#[test]
fn ordered_writes_follow_the_ranks() {
    let found = with_file(3, b"..", &[], |file, rank| {
        file.seek_shared(-1, Whence::End)?;
        file.write_all(At::Shared, &b"abc"[..2 - rank])?;
        assert_eq!(file.shared_position()?, 4);
        Ok(())
    });
    assert_eq!(found, b".aba");
}

#[test]
fn atomic_accesses_never_mix() {
    with_file(3, &[0; 400], &[], |file, rank| {
        let filetype = Datatype::from(Predefined::Byte).resized(0, 2).unwrap();
        file.set_view(View { filetype, ..View::default() })?;
        file.set_atomic(true)?;
        for _ in 0..20 {
            let mut seen = [0u8; 200];
            file.write(At::Offset(0), &[rank as u8; 200])?;
            file.read(At::Offset(0), &mut seen)?;
            assert_eq!(seen, [seen[0]; 200]);
        }
        Ok(())
    });
}

#[test]
fn external32_scales_the_view_and_counts_whole_elements() {
    let found = with_file(1, &[9; 23], &[], |file, _| {
        let etype = Datatype::from(Predefined::Int64);
        let filetype = Datatype::from(Predefined::Long).vector(2, 1, 2).unwrap();
        let mut view =
            View { etype, filetype, representation: Representation::External32, displacement: 0 };
        file.set_view(view.clone())?;
        file.write(At::Pointer, &[0x0102_0304_0506_0708_i64])?;
        // The view shows bytes 0..4, 8..16 and 20..23: seven whole 16-bit numbers.
        view.etype = Predefined::Byte.into();
        file.set_view(view)?;
        let mut numbers = [0u16; 8];
        assert_eq!(file.read(At::Pointer, &mut numbers)?, 7);
        assert_eq!(numbers, [0x0102, 0x0304, 0x0506, 0x0708, 0x0909, 0x0909, 0x0909, 0]);
        Ok(())
    });
    assert_eq!(found[..13], [1, 2, 3, 4, 9, 9, 9, 9, 5, 6, 7, 8, 9]);
}

#[test]
fn one_ranks_bad_argument_fails_a_collective_on_all() {
    let found = with_file(3, b"old", &[], |file, rank| {
        let error = file.write_all(At::Offset(1 - rank as i64), b"x").unwrap_err();
        assert_eq!(error.class(), ErrorClass::Arg);
        assert_eq!(file.set_size(rank as u64).unwrap_err().class(), ErrorClass::NotSame);
        Ok(())
    });
    assert_eq!(found, b"old");
}
