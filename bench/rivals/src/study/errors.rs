//! What filters and sketches get wrong, by their size.

use bitsift_sketch::filter::*;
use bitsift_sketch::{CountMin, HyperLogLog, Save};
use fastrand::Rng;

use crate::race::print;
use crate::sketch::filled;

const KEYS: u64 = 1_000_000;

fn hashes(count: u64, rng: &mut Rng) -> Vec<u64> {
    (0..count).map(|_| rng.u64(..)).collect()
}

fn bloom(data: &str, bits_a_key: u32, probes: u32, [members, strangers]: [&[u64]; 2]) {
    let (filter, mut found) =
        (filled(Bloom::with_bits(KEYS * u64::from(bits_a_key), probes), members), Vec::new());
    filter.contains_hashes(strangers, &mut found);
    let measured = found.iter().filter(|&&found| found).count() as f64 / found.len() as f64;
    let theory = (1.0 - (-f64::from(probes) / f64::from(bits_a_key)).exp()).powi(probes as i32);
    print(
        data,
        "false positives",
        "%",
        [("measured", 100.0 * measured), ("theory", 100.0 * theory)].into_iter(),
    );
}

fn filter_sizes(error: f64, members: &[u64]) {
    let sizes = [
        ("Bloom", filled(Bloom::new(KEYS, error), members).to_bytes()),
        ("blocked Bloom", filled(BlockedBloom::new(KEYS, error), members).to_bytes()),
        ("counting Bloom", filled(CountingBloom::new(KEYS, error, 4), members).to_bytes()),
        ("scalable Bloom", filled(ScalableBloom::new(KEYS / 15 + 1, error), members).to_bytes()),
        ("cuckoo", filled(Cuckoo::new(KEYS, error), members).to_bytes()),
        ("fuse", Fuse::from_hashes(members, error).unwrap().to_bytes()),
    ];
    let bits =
        sizes.into_iter().map(|(name, bytes)| (name, 8.0 * bytes.len() as f64 / KEYS as f64));
    print(
        &format!("filters/{error}"),
        "size",
        "bits a key",
        bits.chain([("the least possible", -error.log2())]),
    );
}

fn hyperloglog(precision: u32, runs: u32, rng: &mut Rng) {
    let (empty, mut squares, mut bytes) = (HyperLogLog::new(precision).unwrap(), 0.0, 0);
    for _ in 0..runs {
        let mut sketch = empty.clone();
        (0..KEYS).for_each(|_| sketch.insert_hash(rng.u64(..)));
        squares += (sketch.estimate() / KEYS as f64 - 1.0).powi(2);
        bytes = sketch.to_bytes().len();
    }
    let errors =
        [("measured", (squares / f64::from(runs)).sqrt()), ("theory", empty.standard_error())];
    print(
        &format!("HyperLogLog/{bytes}"),
        "standard error",
        "%",
        errors.into_iter().map(|(name, it)| (name, 100.0 * it)),
    );
}

/// Key number `n` of `keys` comes `keys.len() / n` times, by Zipf's law.
fn count_min(width: u64, keys: &[u64]) {
    let counts = || keys.iter().zip((1..).map(|rank| keys.len() as u64 / rank));
    let mut sketch = CountMin::with_size(width, 5).unwrap();
    counts().for_each(|(&key, count)| sketch.add_hash(key, count));
    let excess: u64 = counts().map(|(&key, count)| sketch.estimate_hash(key) - count).sum();
    let errors = [
        ("measured mean", excess as f64 / keys.len() as f64 / sketch.total() as f64),
        ("promised bound", sketch.error()),
    ];
    let data = format!("Count-Min/{}", sketch.to_bytes().len());
    print(
        &data,
        "overcount",
        "% of all counts",
        errors.into_iter().map(|(name, it)| (name, 100.0 * it)),
    );
}

pub fn run(quick: bool, rng: &mut Rng) {
    let (members, strangers) =
        (hashes(KEYS, rng), hashes(if quick { KEYS } else { 10 * KEYS }, rng));
    for bits in (2..=20).step_by(2) {
        let best = (f64::from(bits) * std::f64::consts::LN_2).round() as u32;
        bloom(&format!("bits a key/{bits}"), bits, best, [&members, &strangers]);
    }
    (1..=14)
        .for_each(|probes| bloom(&format!("probes/{probes}"), 10, probes, [&members, &strangers]));
    [0.1, 0.01, 0.001, 0.000_1, 0.000_01]
        .into_iter()
        .for_each(|error| filter_sizes(error, &members));
    (6..=16)
        .step_by(2)
        .for_each(|precision| hyperloglog(precision, if quick { 10 } else { 100 }, rng));
    (6..=16).step_by(2).for_each(|power| count_min(1 << power, &members));
}
