//! Every filter takes the same hashes, and is asked for members and strangers in random turns.

use std::hash::Hasher;

use bitsift_sketch::Save;
use bitsift_sketch::filter::*;
use xorf::Filter as _;

use super::{hashes, median, timed};
use crate::race::print;

const QUERIES: usize = 2_000_000;
/// What whole bits a key give: 11 in sbbf-rs, and fingerprints of 8 in xorf and cuckoofilter.
const BLOOM_ERROR: f64 = 0.0082;
const FUSE_ERROR: f64 = 1.0 / 256.0;
const REMOVAL_ERROR: f64 = 0.025;
const COLUMNS: [(&str, &str); 6] = [
    ("insert", "ns"),
    ("contains", "ns"),
    ("contains in batches", "ns"),
    ("remove", "ns"),
    ("size", "bits"),
    ("measured error", "%"),
];

/// By [`COLUMNS`]; not a number where a filter has no such call.
type Figures = [f64; 6];
type Entrant<'a> = (&'static str, &'a dyn Fn() -> Figures);

struct Work {
    keys: Vec<u64>,
    strangers: Vec<u64>,
    queries: Vec<u64>,
}

impl Work {
    /// A library without batch calls makes single ones in their place.
    fn measure<F>(
        &self,
        build: impl Fn() -> F,
        contains: impl Fn(&F, u64) -> bool,
        bytes: impl Fn(&F) -> usize,
    ) -> (Figures, F) {
        // The entrant before has pushed the keys out of cache, so a small filter is first built untimed.
        if self.keys.len() < QUERIES {
            std::hint::black_box(build());
        }
        let (insert, filter) = timed(self.keys.len(), build);
        let hits = |hashes: &[u64]| hashes.iter().filter(|&&hash| contains(&filter, hash)).count();
        let sample = &self.keys[..self.keys.len().min(QUERIES)];
        assert_eq!(hits(sample), sample.len(), "a false negative");
        let ask = median((0..3).map(|_| timed(QUERIES, || hits(&self.queries)).0).collect());
        let (bits, error) = (
            8.0 * bytes(&filter) as f64 / self.keys.len() as f64,
            100.0 * hits(&self.strangers) as f64 / QUERIES as f64,
        );
        ([insert, ask, ask, f64::NAN, bits, error], filter)
    }

    fn fill<F>(&self, mut filter: F, insert: impl Fn(&mut F, u64)) -> F {
        self.keys.iter().for_each(|&hash| insert(&mut filter, hash));
        filter
    }

    fn ours<F: Membership<Hash = u64> + Save>(&self, build: impl Fn() -> F) -> (Figures, F) {
        let (mut figures, filter) =
            self.measure(build, F::contains_hash, |filter| filter.to_bytes().len());
        let mut found = Vec::new();
        let mut ask = || {
            found.clear();
            filter.contains_hashes(&self.queries, &mut found);
            found.iter().filter(|&&found| found).count()
        };
        figures[2] = median((0..3).map(|_| timed(QUERIES, &mut ask).0).collect());
        (figures, filter)
    }

    fn inserted<F: Insert<Hash = u64> + Save>(
        &self,
        new: fn(u64, f64) -> bitsift_sketch::Result<F>,
        error: f64,
    ) -> (Figures, F) {
        self.ours(|| {
            self.fill(new(self.keys.len() as u64, error).unwrap(), |filter, hash| {
                filter.insert_hash(hash).unwrap()
            })
        })
    }

    fn emptied<F>(
        &self,
        (mut figures, mut filter): (Figures, F),
        remove: impl Fn(&mut F, u64) -> bool,
    ) -> Figures {
        let keys = &self.keys[..self.keys.len().min(QUERIES)];
        let (time, removed) =
            timed(keys.len(), || keys.iter().filter(|&&hash| remove(&mut filter, hash)).count());
        assert_eq!(removed, keys.len());
        figures[3] = time;
        figures
    }
}

/// Spares cuckoofilter, which takes no hashes, the work of hashing.
#[derive(Default)]
struct AlreadyHashed(u64);

impl Hasher for AlreadyHashed {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.iter().fold(self.0, |state, &byte| {
            (state ^ u64::from(byte)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
        });
    }

