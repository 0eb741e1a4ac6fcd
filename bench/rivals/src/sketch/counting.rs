//! The sketches that count. Only hyperloglockless takes hashes; the others hash keys themselves.

use bitsift_sketch::{CountMin, HyperLogLog, TopK};
use datasketches::countmin::CountMinSketch;
use datasketches::frequencies::FrequentItemsSketch;

use super::{hashes, median, timed};
use crate::race::print;

/// Each entrant returns its nanoseconds a call.
fn compare(
    data: &str,
    operation: &str,
    peer: &'static str,
    ours: impl Fn() -> f64,
    theirs: impl Fn() -> f64,
) {
    let (ours, theirs) = (0..5).map(|_| (ours(), theirs())).unzip();
    print(data, operation, "ns", [("bitsift", median(ours)), (peer, median(theirs))].into_iter());
}

fn each<S, K>(sketch: &mut S, keys: &[K], mut call: impl FnMut(&mut S, &K)) -> f64 {
    let work = || {
        keys.iter().for_each(|key| call(sketch, key));
        std::hint::black_box(sketch);
    };
    timed(keys.len(), work).0
}

fn keys(quick: bool, seed: u64) -> Vec<u64> {
    hashes(seed, 0..if quick { 200_000 } else { 4_000_000 })
}

pub fn hyperloglog(quick: bool, seed: u64) {
    let all = keys(quick, seed);
    compare(
        "HyperLogLog",
        "insert",
        "hyperloglockless",
        || each(&mut HyperLogLog::new(14).unwrap(), &all, |it, &hash| it.insert_hash(hash)),
        || {
            each(&mut hyperloglockless::HyperLogLog::new(14), &all, |it, &hash| {
                it.insert_hash(hash)
            })
        },
    );
}

pub fn count_min(quick: bool, seed: u64) {
    let all = keys(quick, seed);
    for (place, width) in
        [("in cache", 2719), ("out of cache", if quick { 300_000 } else { 6_000_000 })]
    {
        let (data, ours, theirs) = (
            format!("Count-Min, {place}"),
            || CountMin::with_size(width, 5).unwrap(),
            || CountMinSketch::<u64>::new(5, width as u32).unwrap(),
        );
        let (add, update) = (
            |it: &mut CountMin, key: &u64| it.add(&key.to_le_bytes(), 1),
            |it: &mut CountMinSketch<u64>, key: &u64| it.update(key),
        );
        compare(
            &data,
            "add",
            "datasketches",
            || each(&mut ours(), &all, add),
            || each(&mut theirs(), &all, update),
        );
        let (mut ours, mut theirs) = (ours(), theirs());
        each(&mut ours, &all, add);
        each(&mut theirs, &all, update);
        compare(
            &data,
            "estimate",
            "datasketches",
            || each(&mut 0, &all, |sum, key| *sum += ours.estimate(&key.to_le_bytes())),
            || each(&mut 0, &all, |sum, key| *sum += theirs.estimate(key)),
        );
    }
}

pub fn top_k(quick: bool, seed: u64) {
    let (all, mut random) = (keys(quick, seed), fastrand::Rng::with_seed(seed));
    let skewed: Vec<String> =
        all.iter().map(|_| format!("/items/{}", 1e7f64.powf(random.f64()) as u64)).collect();
    for (place, size) in [("in cache", 1 << 12), ("out of cache", 1 << 21)] {
        let theirs = || FrequentItemsSketch::<String>::new(size).unwrap();
        let error = FrequentItemsSketch::<String>::epsilon_for_max_map_size(size).unwrap();
        compare(
            &format!("top-k, {place}"),
            "add",
            "datasketches",
            || {
                each(&mut TopK::new(10, error).unwrap(), &skewed, |it, key| {
                    it.add(key.as_bytes(), 1)
                })
            },
            || each(&mut theirs(), &skewed, |it, key| it.update_ref(key.as_str())),
        );
    }
}
