//! The figures of a profile, and its page.

use mpi_trace::{Event, Profile};

use crate::script::{BARRIER, RECV, SEND, Script, receive, send};

const MS: u64 = 1_000_000;

fn job(name: &'static str) -> Script {
    let mut script = Script::new(&[0; 2], name);
    let mut call = |rank, name, times: [u64; 2], detail| {
        script.call(rank, name, times.map(|time| time * MS), &[detail])
    };
    // Rank 1 waits 20 ms for a late sender, then 9 ms for a late receiver, then 30 ms in a barrier.
    call(1, RECV, [10, 32], receive(0, 0, 4096, 0));
    call(0, SEND, [30, 31], send(1, 0, 4096));
    call(1, SEND, [41, 52], send(0, 0, 5));
    call(0, RECV, [50, 53], receive(1, 0, 5, 0));
    call(1, BARRIER, [60, 100], Event::Meet(0));
    call(0, BARRIER, [90, 100], Event::Meet(0));
    script
}

#[test]
fn the_table_has_the_figures_of_a_known_job() {
    let mut profile = Profile::default();
    let cast = job("world").play(&mut profile);
    let expected = "\
profile of 2 ranks over 100 ms: 54.4% of the run in MPI, 36.9% waiting for other ranks
Outside MPI: from 17 ms (rank 1) to 56 ms (rank 0), an imbalance of 53.4%

Call         Calls   Time  Of run  Per call  Waiting  Max/mean  Longest on  Mean size
MPI_Barrier      2  50 ms   31.2%     25 ms    30 ms      1.60      rank 1          -
MPI_Recv         2  25 ms   15.6%   12.5 ms    20 ms      1.76      rank 1      2 KiB
MPI_Send         2  12 ms    7.5%      6 ms     9 ms      1.83      rank 1      2 KiB

Size      Messages  Collectives
to 16 B          1            0
to 4 KiB         1            0
";
    assert_eq!(profile.table(&cast), expected);
}

#[test]
fn names_stay_text_in_the_page() {
    let mut profile = Profile::default();
    let cast = job("<img src=x onerror='a&b'>\"").play(&mut profile);
    let page = profile.page(&cast);
    assert!(!page.contains("<img"));
    // The title, the heading, a host in each strip and twice in each square, and the communicator.
    assert_eq!(
        page.matches("&lt;img src=x onerror=&#39;a&amp;b&#39;&gt;&quot;").count(),
        2 + 2 + 4 + 1
    );
}

#[test]
fn the_page_of_a_large_and_long_job_stays_small() {
    let mut script = Script::new(&[0; 1000], "world");
    for (round, rank) in (0..20).flat_map(|round| (0..1000).map(move |rank| (round, rank))) {
        let start = round * 1_000_000 * MS + u64::from(rank) * 997 * MS;
        script.call(
            rank,
            SEND,
            [start, start + 900 * MS],
            &[send(rank * round as u32 % 1000, 0, 8)],
        );
    }
    let mut profile = Profile::default();
    let cast = script.play(&mut profile);
    let page = profile.page(&cast);
    assert!(page.contains("rank 992 to rank 999") && page.len() < 1 << 20, "{} bytes", page.len());
}
