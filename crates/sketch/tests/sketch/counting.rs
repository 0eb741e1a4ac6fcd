//! The sketches that count, beside exact counts.

use std::collections::HashMap;

use bitsift_sketch::{CountMin, HeavyKeeper, HyperLogLog, Merge, Save, TopK};

use crate::key;

/// Each of 10,000 keys is about as frequent as one over its rank.
fn skewed(seed: u64) -> (Vec<Vec<u8>>, HashMap<Vec<u8>, u64>) {
    let (mut random, mut counts) = (fastrand::Rng::with_seed(seed), HashMap::new());
    let keys: Vec<_> = (0..60_000).map(|_| key(10_000f64.powf(random.f64()) as u64)).collect();
    keys.iter().for_each(|key| *counts.entry(key.clone()).or_insert(0) += 1);
    (keys, counts)
}

#[test]
fn hyperloglog_is_unbiased_and_at_its_standard_error() {
    const SEEDS: u64 = 200;
    let counts = [1, 2, 10, 100, 1000, 3000, 10_000, 40_000, 80_000, 300_000];
    for precision in [4, 5, 8, 11, 14, 16, 18] {
        let mut errors = vec![Vec::new(); counts.len()];
        for seed in 0..SEEDS {
            let (mut sketch, mut added) = (HyperLogLog::new(precision).unwrap(), 0);
            for (&count, errors) in counts
                .iter()
                .zip(&mut errors)
                .take(if precision == 18 && seed >= 20 { 5 } else { 10 })
            {
                (added..count)
                    .for_each(|number: u64| sketch.insert(&(seed << 32 | number).to_le_bytes()));
                errors.push(sketch.estimate() / count as f64 - 1.0);
                added = count;
            }
        }
        let promised = HyperLogLog::new(precision).unwrap().standard_error();
        for (count, errors) in counts.iter().zip(errors) {
            let runs = errors.len() as f64;
            let bias = errors.iter().sum::<f64>() / runs;
            let spread = (errors.iter().map(|error| error * error).sum::<f64>() / runs).sqrt();
            let case = format!("precision {precision}, {count} keys: bias {bias}, spread {spread}");
            assert!(
                bias.abs() < 4.0 * promised / runs.sqrt()
                    && spread < promised * (1.0 + 3.5 / runs.sqrt()),
                "{case}"
            );
        }
    }
}

#[test]
fn merged_hyperloglogs_count_the_union() {
    let of = |numbers: std::ops::Range<u64>| {
        let mut sketch = HyperLogLog::new(14).unwrap();
        numbers.for_each(|number| sketch.insert(&key(number)));
        HyperLogLog::open(&sketch.to_bytes()).unwrap()
    };
    for (first, all) in [(10, 30), (10, 50_000), (49_990, 50_000), (20_000, 50_000)] {
        let mut merged = of(0..first);
        merged.merge(&of(first - 5..all)).unwrap();
        assert_eq!(merged.to_bytes(), of(0..all).to_bytes());
    }
    assert!(of(0..30).to_bytes().len() < 200 && of(0..30).estimate().round() == 30.0);
    assert!(of(0..50_000).to_bytes().len() < 12_400);
}

#[test]
fn hyperloglog_has_the_highest_rank_of_each_register() {
    // Repeats keep the sketch sparse at first, and the last keys come long after it has filled.
    let hashes =
        (0..30_000).map(|at| bitsift_sketch::hash(&key(if at < 500 { at % 30 } else { at })));
    let (mut sketch, mut ranks) = (HyperLogLog::new(8).unwrap(), [0; 256]);
    for (at, hash) in hashes.enumerate() {
        sketch.insert_hash(hash);
        let highest = &mut ranks[hash as usize % 256];
        *highest = ((hash >> 8).trailing_zeros() + 1).max(*highest);
        if at % 1000 == 999 {
            let bytes = sketch.to_bytes();
            let bit = |bit: usize| u32::from(bytes[64 + bit / 8] >> (bit % 8) & 1);
            let stored =
                |register: usize| (0..6).map(|at| bit(6 * register + at) << at).sum::<u32>();
            assert_eq!(std::array::from_fn(stored), ranks);
        }
    }
}

#[test]
fn count_min_never_undercounts_and_seldom_passes_its_error() {
    let (keys, counts) = skewed(1);
    let plain = CountMin::new(0.002, 0.01).unwrap();
    let overcounts = [plain.clone(), plain.conservative()].map(|empty| {
        let (mut first, mut second) = (empty.clone(), empty);
        keys[..20_000].iter().for_each(|key| first.add(key, 1));
        second.add_hashes(
            &keys[20_000..].iter().map(|key| bitsift_sketch::hash(key)).collect::<Vec<_>>(),
        );
        first.merge(&CountMin::open(&second.to_bytes()).unwrap()).unwrap();
        let over: Vec<u64> = counts
            .iter()
            .map(|(key, &count)| first.estimate(key).checked_sub(count).unwrap())
            .collect();
        assert!(over.iter().filter(|&&over| over > 120).count() <= counts.len() / 100);
        over.iter().sum::<u64>()
    });
    assert!(overcounts[1] < overcounts[0]);

    let mut full = CountMin::with_size(4, 2).unwrap();
    [u64::MAX - 1, 5].into_iter().for_each(|count| full.add(b"a", count));
    assert_eq!(full.estimate(b"a"), u64::MAX);
}

#[test]
fn the_bounds_of_top_k_hold_through_merges() {
    for (seed, parts) in [(1, 1), (2, 2), (3, 7), (4, 60)] {
        let ((keys, mut counts), mut all) = (skewed(seed), TopK::new(20, 0.01).unwrap());
        for part in keys.chunks(keys.len() / parts) {
            let mut top = TopK::new(20, 0.01).unwrap();
            part.iter().for_each(|key| top.add(key, 1));
            all.merge(&TopK::open(&top.to_bytes()).unwrap()).unwrap();
        }
        for leader in all.leaders() {
            let count = counts.remove(leader.key).unwrap();
            assert!(
                (leader.at_least..=leader.at_most).contains(&count)
                    && leader.at_most - leader.at_least <= 600
            );
        }
        assert!(
            counts.values().all(|&count| count <= all.most_for_others())
                && all.most_for_others() < 1000
        );
    }
}

#[test]
fn a_latecomer_gets_into_the_top() {
    let (mut top, mut keeper) =
        (TopK::new(10, 0.1).unwrap(), HeavyKeeper::new(10, 100, 5, 0.9).unwrap());
    for (name, count) in
        (91..=100).rev().map(|count| (key(count), count)).chain([(b"late".to_vec(), 95)])
    {
        top.add(&name, count);
        keeper.add(&name, count as u32);
    }
    assert!(top.leaders().iter().any(|leader| leader.key == b"late") && keeper.is_listed(b"late"));
}

#[test]
fn a_reloaded_heavy_keeper_goes_on_as_the_original_does() {
    let ((keys, counts), mut keeper) = (skewed(5), HeavyKeeper::new(5, 64, 4, 0.9).unwrap());
    keys[..30_000].iter().for_each(|key| _ = keeper.add(key, 1));
    let mut copy = HeavyKeeper::open(&keeper.to_bytes()).unwrap();
    assert!(
        keys[30_000..].iter().all(|key| keeper.add(key, 1) == copy.add(key, 1)) && keeper == copy
    );
    assert!((1..=3).all(|rank| keeper.is_listed(&key(rank))));
    assert!(keeper.leaders().all(|(key, count)| u64::from(count) <= counts[key]));
}
