//! Scattered 64-bit sets against `BTreeSet`, and their memory as an allocator sees it. This is a
//! program of its own, because it replaces the allocator.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};

use bitsift_bitmap::{Roaring, Roaring64, Roaring64View};
use fastrand::Rng;

thread_local! {
    static HELD: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// With the header and rounding of glibc's `malloc`.
fn cost(layout: Layout) -> usize {
    (layout.size() + 8).next_multiple_of(16).max(32)
}

// SAFETY: every call is passed on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HELD.set(HELD.get().wrapping_add(cost(layout)));
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        HELD.set(HELD.get().wrapping_sub(cost(layout)));
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(block, layout) }
    }
}

/// What dropping it frees.
fn bytes_of<T>(value: T) -> usize {
    let before = HELD.get();
    drop(value);
    before.wrapping_sub(HELD.get())
}

const SHAPES: [&str; 7] =
    ["random", "3 a half", "40 bits", "snowflake", "16 together", "about 16", "runs of 5"];

/// In random order, and perhaps with repeats.
fn ids(shape: &str, count: u64, rng: &mut Rng) -> Vec<u64> {
    let id = |n: u64| match shape {
        "random" => rng.u64(..),
        "3 a half" => (n / 3 * 1009) << 32 | rng.u64(..1 << 32),
        "40 bits" => rng.u64(..1 << 40),
        "snowflake" => ((1 << 40) + rng.u64(..count)) << 22 | rng.u64(..32) << 12 | rng.u64(..2),
        "16 together" => (n / 16) << 32 | (n % 16 * 99),
        "about 16" => rng.u64(..=count / 20) << 30 | rng.u64(..40),
        _ => u64::MAX - (n / 5) * 70_001 - n % 5,
    };
    let mut ids: Vec<u64> = (0..count).map(id).collect();
    rng.shuffle(&mut ids);
    ids
}

fn one_by_one(ids: &[u64]) -> Roaring64 {
    let mut set = Roaring64::new();
    ids.iter().for_each(|&id| _ = set.insert(id));
    set
}

#[test]
fn a_member_takes_under_24_bytes_however_the_set_was_made() {
    let mut rng = Rng::with_seed(1);
    for shape in SHAPES {
        let ids = ids(shape, 20_000, &mut rng);
        let (all, half) = (Roaring64::from_slice(&ids), Roaring64::from_slice(&ids[..10_000]));
        let bytes = all.to_bytes();
        let others: Vec<u64> =
            ids.iter().flat_map(|id| [id ^ 64, id ^ 128, id ^ (1 << 20)]).collect();
        let others = &Roaring64::from_slice(&others) - &all;
        let mut thinned = &all | &others;
        others.iter().for_each(|id| _ = thinned.remove(id));
        let ways = [
            ("inserts", one_by_one(&ids)),
            ("ascending inserts", one_by_one(&all.to_vec())),
            ("bulk", Roaring64::from_slice(&ids)),
            ("removals", thinned),
            ("loading", Roaring64::from_bytes(&bytes).unwrap()),
            ("AND", (&all | &others) & &half),
            ("XOR", &all ^ &half),
            ("AND NOT", (&all | &others) - &others),
            ("union", Roaring64::union_of([&half, &all, &half])),
        ];
        let view = bytes_of(Roaring64View::open(&bytes).unwrap()) as f64 / all.len() as f64;
        print!("{shape}: view {view:.1}");
        assert!(view < 24.0);
        for (way, set) in ways {
            let (members, listed) = (set.len(), set.allocations().map(cost).sum::<usize>());
            let held = bytes_of(set);
            print!(", {way} {:.1}", held as f64 / members as f64);
            assert!((held as u64) < 24 * members, "{shape}, {way}: {held} bytes");
            assert!(listed.abs_diff(held) < held / 20, "{shape}, {way}: {listed} of {held} bytes");
        }
        println!();
    }
}

#[track_caller]
fn assert_holds(set: &Roaring64, model: &BTreeSet<u64>) {
    assert!(set.iter().eq(model.iter().copied()) && set.len() == model.len() as u64);
    assert!(set.iter().rev().eq(model.iter().rev().copied()));
    let peer = roaring::RoaringTreemap::deserialize_from(&set.to_bytes()[..]).unwrap();
    assert!(peer.iter().eq(model.iter().copied()));
}

#[test]
fn changes_and_operations_agree_with_a_plain_set() {
    let mut rng = Rng::with_seed(2);
    for shape in SHAPES {
        let (pool, mut set, mut model) =
            (ids(shape, 3000, &mut rng), Roaring64::new(), BTreeSet::new());
        for round in 0..16 {
            let share = rng.f64().sqrt();
            let some: Vec<u64> = pool.iter().copied().filter(|_| rng.f64() < share).collect();
            let (other, theirs) = (Roaring64::from_slice(&some), BTreeSet::from_iter(some.clone()));
            let bytes = other.to_bytes();
            let view = Roaring64View::open(&bytes).unwrap();
            assert_eq!(set.intersection_len(&view), (&model & &theirs).len() as u64);
            assert_eq!(view.is_subset(&set), theirs.is_subset(&model));
            assert!(view == other && (&set & &other).is_subset(&view));
            let hasher = RandomState::new();
            assert_eq!(hasher.hash_one(&view), hasher.hash_one(&other));
            macro_rules! apply {
                ($operator:tt) => {{
                    let copy = &set $operator &view;
                    (set, model) = (set $operator &view, &model $operator &theirs);
                    assert_holds(&copy, &model);
                }};
            }
            let (first, last) =
                (pool[round].min(pool[round + 1]), pool[round].max(pool[round + 1]));
            match round % 8 {
                0 => some.iter().for_each(|&id| assert_eq!(set.insert(id), model.insert(id))),
                1 => apply!(&),
                2 => apply!(^),
                3 => apply!(|),
                4 => {
                    set.remove_range(first..last);
                    model.retain(|id| !(first..last).contains(id));
                }
                5 => apply!(-),
                6 => {
                    set.extend(&some);
                    model.extend(&some);
                }
                _ => some.iter().for_each(|id| assert_eq!(set.remove(*id), model.remove(id))),
            }
            assert_holds(&set, &model);
            assert!(pool.iter().all(|id| set.contains(*id) == model.contains(id)));
            let rank = model.range(..=last).count() as u64;
            assert_eq!(
                (set.rank(last), set.select(rank)),
                (rank, model.iter().nth(rank as usize).copied())
            );
            let buckets: Vec<(u32, Roaring)> = set.clone().into_buckets().collect();
            let members = buckets.iter().flat_map(|(high, lows)| {
                lows.iter().map(|low| u64::from(*high) << 32 | u64::from(low))
            });
            assert!(members.eq(model.iter().copied()));
        }
    }
}
