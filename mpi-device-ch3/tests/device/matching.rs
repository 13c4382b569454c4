//! The matcher against two plain lists.

use mpi_adi::{ContextId, Pattern, Rank, Tag};
use mpi_device_ch3::Matcher;
use proptest::prelude::*;

/// A context, a source and a tag.
type Fields = (u64, Option<u32>, Option<u32>);

#[derive(Clone, Debug)]
enum Step {
    Send(Fields),
    Receive(Fields),
    Probe(Fields),
    Cancel(usize),
}

fn pattern((context, source, tag): Fields) -> Pattern {
    Pattern::new(ContextId(context), source.map(Rank), tag.map(Tag))
}

fn fits(wanted: Fields, sent: Fields) -> bool {
    wanted.0 == sent.0 && wanted.1.or(sent.1) == sent.1 && wanted.2.or(sent.2) == sent.2
}

fn take(list: &mut Vec<(Fields, usize)>, chosen: impl Fn(Fields, usize) -> bool) -> Option<usize> {
    let position = list.iter().position(|(fields, number)| chosen(*fields, *number))?;
    Some(list.remove(position).1)
}

/// Runs that lean one way or the other, so that both queues grow deep and drain again.
fn run() -> impl Strategy<Value = Vec<Step>> {
    (1..10u32, 1..10u32, 1..12u32).prop_flat_map(|(sends, receives, tags)| {
        let some = |values| proptest::option::weighted(0.8, values);
        let wanted = || (0..2u64, some(0..3u32), some(0..tags));
        let step = prop_oneof![
            sends => (0..2u64, 0..3u32, 0..tags).prop_map(|(c, s, t)| Step::Send((c, Some(s), Some(t)))),
            receives => wanted().prop_map(Step::Receive),
            1 => wanted().prop_map(Step::Probe),
            1 => (0..40usize).prop_map(Step::Cancel),
        ];
        prop::collection::vec(step, 0..120)
    })
}

proptest! {
    #![proptest_config(crate::seeded(128))]

    #[test]
    fn it_matches_as_plain_lists_do(runs in prop::collection::vec(run(), 1..8)) {
        let mut matcher = Matcher::<usize, usize>::default();
        let (mut posted, mut unexpected) = (Vec::new(), Vec::new());
        for (number, step) in runs.into_iter().flatten().enumerate() {
            match step {
                Step::Send(sent) => {
                    let expected = take(&mut posted, |wanted, _| fits(wanted, sent));
                    prop_assert_eq!(matcher.take_posted(pattern(sent)), expected);
                    if expected.is_none() {
                        matcher.keep(pattern(sent), number);
                        unexpected.push((sent, number));
                    }
                }
                Step::Receive(wanted) => {
                    let expected = take(&mut unexpected, |sent, _| fits(wanted, sent));
                    prop_assert_eq!(matcher.take_unexpected(pattern(wanted)).map(|found| found.1), expected);
                    if expected.is_none() {
                        matcher.post(pattern(wanted), number);
                        posted.push((wanted, number));
                    }
                }
                Step::Probe(wanted) => {
                    let expected = unexpected.iter().find(|(sent, _)| fits(wanted, *sent));
                    let expected = expected.map(|(sent, number)| (pattern(*sent), number));
                    prop_assert_eq!(matcher.find_unexpected(pattern(wanted)), expected);
                }
                Step::Cancel(age) => {
                    let old = number.wrapping_sub(age);
                    prop_assert_eq!(matcher.withdraw_posted(|n| *n == old), take(&mut posted, |_, n| n == old));
                    prop_assert_eq!(matcher.withdraw_unexpected(|n| *n == old), take(&mut unexpected, |_, n| n == old));
                }
            }
        }
    }
}
