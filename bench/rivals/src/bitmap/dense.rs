//! How near the operations on dense sets are to the limit that memory sets.

use std::cell::RefCell;
use std::hint::black_box;

use bitsift_bitmap::{Bitset, Roaring, Roaring64};
use croaring::{Bitmap, Portable};
use fastrand::Rng;

use super::libraries::Library;
use crate::bandwidth::pass_over_pairs;
use crate::race::{self, Runner};

/// Sets of 2^20 bits, half of them set: so few that they stay in the cache, and far more.
const COLLECTIONS: [(&str, usize); 2] = [("dense, 6 MB", 48), ("dense, 200 MB", 1536)];
const WORDS: usize = 1 << 14;

pub fn run(quick: bool, rng: &mut Rng) {
    for (name, count) in COLLECTIONS {
        let plain: Vec<Vec<u64>> =
            (0..count).map(|_| (0..WORDS).map(|_| rng.u64(..)).collect()).collect();
        let ours: Vec<Roaring> = plain.iter().map(|words| to_roaring(words)).collect();
        let read = |set: &Roaring| Bitmap::try_deserialize::<Portable>(&set.to_bytes()).unwrap();
        let theirs: Vec<Bitmap> = ours.iter().map(read).collect();
        let result = RefCell::new(vec![0; WORDS]);
        for operation in ["AND", "OR", "AND NOT"] {
            let limit = || {
                pass_over_pairs(&plain, &mut result.borrow_mut());
                0
            };
            let runners: [Runner; 3] =
                [runner(&ours, operation), runner(&theirs, operation), ("limit", Box::new(limit))];
            assert_eq!(runners[0].1(), runners[1].1(), "{name}, {operation}");
            race::time(name, operation, quick, &runners);
        }
    }
}

fn to_roaring(words: &[u64]) -> Roaring {
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    Roaring64::from(&Bitset::from_redis(&bytes)).try_into().expect("the members have 32 bits")
}

fn runner<'a, L: Library>(sets: &'a [L], operation: &str) -> Runner<'a> {
    let work = match operation {
        "AND" => L::and,
        "OR" => L::or,
        _ => L::and_not,
    };
    let size = move |pair: &[L]| black_box(work(&pair[0], &pair[1])).size();
    (L::NAME, Box::new(move || sets.windows(2).map(size).sum()))
}
