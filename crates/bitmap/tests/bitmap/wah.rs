//! WAH at every word width against a list of booleans.

use bitsift_bitmap::{BLOCK_BITS, Bitset, Block, Error, Wah, Word};
use fastrand::Rng;

use crate::bitset::{pairwise, positions, random};

fn agrees<W: Word + std::fmt::Debug>() {
    let holds = |wah: Wah<W>, model: Vec<bool>| {
        let (set, len) = (positions(&model), model.len() as u64);
        assert!(
            wah.iter().eq(set.iter().copied()) && Bitset::from(&wah).iter().eq(set.iter().copied())
        );
        assert_eq!((wah.count(), wah.len()), (set.len() as u64, len));
        assert!(
            (0..len + 70).step_by(13).all(|bit| wah.test(bit) == set.binary_search(&bit).is_ok())
        );
        assert_eq!(Wah::from_words(wah.words(), len).as_ref(), Ok(&wah));
        // However it was made, it has the one shortest form.
        assert_eq!(wah, Wah::from_sorted(set, len));
    };
    for seed in 0..150 {
        let mut rng = Rng::with_seed(seed);
        let ((a, model_a), (b, model_b)) = (random(&mut rng), random(&mut rng));
        let (a, b) = (Wah::<W>::from(&a), Wah::from(&b));
        holds(&a & &b, pairwise(&model_a, &model_b, |a, b| a & b));
        holds(&a | &b, pairwise(&model_a, &model_b, |a, b| a | b));
        holds(&a ^ &b, pairwise(&model_a, &model_b, |a, b| a ^ b));
        holds(&a - &b, pairwise(&model_a, &model_b, |a, b| a & !b));
        holds(!&a, pairwise(&model_a, &[], |a, _| !a));

        let mut block = Block::boxed();
        Wah::<W>::insert_stored(bytemuck::cast_slice(a.words()), &mut block);
        assert!(
            (0..BLOCK_BITS)
                .all(|bit| block.contains(bit as u16) == (model_a.get(bit) == Some(&true)))
        );
    }
}

#[test]
fn every_width_agrees() {
    agrees::<u8>();
    agrees::<u16>();
    agrees::<u32>();
    agrees::<u64>();
}

#[test]
fn words_hold_31_bit_groups() {
    let wah = Wah::<u32>::from_sorted([0, 30].into_iter().chain(93..155), 160);
    assert_eq!(wah.words(), [0x4000_0001, 0x8000_0002, 0xc000_0002, 0x8000_0001]);
    assert_eq!(Wah::<u32>::from_sorted((0..100_000).step_by(2), 100_000).words().len(), 3226);
    for length in [100, 1000, 50_000] {
        assert!(Wah::<u32>::from_sorted(777..777 + length, 100_000).words().len() <= 6);
    }
}

#[test]
fn random_bits_take_the_words_that_theory_says() {
    let mut rng = Rng::with_seed(5);
    for (density, expected) in [(0.001, 194.0), (0.01, 1496.0)] {
        let mut words = || {
            Wah::<u32>::from_sorted((0..100_000).filter(|_| rng.f64() < density), 100_000)
                .words()
                .len()
        };
        let mean = (0..50).map(|_| words()).sum::<usize>() as f64 / 50.0;
        assert!((mean / expected - 1.0).abs() < 0.05, "{mean} words at {density}");
    }
}

#[test]
fn words_must_cover_the_length() {
    assert_eq!(Wah::<u8>::from_words(&[1], 8), Err(Error::Truncated));
    assert_eq!(Wah::<u8>::from_words(&[1, 1], 7), Err(Error::Trailing));
    assert_eq!(Wah::<u8>::from_words(&[0b100], 2), Err(Error::Trailing));
    assert_eq!(Wah::<u64>::from_words(&[u64::MAX; 9], u64::MAX), Err(Error::Trailing));
}