    fn write_u64(&mut self, hash: u64) {
        self.0 = hash;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

pub fn run(filter: &str, place: &str, count: usize, turns: usize, seed: u64) {
    let (keys, strangers, mut random) = (
        hashes(seed, 0..count),
        hashes(seed, count..count + QUERIES),
        fastrand::Rng::with_seed(seed),
    );
    let queries = strangers
        .iter()
        .map(|&stranger| if random.bool() { stranger } else { keys[random.usize(..count)] })
        .collect();
    let work = Work { keys, strangers, queries };
    let compare = |group: &str, entrants: &[Entrant]| {
        let rounds: Vec<Vec<Figures>> =
            (0..turns).map(|_| entrants.iter().map(|(_, run)| run()).collect()).collect();
        for (column, (operation, unit)) in
            COLUMNS.into_iter().enumerate().filter(|&(at, _)| !rounds[0][0][at].is_nan())
        {
            let figure = |(at, &(name, _)): (usize, &Entrant)| {
                (name, median(rounds.iter().map(|round| round[at][column]).collect()))
            };
            print(
                &format!("{group}, {place}"),
                operation,
                unit,
                entrants.iter().enumerate().map(figure),
            );
        }
    };

    let fastbloom = || {
        let empty = || fastbloom::BloomFilter::with_false_pos(BLOOM_ERROR).expected_items(count);
        work.measure(
            || work.fill(empty(), |it, hash| _ = it.insert_hash(hash)),
            |it, hash| it.contains_hash(hash),
            |it| it.num_bits() / 8,
        )
        .0
    };
    let sbbf = || {
        let build =
            || work.fill(sbbf_rs_safe::Filter::new(11, count), |it, hash| _ = it.insert_hash(hash));
        work.measure(build, |it, hash| it.contains_hash(hash), |it| it.as_bytes().len()).0
    };
    let xorf = || {
        work.measure(
            || xorf::BinaryFuse8::try_from(&work.keys).unwrap(),
            |it, hash| it.contains(&hash),
            |it| it.len(),
        )
        .0
    };
    let qfilter = || {
        let build = || {
            work.fill(qfilter::Filter::new(count as u64, REMOVAL_ERROR).unwrap(), |it, hash| {
                _ = it.insert_fingerprint(true, hash).unwrap()
            })
        };
        work.emptied(
            work.measure(build, |it, hash| it.contains_fingerprint(hash), |it| it.memory_usage()),
            |it, hash| it.remove_fingerprint(hash),
        )
    };
    let cuckoofilter = || {
        let build = || {
            work.fill(
                cuckoofilter::CuckooFilter::<AlreadyHashed>::with_capacity(count),
                |it, hash| it.add(&hash).unwrap(),
            )
        };
        work.emptied(
            work.measure(build, |it, hash| it.contains(&hash), |it| it.memory_usage()),
            |it, hash| it.delete(&hash),
        )
    };
    let cuckoo = |capacity: usize, error: f64| {
        let empty = || Cuckoo::new(capacity as u64, error).unwrap();
        let build = || work.fill(empty(), |filter, hash| filter.insert_hash(hash).unwrap());
        work.emptied(work.ours(build), Cuckoo::remove_hash)
    };
    // cuckoofilter has fingerprints of 8 bits and a power of two of slots. Ours gets the same
    // table, and so the same error.
    let same_table = || cuckoo(count.next_power_of_two() / 100 * 94, 0.035);
    let classic = || work.inserted(Bloom::new, BLOOM_ERROR).0;
    let blocked = || work.inserted(BlockedBloom::new, BLOOM_ERROR).0;
    let fuse = || work.ours(|| Fuse::from_hashes(&work.keys, FUSE_ERROR).unwrap()).0;
    let full = || cuckoo(count, REMOVAL_ERROR);
    match filter {
        "bloom" => compare("classic Bloom", &[("bitsift", &classic), ("fastbloom", &fastbloom)]),
        "blocked" => compare("blocked Bloom", &[("bitsift", &blocked), ("sbbf-rs", &sbbf)]),
        "fuse" => compare("fuse", &[("bitsift", &fuse), ("xorf", &xorf)]),
        "cuckoo" => {
            compare("cuckoo, full", &[("bitsift", &full), ("qfilter", &qfilter)]);
            compare(
                "cuckoo, part full",
                &[("bitsift", &same_table), ("cuckoofilter", &cuckoofilter)],
            );
        }
        _ => panic!("there is no part {filter}"),
    }
}
