//! Checked bytes give a set that obeys the laws of sets. Unchecked ones never panic.
#![no_main]

use bitsift_bitmap::{Roaring, RoaringView, Store};

fn other() -> Roaring {
    let mut other: Roaring =
        (0..70_000).step_by(3).chain((1 << 17..1 << 18).step_by(301)).collect();
    other.insert_range(200_000..300_000);
    other.optimize();
    other
}

/// Whether the set obeyed.
fn exercise(set: &Roaring<impl Store>, other: &Roaring) -> bool {
    let (both, only, odd) = (set & other, set - other, set ^ other);
    let mut changed = Roaring::union_of([&both, &only, &odd]);
    changed -= set;
    changed.flip(65_000..66_000);
    let probes = [set.min(), set.max(), set.select(5)].into_iter().flatten();
    probes.clone().for_each(|member| _ = (changed.insert(member ^ 1), changed.remove(member)));
    changed.optimize();
    let twin = set.to_roaring();
    let laws = [
        &both | &only == *set,
        set & &twin == twin
            && set.union_len(&twin) == (set | &twin).len()
            && (set ^ &twin).is_empty(),
        both.len() == set.intersection_len(other)
            && odd.len() == set.symmetric_difference_len(other),
        probes.clone().all(|member| {
            set.contains(member) && set.select(set.rank(member).wrapping_sub(1)) == Some(member)
        }),
        set.iter().take(5000).is_sorted()
            && set.iter().rev().take(5000).all(|member| set.contains(member)),
        [set.to_bytes(), changed.to_bytes()].iter().all(|bytes| RoaringView::open(bytes).is_ok()),
    ];
    laws == [true; 6]
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    static OTHER: std::sync::LazyLock<Roaring> = std::sync::LazyLock::new(other);
    if let Ok(view) = RoaringView::open(bytes) {
        assert!(exercise(&view, &OTHER) && exercise(&view.to_roaring(), &OTHER));
    } else if let Ok(view) = RoaringView::open_unchecked(bytes) {
        exercise(&view, &OTHER);
        exercise(&view.to_roaring(), &OTHER);
    }
});
