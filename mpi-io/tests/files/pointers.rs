//! Accesses that ranks make at the same place.

use mpi_dataloop::{Datatype, Predefined};
use mpi_io::{At, View, Whence};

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
