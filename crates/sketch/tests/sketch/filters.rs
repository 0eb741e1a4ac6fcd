//! No false negatives, whatever is done to a filter.

use bitsift_sketch::filter::*;
use bitsift_sketch::{Error, Merge, Save};

use crate::key;

/// Inserts, removes and reloads at random, beside a list of the copies that must be there.
fn churn<F: Remove + Save>(seed: u64, mut filter: F, reload: fn(&[u8]) -> F) {
    let (mut random, mut held) = (fastrand::Rng::with_seed(seed), Vec::new());
    for step in 0..6000 {
        if held.is_empty() || random.u8(..10) < 7 {
            let number = random.u64(..if seed.is_multiple_of(2) { 700 } else { 1 << 40 });
            match filter.insert(&key(number)) {
                Ok(()) => held.push(number),
                Err(error) => assert_eq!(error, Error::TooManyCopies),
            }
        } else {
            assert!(
                filter.remove(&key(held.swap_remove(random.usize(..held.len())))),
                "seed {seed}"
            );
        }
        if step % 500 == 499 {
            filter = reload(&filter.to_bytes());
            assert!(held.iter().all(|&number| filter.contains(&key(number))), "seed {seed}");
        }
    }
}

#[test]
fn removal_and_growth_lose_no_key() {
    for seed in 0..24 {
        // A high error makes many keys share a fingerprint or a counter.
        let (capacity, error) = (1 << (seed / 2), [0.3, 0.01, 1e-5][seed as usize % 3]);
        churn(seed, Cuckoo::new(capacity, error).unwrap(), |bytes| {
            Cuckoo::open(bytes).unwrap().to_mutable().unwrap()
        });
        let counting = CountingBloom::new(capacity, error, 4 << (seed / 4 % 2)).unwrap();
        churn(seed, counting, |bytes| CountingBloom::open(bytes).unwrap().to_mutable().unwrap());
    }
}

#[test]
fn a_repeated_key_is_refused_before_it_bloats_a_cuckoo_filter() {
    let mut filter = Cuckoo::new(1000, 0.01).unwrap();
    let (bytes, stored) =
        (filter.to_bytes().len(), (0..60).filter(|_| filter.insert(b"same").is_ok()).count());
    assert!((4..=8).contains(&stored) && filter.to_bytes().len() == bytes);
    assert!(filter.insert(b"other").is_ok());
    assert_eq!((0..60).filter(|_| filter.remove(b"same")).count(), stored);
}

#[test]
fn a_saturated_counter_stays_and_an_absent_key_changes_nothing() {
    let mut filter = CountingBloom::new(100, 0.001, 4).unwrap();
    assert_eq!((0..20).filter(|_| filter.insert(b"same").is_ok()).count(), 14);
    let mut emptied = filter.clone();
    assert_eq!((0..20).filter(|_| emptied.remove(b"same")).count(), 14);
    filter.merge(&filter.clone()).unwrap();
    let before = filter.to_bytes();
    assert!((0..20).all(|_| filter.remove(b"same")) && !filter.remove(b"other"));
    assert_eq!(filter.to_bytes(), before);
}

#[test]
fn merging_and_sharing_give_the_filter_of_all_keys() {
    fn check<F: Insert + Merge + Save + Clone>(empty: F) -> Vec<u8> {
        let of = |numbers: std::ops::Range<u64>| {
            let mut filter = empty.clone();
            numbers.for_each(|number| filter.insert(&key(number)).unwrap());
            filter
        };
        let mut merged = of(0..400);
        merged.merge(&of(400..1000)).unwrap();
        assert_eq!(merged.to_bytes(), of(0..1000).to_bytes());
        merged.to_bytes()
    }
    fn by_threads<F: Shareable + Save + Sync>(empty: F) -> Vec<u8> {
        let owned = Shared::new(empty).unwrap();
        let shared = &owned;
        std::thread::scope(|threads| {
            for first in 0..4 {
                threads.spawn(move || {
                    (first..1000).step_by(4).for_each(|number| shared.insert(&key(number)))
                });
            }
        });
        assert!(shared.contains(&key(999)));
        owned.into_inner().to_bytes()
    }
    let (classic, blocked) =
        (Bloom::new(1000, 0.01).unwrap(), BlockedBloom::new(1000, 0.01).unwrap());
    assert_eq!(check(classic.clone()), by_threads(classic.clone()));
    assert_eq!(check(blocked.clone()), by_threads(blocked));
    check(CountingBloom::new(1000, 0.01, 8).unwrap());
    assert_eq!(classic.clone().merge(&Bloom::new(2000, 0.01).unwrap()), Err(Error::Unlike));
}

