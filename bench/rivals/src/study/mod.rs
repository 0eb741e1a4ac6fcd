//! The measurements behind docs/choosing.md. A case's `data` is a path, whose last part is its place on a chart.

mod compression;
mod errors;
mod layouts;
mod scans;

pub fn run(quick: bool, seed: u64, tables: &[String]) {
    // Having freed this much, the allocator keeps its pages, and no case pays for new ones.
    drop(std::hint::black_box(vec![1u8; 30 << 20]));
    let mut rng = fastrand::Rng::with_seed(seed);
    ["uniform", "Zipf"].iter().zip(tables).for_each(|(name, file)| scans::run(quick, name, file));
    layouts::run(quick, &mut rng);
    compression::run(quick, &mut rng);
    errors::run(quick, &mut rng);
}
