//! Measured false positives. `bench/run sketch` does the same at ten million keys.

use bitsift_sketch::filter::*;
use bitsift_sketch::hash;

use crate::{SHAPES, key};

fn filled<F: Insert<Hash = u64> + 'static>(
    filter: bitsift_sketch::Result<F>,
    hashes: &[u64],
) -> Box<dyn Membership<Hash = u64>> {
    let mut filter = filter.unwrap();
    filter.insert_hashes(hashes).unwrap();
    Box::new(filter)
}

fn hits(filter: &dyn Membership<Hash = u64>, hashes: &[u64]) -> f64 {
    let mut found = Vec::new();
    filter.contains_hashes(hashes, &mut found);
    found.into_iter().filter(|&found| found).count() as f64
}

#[test]
fn the_measured_error_is_at_most_the_promised_one() {
    for shape in SHAPES {
        let all: Vec<u64> = (0..2_050_000).map(|number| hash(&shape(number))).collect();
        for (count, error) in [10, 1000, 50_000]
            .into_iter()
            .flat_map(|count| [0.1, 0.01, 1e-3, 1e-4, 1e-5].map(|error| (count, error)))
        {
            let (members, strangers) =
                (&all[..count as usize], &all[50_000..][..f64::min(300.0 / error, 2e6) as usize]);
            let filters = [
                filled(Bloom::new(count, error), members),
                filled(BlockedBloom::new(count, error), members),
                filled(CountingBloom::new(count, error, 4), members),
                filled(ScalableBloom::new(count / 50, error), members),
                filled(Cuckoo::new(count, error), members),
                filled(Cuckoo::new(count / 50, error), members),
                Box::new(Fuse::from_hashes(members, error).unwrap()),
            ];
            for (which, filter) in filters.iter().enumerate() {
                let case = format!("filter {which}, {count} keys, error {error}");
                assert_eq!(hits(&**filter, members), count as f64, "{case}");
                let (measured, allowed) =
                    (hits(&**filter, strangers), error * strangers.len() as f64);
                assert!(
                    measured <= allowed + 4.0 * allowed.sqrt(),
                    "{case}: {measured} of {allowed}"
                );
                let reported = filter.error() * strangers.len() as f64;
                assert!(
                    (measured - reported).abs() <= 5.0 * reported.sqrt() + 0.1 * reported + 2.0,
                    "{case}: {measured}, not {reported}"
                );
            }
        }
    }
}

#[test]
fn the_classic_filter_follows_its_formula() {
    let all: Vec<u64> = (0..1_100_000).map(|number| hash(&key(number))).collect();
    for (bits, probes, rate) in
        [(4, 3, 0.1469), (6, 4, 0.0561), (8, 6, 0.0216), (10, 7, 0.0082), (14, 10, 0.0012)]
    {
        let filter = filled(Bloom::with_bits(bits * 100_000, probes), &all[..100_000]);
        assert!((hits(&*filter, &all[100_000..]) / 1e6 / rate - 1.0).abs() < 0.1, "{bits} bits");
    }
    // About 1e-9, where double hashing gives 4e-4.
    assert_eq!(hits(&*filled(Bloom::with_bits(1024, 16), &all[..20]), &all[20..]), 0.0);
}

#[test]
fn sizes_are_close_to_the_theory() {
    use bitsift_sketch::Save;
    let bits = |bytes: Vec<u8>| 8.0 * bytes.len() as f64 / 1e6;
    assert!((9.58..9.62).contains(&bits(Bloom::new(1_000_000, 0.01).unwrap().to_bytes())));
    assert!((10.4..10.7).contains(&bits(BlockedBloom::new(1_000_000, 0.01).unwrap().to_bytes())));
    assert!((10.4..10.7).contains(&bits(Cuckoo::new(1_000_000, 0.01).unwrap().to_bytes())));
    assert!(bits(Fuse::from_keys((0..1_000_000).map(key), 0.01).unwrap().to_bytes()) < 8.0);
}
