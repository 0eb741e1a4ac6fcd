//! The size of a bitmap and the time of an AND, by density, in each form.

use std::hint::black_box;

use bitsift_bitmap::{Bitset, Roaring, Wah, Word};
use fastrand::Rng;

use crate::race::{Runner, print, race};

const BITS: u64 = 1 << 24;
const DENSITIES: [f64; 7] = [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 0.5];
/// The mean length of a run of set bits in a clustered bitmap.
const RUN: f64 = 200.0;

fn scattered(density: f64, rng: &mut Rng) -> Bitset {
    let mut bits = Bitset::with_len(BITS);
    bits.extend((0..BITS).filter(|_| rng.f64() < density));
    bits
}

fn clustered(density: f64, rng: &mut Rng) -> Bitset {
    let (mut bits, mut end) = (Bitset::with_len(BITS), 0);
    let mut length = |mean: f64| (-mean * (1.0 - rng.f64()).ln()).ceil() as u64;
    while end < BITS {
        let start = BITS.min(end + length(RUN * (1.0 - density) / density));
        end = BITS.min(start + length(RUN));
        bits.set_range(start..end);
    }
    bits
}

fn wah<W: Word>(
    name: &'static str,
    pair: &[Bitset; 2],
) -> ((&'static str, usize), Runner<'static>) {
    let [a, b] = pair.each_ref().map(Wah::<W>::from);
    ((name, size_of_val(a.words())), (name, Box::new(move || (black_box(&a) & &b).count())))
}

fn measure(data: &str, quick: bool, pair: &[Bitset; 2]) {
    let roaring = pair.each_ref().map(|bits| {
        let mut set: Roaring = bits.iter().map(|bit| bit as u32).collect();
        set.optimize();
        set
    });
    let widths = [
        wah::<u8>("WAH 8", pair),
        wah::<u16>("WAH 16", pair),
        wah::<u32>("WAH 32", pair),
        wah::<u64>("WAH 64", pair),
    ];
    let (mut sizes, mut runners): (Vec<_>, Vec<Runner>) = widths.into_iter().unzip();
    sizes.extend([
        ("Roaring", roaring[0].serialized_size()),
        ("dense", size_of_val(pair[0].words())),
    ]);
    print(data, "size", "KB", sizes.into_iter().map(|(name, bytes)| (name, bytes as f64 / 1e3)));

    let packed = pair.each_ref().map(Wah::<u32>::from);
    let unpacking =
        move || (Bitset::from(black_box(&packed[0])) & &Bitset::from(&packed[1])).count();
    runners.push(("32, unpacked", Box::new(unpacking)));
    runners.push(("Roaring", Box::new(move || (black_box(&roaring[0]) & &roaring[1]).len())));
    runners.push(("dense", Box::new(|| (black_box(&pair[0]) & &pair[1]).count())));
    race(data, "AND", quick, &runners);
}

pub fn run(quick: bool, rng: &mut Rng) {
    for density in DENSITIES {
        measure(&format!("scattered/{density}"), quick, &[(); 2].map(|()| scattered(density, rng)));
        measure(&format!("clustered/{density}"), quick, &[(); 2].map(|()| clustered(density, rng)));
    }
}
