//! Measured errors at sizes too large for the tests.

use bitsift_sketch::filter::*;
use bitsift_sketch::{HyperLogLog, hash};

use crate::race::print;

fn against_promise(data: &str, operation: &str, measured: f64, promised: f64) {
    print(
        data,
        operation,
        "%",
        [("bitsift", 100.0 * measured), ("the promise", 100.0 * promised)].into_iter(),
    );
}

fn boxed<F: Insert<Hash = u64> + 'static>(
    filter: bitsift_sketch::Result<F>,
    hashes: &[u64],
) -> Box<dyn Membership<Hash = u64>> {
    Box::new(super::filled(filter, hashes))
}

fn filters(count: u64, seed: u64) {
    for prefix in ["", "https://example.org/items/"] {
        let all: Vec<u64> = (0..2 * count)
            .map(|number| hash(format!("{prefix}{}", seed * 2 * count + number).as_bytes()))
            .collect();
        let (members, strangers) = all.split_at(count as usize);
        for error in [0.1, 0.001, 0.000_01] {
            for (name, filter) in [
                ("classic", boxed(Bloom::new(count, error), members)),
                ("blocked", boxed(BlockedBloom::new(count, error), members)),
                ("counting", boxed(CountingBloom::new(count, error, 4), members)),
                ("scalable", boxed(ScalableBloom::new(count / 3 + 1, error), members)),
                ("cuckoo", boxed(Cuckoo::new(count, error), members)),
                ("fuse", Box::new(Fuse::from_hashes(members, error).unwrap())),
            ] {
                let mut found = Vec::new();
                filter.contains_hashes(
                    &strangers[..strangers.len().min((1e5 / error) as usize)],
                    &mut found,
                );
                let measured =
                    found.iter().filter(|&&found| found).count() as f64 / found.len() as f64;
                let keys = if prefix.is_empty() { "integers" } else { "URLs" };
                against_promise(
                    &format!("{name}, {count} {keys}"),
                    &format!("error at {error}"),
                    measured,
                    error,
                );
            }
        }
    }
}

fn hyperloglog(count: u64, seeds: std::ops::Range<u64>) {
    let error = |seed: u64| {
        let mut sketch = HyperLogLog::new(14).unwrap();
        (0..count).for_each(|number| sketch.insert(&(seed << 32 | number).to_le_bytes()));
        sketch.estimate() / count as f64 - 1.0
    };
    let (errors, promised) =
        (seeds.map(error).collect::<Vec<_>>(), HyperLogLog::new(14).unwrap().standard_error());
    let (runs, data) =
        (errors.len() as f64, format!("HyperLogLog, {count} keys, {} seeds", errors.len()));
    against_promise(
        &data,
        "error",
        (errors.iter().map(|it| it * it).sum::<f64>() / runs).sqrt(),
        promised,
    );
    // An unbiased mean is within twice its own standard error nineteen times in twenty.
    against_promise(
        &data,
        "bias",
        (errors.iter().sum::<f64>() / runs).abs(),
        2.0 * promised / runs.sqrt(),
    );
}

pub fn run(quick: bool, seed: u64) {
    filters(if quick { 100_000 } else { 10_000_000 }, seed);
    for (count, seeds) in [(1_000_000, 200), (30_000_000, 40), (1_000_000_000, 40)]
        .into_iter()
        .take(if quick { 1 } else { 3 })
    {
        hyperloglog(count, 1000 * seed..1000 * seed + seeds);
    }
}
