//! Named collections of sets, each set ascending.

use std::path::Path;

use fastrand::Rng;

pub type Collection = (String, Vec<Vec<u32>>);

/// Runs and gaps of random lengths with the given means, up to `end`.
fn alternate(rng: &mut Rng, run: f64, gap: f64, end: u32) -> Vec<u32> {
    let mut length = |mean: f64| (rng.f64().ln() / (1.0 - 1.0 / mean).ln()) as u32 + 1;
    let (mut members, mut next) = (Vec::new(), length(gap));
    while next < end {
        let beyond = next + length(run);
        members.extend(next..beyond);
        next = beyond + length(gap);
    }
    members
}

pub fn synthetic(rng: &mut Rng) -> Vec<Collection> {
    let mut collection = |name: &str, make: fn(&mut Rng) -> Vec<u32>| {
        (name.to_owned(), (0..50).map(|_| make(rng)).collect())
    };
    // Each bit is set with the same chance.
    fn scattered(rng: &mut Rng, density: f64, end: u32) -> Vec<u32> {
        alternate(rng, 1.0 / (1.0 - density), 1.0 / density, end)
    }
    vec![
        collection("sparse", |rng| {
            let density = 0.0005 * 80f64.powf(rng.f64());
            scattered(rng, density, 1 << 22)
        }),
        collection("dense", |rng| {
            let density = 0.08 + 0.6 * rng.f64();
            scattered(rng, density, 1 << 20)
        }),
        collection("clustered", |rng| {
            let (run, gap) = (5.0 * 40f64.powf(rng.f64()), 100.0 * 40f64.powf(rng.f64()));
            alternate(rng, run, gap, 1 << 22)
        }),
    ]
}

/// A folder of files that each list one set with commas, in the order of their numbers.
pub fn read(folder: &Path) -> Collection {
    let mut files: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort_by_key(|file| (file.as_os_str().len(), file.clone()));
    let set = |file| {
        let text = std::fs::read_to_string(file).unwrap();
        text.split(',').map(|member| member.trim().parse().unwrap()).collect()
    };
    (folder.file_name().unwrap().to_string_lossy().into_owned(), files.iter().map(set).collect())
}
