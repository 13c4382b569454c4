//! Accesses between one run of memory and one run of the file.

use mpi_adi::ErrorClass;
use mpi_dataloop::{Datatype, Predefined};
use mpi_io::{At, View};

use crate::job::with_file;

#[test]
fn long_runs_move_at_any_alignment() {
    const LEN: usize = 5000;
    with_file(2, &[], &[], |file, rank| {
        let (data, mut found): (Vec<_>, _) =
            ((0..4 * LEN).map(|i| (i % 251) as u8).collect(), [0; 4 * LEN]);
        let (from, to) = (data.as_ptr().align_offset(4096), found.as_ptr().align_offset(4096));
        for (memory, offset) in [(0, 0), (16, 0), (0, 24), (31, 0), (40, 8), (1, 4095)] {
            let (at, run) =
                (At::Offset(offset + ((rank as i64) << 16)), &data[from + memory..][..LEN]);
            file.write(at, run)?;
            assert_eq!(file.read(at, &mut found[to + memory..][..LEN])?, LEN);
            assert!(found[to + memory..][..LEN] == *run);
        }
        Ok(())
    });
}

#[test]
fn a_view_without_holes_counts_in_etypes_from_its_first_byte() {
    let found = with_file(1, b"..............", &[], |file, _| {
        let etype = Datatype::from(Predefined::Uint16);
        let filetype = etype.hindexed(&[(2, 1)]).unwrap();
        file.set_view(View { displacement: 2, etype, filetype, ..View::default() })?;
        file.write(At::Pointer, b"ab")?;
        file.write(At::Offset(4), b"gh")?;
        let refused = |at, bytes: &[u8]| file.write(at, bytes).unwrap_err().class();
        assert_eq!(refused(At::Pointer, b"odd"), ErrorClass::Type);
        assert_eq!(refused(At::Offset(-1), b"xx"), ErrorClass::Arg);
        assert_eq!(refused(At::Offset(i64::MAX / 2), b"xx"), ErrorClass::Arg);
        file.write(At::Pointer, b"cdef")?;
        assert_eq!(file.position()?, 3);
        assert_eq!(file.read(At::Pointer, &mut [0_u8; 8])?, 5);
        Ok(())
    });
    assert_eq!(found, b"...abcdef..gh.");
}
