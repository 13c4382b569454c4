//! Collective accesses that are refused.

use mpi_adi::ErrorClass;
use mpi_io::{At, Direction, Transfer};

use crate::job::with_file;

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

#[test]
fn an_access_during_a_split_collective_moves_no_pointer() {
    let found = with_file(2, &[], &[], |file, _| {
        let first = Transfer::of(Direction::Write, &b"a"[..]);
        // SAFETY: the bytes are static.
        unsafe { file.begin_all(At::Pointer, Ok(first)) }?;
        for at in [At::Pointer, At::Shared] {
            assert_eq!(file.write_all(at, b"xx").unwrap_err().class(), ErrorClass::Io);
        }
        file.end_all(Direction::Write)?;
        assert_eq!((file.position()?, file.shared_position()?), (1, 0));
        file.write_all(At::Pointer, b"b")
    });
    assert_eq!(found, b"ab");
}
