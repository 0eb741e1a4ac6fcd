//! Roaring against CRoaring and the `roaring` crate, on run-optimised bitmaps.

mod dense;
mod libraries;
mod sets;

use std::hint::black_box;

use self::libraries::Library;
use crate::race::{self, Runner};

const OPERATIONS: [&str; 11] = [
    "AND",
    "OR",
    "XOR",
    "AND NOT",
    "count-only AND",
    "wide union",
    "contains",
    "iterate",
    "build",
    "open and intersect, checked",
    "open and intersect, unchecked",
];

/// One library's form of a collection of sets.
struct Loaded<'a, L> {
    members: &'a [Vec<u32>],
    probes: &'a [u32],
    sets: Vec<L>,
    stored: Vec<Vec<u8>>,
}

impl<'a, L: Library> Loaded<'a, L> {
    fn new(members: &'a [Vec<u32>], probes: &'a [u32]) -> Self {
        let sets: Vec<L> = members.iter().map(|members| L::build(members)).collect();
        Loaded { members, probes, stored: sets.iter().map(L::store).collect(), sets }
    }

    /// Each set with the next, as the Roaring papers do.
    fn pairs(&self, work: impl Fn(&L, &L) -> u64) -> u64 {
        self.sets.windows(2).map(|pair| work(&pair[0], &pair[1])).sum()
    }

    fn run(&self, operation: &str) -> u64 {
        let stored = |work: fn(&[u8], &[u8]) -> L| {
            self.stored.windows(2).map(|pair| work(&pair[0], &pair[1]).size()).sum()
        };
        match operation {
            "AND" => self.pairs(|a, b| black_box(a.and(b)).size()),
            "OR" => self.pairs(|a, b| black_box(a.or(b)).size()),
            "XOR" => self.pairs(|a, b| black_box(a.xor(b)).size()),
            "AND NOT" => self.pairs(|a, b| black_box(a.and_not(b)).size()),
            "count-only AND" => self.pairs(L::and_size),
            "wide union" => L::union(&self.sets).size(),
            "contains" => self
                .sets
                .iter()
                .map(|set| self.probes.iter().filter(|&&it| set.has(it)).count() as u64)
                .sum(),
            "iterate" => self.sets.iter().map(L::sum).sum(),
            "build" => self.members.iter().map(|members| black_box(L::build(members)).size()).sum(),
            "open and intersect, checked" => stored(L::and_checked),
            _ => stored(L::and_unchecked),
        }
    }

    fn runner(&self, operation: &'static str) -> Runner<'_> {
        (L::NAME, Box::new(move || self.run(operation)))
    }

    fn kilobytes(&self) -> (&'static str, f64) {
        (L::NAME, self.stored.iter().map(Vec::len).sum::<usize>() as f64 / 1e3)
    }
}

pub fn run(quick: bool, seed: u64, folders: &[String]) {
    let mut rng = fastrand::Rng::with_seed(seed);
    let real = folders.iter().map(|folder| sets::read(folder.as_ref()));
    for (name, members) in sets::synthetic(&mut rng).into_iter().chain(real) {
        let highest = members.iter().filter_map(|set| set.last()).max().expect("a set has members");
        let probes: Vec<u32> = (0..1000).map(|_| rng.u32(..=highest)).collect();
        let ours = Loaded::<bitsift_bitmap::Roaring>::new(&members, &probes);
        let c = Loaded::<croaring::Bitmap>::new(&members, &probes);
        let rust = Loaded::<roaring::RoaringBitmap>::new(&members, &probes);
        for operation in OPERATIONS {
            race::race(
                &name,
                operation,
                quick,
                &[ours.runner(operation), c.runner(operation), rust.runner(operation)],
            );
        }
        race::print(
            &name,
            "size",
            "kB",
            [ours.kilobytes(), c.kilobytes(), rust.kilobytes()].into_iter(),
        );
    }
    dense::run(quick, &mut rng);
}
