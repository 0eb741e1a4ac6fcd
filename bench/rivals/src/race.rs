//! Times several ways of doing the same work.

use std::hint::black_box;
use std::time::{Duration, Instant};

/// A library's name, and work that returns a digest of its result.
pub type Runner<'a> = (&'static str, Box<dyn Fn() -> u64 + 'a>);

/// Runs them in turns, checks that they agree, and prints each one's median in microseconds.
pub fn race(data: &str, operation: &str, quick: bool, runners: &[Runner]) {
    let digests: Vec<u64> = runners.iter().map(|(_, work)| work()).collect();
    assert!(digests.iter().all(|&it| it == digests[0]), "{data}, {operation}: {digests:?} differ");
    time(data, operation, quick, runners);
}

/// The same for work whose results differ.
pub fn time(data: &str, operation: &str, quick: bool, runners: &[Runner]) {
    let (turns, least) =
        if quick { (3, Duration::from_millis(3)) } else { (9, Duration::from_millis(15)) };
    let mut times = vec![Vec::new(); runners.len()];
    for _ in 0..turns {
        for ((_, work), times) in runners.iter().zip(&mut times) {
            let (start, mut rounds) = (Instant::now(), 0);
            while start.elapsed() < least {
                black_box(work());
                rounds += 1;
            }
            times.push(start.elapsed().as_secs_f64() * 1e6 / f64::from(rounds));
        }
    }
    let medians = runners.iter().zip(times).map(|((name, _), mut times)| {
        times.sort_by(f64::total_cmp);
        (*name, times[turns / 2])
    });
    print(data, operation, "us", medians);
}

pub fn print(
    data: &str,
    operation: &str,
    unit: &str,
    figures: impl Iterator<Item = (&'static str, f64)>,
) {
    let figures: serde_json::Map<_, _> =
        figures.map(|(name, figure)| (name.into(), figure.into())).collect();
    println!(
        "{}",
        serde_json::json!({ "data": data, "operation": operation, "unit": unit, "figures": figures })
    );
}
