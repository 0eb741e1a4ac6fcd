//! The dense bitset against a list of booleans.

use bitsift_bitmap::{Bitset, Roaring64};
use fastrand::Rng;

use crate::{on_every_level, shapes};

pub fn random(rng: &mut Rng) -> (Bitset, Vec<bool>) {
    let (flip_one_in, mut on) = (*rng.choice(&[2, 30, 700]).unwrap(), rng.bool());
    let len = rng.choice(&[0, 1, 62, 127, 1000, 9000]).unwrap() + rng.usize(..3);
    let bit = |_| {
        on ^= rng.u32(..flip_one_in) == 0;
        on
    };
    let model: Vec<bool> = (0..len).map(bit).collect();
    let mut bits: Bitset = positions(&model).into_iter().collect();
    bits.resize(len as u64);
    (bits, model)
}

pub fn positions(model: &[bool]) -> Vec<u64> {
    (0..).zip(model).filter(|(_, on)| **on).map(|(at, _)| at).collect()
}

/// `apply` on each pair of bits, with the shorter side padded.
pub fn pairwise(a: &[bool], b: &[bool], apply: fn(bool, bool) -> bool) -> Vec<bool> {
    (0..a.len().max(b.len()))
        .map(|at| apply(a.get(at) == Some(&true), b.get(at) == Some(&true)))
        .collect()
}

#[track_caller]
fn assert_holds(bits: &Bitset, model: &[bool]) {
    assert_eq!((bits.len(), bits.count()), (model.len() as u64, positions(model).len() as u64));
    assert!(
        bits.iter().eq(positions(model))
            && bits.iter().rev().eq(positions(model).into_iter().rev())
    );
}

#[test]
fn operations() {
    on_every_level(100, |rng| {
        let ((a, model_a), (b, model_b)) = (random(rng), random(rng));
        assert_holds(&(&a & &b), &pairwise(&model_a, &model_b, |a, b| a & b));
        assert_holds(&(&a | &b), &pairwise(&model_a, &model_b, |a, b| a | b));
        assert_holds(&(&a ^ &b), &pairwise(&model_a, &model_b, |a, b| a ^ b));
        assert_holds(&(&a - &b), &pairwise(&model_a, &model_b, |a, b| a & !b));
        assert_holds(&!a, &pairwise(&model_a, &[], |a, _| !a));
    });
}

#[test]
fn changes_and_searches() {
    on_every_level(60, |rng| {
        let (mut bits, mut model) = random(rng);
        for _ in 0..20 {
            let start = rng.usize(..model.len() + 70);
            let range = start..start + rng.usize(..600);
            let (from, wide) = (start as u64, start as u64..range.end as u64);
            let is_set = |at: usize| model.get(at) == Some(&true);
            assert_eq!(
                bits.count_range(wide.clone()),
                range.clone().filter(|&at| is_set(at)).count() as u64
            );
            assert_eq!(
                bits.first_set(from),
                (start..model.len()).find(|&at| is_set(at)).map(|at| at as u64)
            );
            assert_eq!(bits.first_clear(from), (start..).find(|&at| !is_set(at)).unwrap() as u64);
            let (was_set, ones) =
                (is_set(start), (0..range.end).map(|at| at >= start).collect::<Vec<_>>());
            assert_eq!(bits.test(from), was_set);
            let longest = positions(&model)
                .chunk_by(|a, b| a + 1 == *b)
                .map(|run| run[0]..run[0] + run.len() as u64)
                .rev()
                .max_by_key(|run| run.end - run.start);
            assert_eq!(bits.longest_run(), longest);

            let ones = if range.is_empty() { &[][..] } else { &ones };
            model = match rng.u8(..5) {
                0 => (bits.set_range(wide), pairwise(&model, ones, |a, b| a | b)).1,
                1 => (bits.flip_range(wide), pairwise(&model, ones, |a, b| a ^ b)).1,
                2 => {
                    (
                        bits.clear_range(wide),
                        pairwise(&model, &ones[..ones.len().min(model.len())], |a, b| a & !b),
                    )
                        .1
                }
                3 => {
                    assert_eq!(bits.set(from), !was_set);
                    (0..model.len().max(start + 1)).map(|at| is_set(at) || at == start).collect()
                }
                _ => {
                    assert_eq!(bits.clear(from), was_set);
                    (0..model.len()).map(|at| is_set(at) && at != start).collect()
                }
            };
            assert_holds(&bits, &model);
        }
    });
}

#[test]
fn bits_beyond_32_bits() {
    let mut bits = Bitset::with_len((1 << 32) + 100);
    bits.set_range((1 << 32) - 1..(1 << 32) + 2);
    assert_eq!(
        (bits.count_range(1 << 32..), bits.first_clear(u32::MAX.into())),
        (2, (1 << 32) + 2)
    );
    assert_eq!(Roaring64::from(&bits).to_vec(), [(1 << 32) - 1, 1 << 32, (1 << 32) + 1]);
    bits.clear_range((std::ops::Bound::Excluded(u64::MAX), std::ops::Bound::Unbounded));
    assert!(bits.try_resize(u64::MAX).is_err() && bits.test(1 << 32));
}

#[test]
fn roaring_and_redis_forms_hold_the_same_bits() {
    on_every_level(10, |rng| {
        let set = Roaring64::from_iter(shapes::set(rng, &[0, 1, 9]));
        let bits = Bitset::from(&set);
        let string = bits.to_redis();
        let in_string = (0..string.len() as u64 * 8)
            .filter(|bit| string[(bit / 8) as usize] << (bit % 8) >= 0x80);
        assert!(in_string.eq(&set) && Roaring64::from(&Bitset::from_redis(&string)) == set);
    });
}
