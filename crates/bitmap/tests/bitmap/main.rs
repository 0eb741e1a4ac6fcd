//! The bitmaps against plain sets and peer libraries. One test program links faster than many.

mod bitset;
mod formats;
mod kernels;
mod roaring_sets;
mod shapes;
mod wah;

use bitsift_bitmap::Level;
use fastrand::Rng;

/// Runs `cases` seeded cases at each level that this CPU has. `BITSIFT_SEED` picks others.
fn on_every_level(cases: u64, test: impl Fn(&mut Rng)) {
    let base: u64 = std::env::var("BITSIFT_SEED").map_or(0, |seed| seed.parse().unwrap());
    for (number, level) in (0..).zip(Level::supported()) {
        for seed in (0..cases).map(|case| base << 32 | number << 24 | case) {
            println!("level {}, seed {seed}", level.name());
            level.run(|| test(&mut Rng::with_seed(seed)));
        }
    }
}