#[test]
fn batches_on_a_large_filter_agree_with_single_calls() {
    let hashes: Vec<u64> =
        (0..1_500_001).map(|number| bitsift_sketch::hash(&key(number))).collect();
    for error in [0.01, 1e-4] {
        let (mut filter, mut found) = (Bloom::new(1_000_000, error).unwrap(), vec![true]);
        filter.insert_hashes(&hashes[..1_000_000]).unwrap();
        filter.contains_hashes(&hashes, &mut found);
        assert!(hashes.iter().map(|&hash| filter.contains_hash(hash)).eq(found.drain(1..)));
    }
    for (count, error) in [(0, 0.1), (1000, 0.004), (450_000, 1e-6)] {
        let (filter, mut found) = (Fuse::from_hashes(&hashes[..count], error).unwrap(), vec![true]);
        filter.contains_hashes(&hashes[..500_000], &mut found);
        assert!(found[..=count].iter().all(|&it| it));
        assert!(
            hashes[..500_000].iter().map(|&hash| filter.contains_hash(hash)).eq(found.drain(1..))
        );
    }
}

#[test]
fn an_intersection_keeps_the_shared_keys() {
    let [mut first, second] = [0..6000, 4000..10_000].map(|numbers| {
        let mut filter = Bloom::new(10_000, 0.01).unwrap();
        numbers.for_each(|number| filter.insert(&key(number)).unwrap());
        filter
    });
    assert!((first.estimated_count() - 6000.0).abs() < 100.0);
    first.intersect(&second).unwrap();
    assert!((4000..6000).all(|number| first.contains(&key(number))));
    assert!((0..4000).filter(|&number| first.contains(&key(number))).count() < 40);
}

#[test]
fn a_scalable_filter_keeps_its_keys_under_either_scheme() {
    fn check<S: Scheme>() {
        let mut filter = ScalableBloom::<_, S>::with_scheme(7, 0.01, 3).unwrap();
        for round in 0..5 {
            (1000 * round..1000 * (round + 1))
                .for_each(|number| filter.insert(&key(number)).unwrap());
            filter = ScalableBloom::open(&filter.to_bytes()).unwrap().to_mutable().unwrap();
        }
        assert!((0..5000).all(|number| filter.contains(&key(number))));
    }
    check::<Native>();
    check::<RedisBloom>();
}

#[test]
fn a_fuse_filter_builds_for_every_size_and_with_repeats() {
    let empty = Fuse::from_hashes(&[], 0.1).unwrap();
    assert!(!(0..1000).any(|number| empty.contains(&key(number))));
    for count in (0..400).chain((400..13_000).step_by(211)) {
        let bytes =
            Fuse::from_keys((0..count).chain(0..count % 3).map(key), 0.004).unwrap().to_bytes();
        let filter = Fuse::open(&bytes).unwrap();
        assert!(
            filter.count() == count && (0..count).all(|number| filter.contains(&key(number))),
            "{count}"
        );
    }
}

#[test]
fn impossible_sizes_are_errors() {
    let errors = |capacity, error| {
        [
            Bloom::new(capacity, error).err(),
            BlockedBloom::new(capacity, error).err(),
            CountingBloom::new(capacity, error, 4).err(),
            ScalableBloom::new(capacity, error).err(),
            Cuckoo::new(capacity, error).err(),
        ]
    };
    for error in [0.0, 1.0, -0.5, f64::NAN] {
        assert!(errors(10, error).iter().all(|it| matches!(it, Some(Error::Rate(_)))));
    }
    assert_eq!(errors(1 << 50, 0.1), [Some(Error::Memory); 5]);
    assert!(errors(1 << 30, 1e-12).iter().all(|it| matches!(it, Some(Error::TooExact(_)))));
}
