//! Holds pools to a model and to their stated limits.

mod model;

use mpi_handles::{DIRECT, Error, GENERATIONS, Handle, Kind, Pool, QUARANTINE, Ref, Storage};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_pool_agrees_with_a_map(script in prop::collection::vec(any::<u8>(), 0..1600)) {
        model::check(&script);
    }
}

#[test]
fn predefined_values_have_the_layout_of_the_abi() {
    assert_eq!(Handle::null(Kind::Request).raw(), 0x2c00_0000);
    assert_eq!(Handle::builtin(Kind::Datatype, 0x80b).raw(), 0x4c00_080b);
    assert_eq!(Handle::new(Storage::Direct, Kind::Datatype, 1).raw(), 0x8c00_0001_u32 as i32);
    for bits in 1..16 {
        assert_eq!(Handle::from_raw(bits << 26).kind().map(|kind| kind as i32), Some(bits));
    }
}

#[test]
fn errors_name_the_cause() {
    let pool = Pool::<u8>::new(Kind::Comm);
    let message = |raw| pool.acquire(Handle::from_raw(raw)).unwrap_err().to_string();
    assert_eq!(message(0x0400_0000), "the communicator is null");
    assert_eq!(message(0), "0x00000000 is no communicator handle");
    assert_eq!(message(-1), "0xffffffff is no communicator handle");
    assert_eq!(message(0x4400_0007), "the communicator 0x44000007 was freed, or never made");
    let issued = Handle::new(Storage::Direct, Kind::Comm, DIRECT);
    assert_eq!(pool.insert_as(issued, 0), Err(Error::Forged(issued, Kind::Comm)));
}

/// How often the pool is churned before the first handle comes back.
fn reuses_until_repeat(pool: &Pool<u32>) -> u32 {
    let churn = || {
        let handle = pool.insert(0).unwrap();
        pool.remove(handle).unwrap();
        handle
    };
    let first = churn();
    (1..).find(|_| churn() == first).unwrap()
}

#[test]
fn a_freed_handle_stays_dead_for_the_stated_time() {
    let pool = Pool::new(Kind::Request);
    assert_eq!(reuses_until_repeat(&pool), GENERATIONS);
    (0..DIRECT).for_each(|i| assert!(pool.insert(i).is_ok()));
    assert_eq!(reuses_until_repeat(&pool), QUARANTINE + 1);
}

#[test]
fn objects_stay_put_as_the_pool_grows() {
    let mut pool = Pool::new(Kind::Group);
    let placed: Vec<_> = (0..300_000)
        .map(|i| pool.insert(i).map(|h| (h, pool.as_ptr(h).unwrap())).unwrap())
        .collect();
    for (i, (handle, address)) in placed.into_iter().enumerate() {
        assert_eq!(pool.as_ptr(handle), Ok(address));
        assert_eq!(pool.get_mut(handle).copied(), Ok(i));
    }
}

#[test]
fn a_destructor_may_use_the_pool() {
    struct Node(#[expect(dead_code, reason = "held to be dropped")] Option<Ref<'static, Node>>);
    static NODES: Pool<Node> = Pool::new(Kind::Other);
    let leaf = NODES.insert(Node(None)).unwrap();
    let root = NODES.insert(Node(NODES.acquire(leaf).ok())).unwrap();
    let last = NODES.acquire(root).unwrap();
    assert!(NODES.remove(leaf).unwrap().is_none() && NODES.remove(root).unwrap().is_none());
    drop(last);
    assert!(NODES.acquire_lingering(leaf).is_err());
}

#[test]
fn threads_get_their_own_objects() {
    let pool = &Pool::new(Kind::Request);
    std::thread::scope(|scope| {
        for thread in 0..4 {
            scope.spawn(move || {
                for _ in 0..20 {
                    let mine: Vec<_> =
                        (0..500).map(|i| pool.insert((thread, i)).unwrap()).collect();
                    for (i, handle) in mine.into_iter().enumerate() {
                        // SAFETY: only this thread removes this handle.
                        assert_eq!(unsafe { pool.get(handle) }, Ok(&(thread, i)));
                        assert_eq!(pool.remove(handle), Ok(Some((thread, i))));
                    }
                }
            });
        }
    });
    assert_eq!(pool.iter().count(), 0);
}

#[test]
fn a_veiled_object_is_hidden_from_the_direct_look_up_alone() {
    let pool = Pool::new(Kind::Comm);
    let [veiled, next] = ["veiled", "next"].map(|name| pool.insert(name).unwrap());
    pool.veil(veiled);
    // SAFETY: both objects are alive.
    unsafe {
        assert_eq!((pool.get_direct(veiled), pool.get_direct(next)), (None, Some(&"next")));
        assert_eq!((pool.get(veiled), pool.get(next)), (Ok(&"veiled"), Ok(&"next")));
    }
    assert_eq!(pool.remove(veiled), Ok(Some("veiled")));
    assert!(!pool.contains(veiled));
}
