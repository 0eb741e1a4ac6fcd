//! Filters and sketches: their speed beside other libraries', and their measured errors.

mod accuracy;
mod counting;
mod filters;

use std::hint::black_box;
use std::time::Instant;

use bitsift_sketch::filter::Insert;

/// The hashes of consecutive integers, in a range that belongs to the seed.
fn hashes(seed: u64, numbers: std::ops::Range<usize>) -> Vec<u64> {
    numbers
        .map(|number| bitsift_sketch::hash(&(seed << 40 | number as u64).to_le_bytes()))
        .collect()
}

/// Nanoseconds for each of the `calls` that `work` makes, and its result.
fn timed<T>(calls: usize, work: impl FnOnce() -> T) -> (f64, T) {
    let start = Instant::now();
    let result = black_box(work());
    (start.elapsed().as_secs_f64() * 1e9 / calls as f64, result)
}

pub fn filled<F: Insert<Hash = u64>>(filter: bitsift_sketch::Result<F>, members: &[u64]) -> F {
    let mut filter = filter.unwrap();
    filter.insert_hashes(members).unwrap();
    filter
}

fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

/// A filter that is out of cache gets `many` keys.
pub fn run(quick: bool, seed: u64, part: &str, many: usize) {
    match part {
        "hll" => counting::hyperloglog(quick, seed),
        "count-min" => counting::count_min(quick, seed),
        "top-k" => counting::top_k(quick, seed),
        "errors" => accuracy::run(quick, seed),
        filter => {
            filters::run(filter, "in cache", 100_000, if quick { 3 } else { 15 }, seed);
            filters::run(filter, "out of cache", many, 1, seed);
        }
    }
}
