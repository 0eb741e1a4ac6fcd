//! Every kernel, at every level that this CPU has, against a loop over single bits or numbers.

use bitsift_bitmap::kernel::{self, And, AndNot, Or, Xor};
use bitsift_bitmap::sliced::{Slicer, Slices};
use bitsift_bitmap::{BLOCK_BITS, Block, Container, ContainerKind, ContainerView, Formula};
use fastrand::Rng;

use crate::on_every_level;

fn random_members(rng: &mut Rng) -> Vec<u16> {
    let flip_one_in = *rng.choice(&[1, 2, 9, 300, 20_000]).unwrap();
    let keep_one_in = *rng.choice(&[1, 1, 2, 16, 5_000]).unwrap();
    let mut on = rng.bool();
    let mut keep = |_: &u16| {
        on ^= rng.u32(..flip_one_in) == 0;
        on && rng.u32(..keep_one_in) == 0
    };
    (0..=u16::MAX).filter(&mut keep).collect()
}

fn block_of(members: &[u16]) -> Box<Block> {
    let mut block = Block::boxed();
    members.iter().for_each(|&member| block.insert(member));
    block
}

#[test]
fn byte_kernels_at_any_length_and_alignment() {
    on_every_level(300, |rng| {
        let (skip, length, keep) = (rng.usize(..9), rng.usize(..1500), rng.u8(..));
        let mut bytes = || (0..skip + length).map(|_| rng.u8(..) & keep).collect::<Vec<u8>>();
        let (left, right) = (bytes(), bytes());
        let (left, right) = (&left[skip..], &right[skip..]);
        let ones =
            |bytes: &[u8]| bytes.iter().map(|byte| u64::from(byte.count_ones())).sum::<u64>();
        let naive = |apply: fn(u8, u8) -> u8| -> Vec<u8> {
            left.iter().zip(right).map(|(&a, &b)| apply(a, b)).collect()
        };
        let check = |combine: fn(&mut [u8], &[u8]) -> bool, expected: Vec<u8>| {
            let mut target = left.to_vec();
            assert_eq!(combine(&mut target, right), ones(&expected) > 0);
            assert_eq!(target, expected);
        };
        check(kernel::combine::<And>, naive(|a, b| a & b));
        check(kernel::combine::<Or>, naive(|a, b| a | b));
        check(kernel::combine::<Xor>, naive(|a, b| a ^ b));
        check(kernel::combine::<AndNot>, naive(|a, b| a & !b));
        assert_eq!(kernel::count(left), ones(left));
        assert_eq!(kernel::count_and(left, right), ones(&naive(|a, b| a & b)));

        let (needles, mut marks) = ([0, keep, rng.u8(..)], vec![7; length.div_ceil(64)]);
        kernel::mark_bytes(left, needles, &mut marks);
        for at in 0..marks.len() * 64 {
            let expected = left.get(at).is_some_and(|byte| needles.contains(byte));
            assert_eq!(marks[at / 64] >> (at % 64) & 1 == 1, expected);
        }
    });
}

#[test]
fn containers_and_their_views() {
    on_every_level(40, |rng| {
        let (members, others) = (random_members(rng), random_members(rng));
        let (block, other) = (block_of(&members), block_of(&others));
        let mut listed = vec![1, 2, 3];
        block.members(&mut listed);
        assert_eq!(listed, members);
        assert_eq!(block.first(), members.first().copied());

        let sparse_bytes = *rng.choice(&[0, 2048, Container::SMALLEST]).unwrap();
        let owned = Container::from_sorted(&members, sparse_bytes);
        assert_eq!(
            Container::from_block(&block, sparse_bytes).view().bytes(),
            owned.view().bytes()
        );
        let unaligned = [&[0], owned.view().bytes()].concat();
        let view = ContainerView::new(owned.view().kind(), &unaligned[1..]).unwrap();

        assert_eq!(view.count() as usize, members.len());
        assert_eq!((0..=u16::MAX).filter(|&at| view.contains(at)).collect::<Vec<_>>(), members);
        assert_eq!(view.expand(&mut other.clone()), block.bytes());
        let (shared, rest): (Vec<u16>, Vec<u16>) =
            others.iter().partition(|other| members.binary_search(other).is_ok());
        assert_eq!(view.count_in(&other) as usize, shared.len());
        let mut changed = other.clone();
        view.remove_from(&mut changed);
        assert!(changed == block_of(&rest));
        view.insert_into(&mut changed);
        assert!(changed == block_of(&[members, rest].concat()));
    });
}

#[test]
fn an_array_holds_up_to_4096_members() {
    let kind = |count: u16| {
        let members: Vec<u16> = (0..count).map(|at| at * 2).collect();
        Container::from_sorted(&members, Container::SMALLEST).view().kind()
    };
    assert_eq!((kind(4096), kind(4097)), (ContainerKind::Array, ContainerKind::Bitset));
}

#[test]
fn formulas() {
    let rare =
        |rng: &mut fastrand::Rng| (0..rng.u16(..30)).map(|at| at * 2000 + rng.u16(..3)).collect();
    on_every_level(60, |rng| {
        let terms: Vec<(Vec<u16>, bool, bool)> = (0..rng.usize(..=Formula::MOST_TERMS))
            .map(|at| {
                let members = if rng.u8(..6) == 0 { rare(rng) } else { random_members(rng) };
                (members, rng.bool(), at == 0 || rng.bool())
            })
            .collect();
        let stored: Vec<_> = terms.iter().map(|it| Container::from_sorted(&it.0, 2048)).collect();
        let mut formula = Formula::default();
        for (&(_, negated, begins_clause), container) in terms.iter().zip(&stored) {
            let add = if begins_clause { Formula::and } else { Formula::or };
            add(&mut formula, container.view(), negated);
        }
        let mut expected = if rng.bool() { (0..=u16::MAX).collect() } else { random_members(rng) };
        let mut rows = block_of(&expected);
        let any = formula.apply(&mut rows, &mut Formula::spare_blocks());
        expected.retain(|row| {
            let holds = |(members, negated, _): &(Vec<u16>, bool, bool)| {
                members.binary_search(row).is_ok() != *negated
            };
            terms.chunk_by(|_, next| !next.2).all(|clause| clause.iter().any(holds))
        });
        assert!(rows == block_of(&expected) && (any || expected.is_empty()));
        assert_eq!(rows.is_empty(), expected.is_empty());
    });
}

#[test]
fn sliced_numbers() {
    on_every_level(40, |rng| {
        let spread = u64::MAX >> rng.u32(..64);
        let (base, skew) = (rng.u64(..=u64::MAX - spread), rng.u32(1..20));
        let length = if rng.bool() { BLOCK_BITS } else { rng.usize(1..BLOCK_BITS) };
        let mut numbers: Vec<u64> =
            (0..length).map(|_| base + (rng.u64(..=spread) >> rng.u32(..skew))).collect();
        if rng.u8(..4) == 0 {
            numbers.sort_unstable();
        }
        let (min, max) = (*numbers.iter().min().unwrap(), *numbers.iter().max().unwrap());
        let mut slicer = Slicer::new();
        let stored = slicer.split(&numbers, 64, 2048);
        let slices = Slices::new(min..=max, |bit| Ok::<_, ()>(stored[bit as usize].view()));

        let mut rows = random_members(rng);
        rows.retain(|&row| usize::from(row) < length);
        let mut selected: Vec<u64> = rows.iter().map(|&row| numbers[usize::from(row)]).collect();
        let mut gathered = vec![9];
        slicer.gather(&slices, &rows, &mut gathered).unwrap();
        assert!(gathered == selected);
        let mask = block_of(&rows);
        assert_eq!(slices.sum(&mask), Ok(selected.iter().map(|&number| u128::from(number)).sum()));

        for _ in 0..10 {
            let mut bound = || match rng.u8(..5) {
                0 => 0,
                1 => u64::MAX,
                2 => numbers[rng.usize(..length)] & u64::MAX << rng.u32(..12),
                _ => numbers[rng.usize(..length)],
            };
            let (low, high) = (bound(), bound());
            for wanted in [low..=high, low..=low, high..=low.wrapping_sub(1)] {
                let mut kept = mask.clone();
                slicer.keep_between(&slices, wanted.clone(), &mut kept).unwrap();
                let mut expected = rows.clone();
                expected.retain(|&row| wanted.contains(&numbers[usize::from(row)]));
                assert!(kept == block_of(&expected), "{wanted:?}");
            }
            for least in [low, max] {
                let mut kept = mask.clone();
                let any = slices.keep_reaching(least, &mut kept).unwrap();
                let reaches = |row: &&u16| numbers[usize::from(**row)] >= least;
                assert!(rows.iter().filter(reaches).all(|&row| any && kept.contains(row)));
                assert!(!kept.and_not(mask.bytes()));
            }
        }

        selected.sort_unstable();
        for rank in [0, 1, selected.len() / 2].into_iter().filter(|&rank| rank < selected.len()) {
            let mut nth = |descending| slicer.nth(&slices, &mask, rank as u32, descending).unwrap();
            assert_eq!(nth(false), selected[rank]);
            assert_eq!(nth(true), selected[selected.len() - 1 - rank]);
        }
    });
}

#[test]
fn packed_numbers_are_unpacked_and_tested_at_any_width() {
    on_every_level(120, |rng| {
        let (width, rows) = (rng.usize(1..=32), *rng.choice(&[1, 70, 3000, BLOCK_BITS]).unwrap());
        let most = 1 << rng.usize(1..=width);
        let numbers: Vec<u64> = (0..rows).map(|_| rng.u64(..most)).collect();
        let mut bytes = vec![0u8; (rows * width).div_ceil(8) + 8];
        for bit in (0..rows * width).filter(|bit| numbers[bit / width] >> (bit % width) & 1 != 0) {
            bytes[bit / 8] |= 1 << (bit % 8);
        }
        let first = rng.usize(..rows);
        let mut unpacked = vec![0; rng.usize(..=rows - first)];
        kernel::unpack(&bytes, width, first, &mut unpacked);
        assert_eq!(unpacked, numbers[first..][..unpacked.len()]);

        let (words, one_in) = (*rng.choice(&[0, 1, 64, 65, 5000]).unwrap(), 1 << rng.u32(..10));
        let word = |_| (0..64).fold(0, |word, bit| word | u64::from(rng.u32(..one_in) == 0) << bit);
        let set: Vec<u64> = (0..words).map(word).collect();
        let offset = rng.i64(-(most as i64)..=64 * words) * i64::from(rng.bool());
        let is_among = |&row: &u16| {
            let bit = usize::try_from(numbers[usize::from(row)] as i64 + offset);
            bit.is_ok_and(|bit| set.get(bit / 64).is_some_and(|word| word >> (bit % 64) & 1 != 0))
        };
        let mut members = random_members(rng);
        members.retain(|&row| usize::from(row) < rows);
        if width <= kernel::MOST_TESTED_BITS {
            let number = |&row: &u16| numbers[usize::from(row)];
            let mut block = block_of(&members);
            assert_eq!(
                kernel::sum_packed(&bytes, width, &block),
                members.iter().map(number).sum::<u64>()
            );
            let wanted = rng.u32(..=most as u32)..=rng.u32(..=most as u32);
            kernel::keep_packed_between(&bytes, width, wanted.clone(), &mut block);
            let within = members.iter().filter(|row| wanted.contains(&(number(row) as u32)));
            assert!(block.bytes() == block_of(&within.copied().collect::<Vec<_>>()).bytes());

            let mut block = block_of(&members);
            kernel::keep_among(&bytes, width, &set, offset, &mut block);
            members.retain(is_among);
            assert!(block.bytes() == block_of(&members).bytes(), "{width} bits, {words} words");
        }
    });
}

#[test]
fn a_run_has_no_gap_and_no_repeat() {
    assert_eq!(kernel::as_run(&[3u16, 4, 5]), Some(3..6));
    for rows in [&[][..], &[3u32, 3, 5], &[3, 5], &[3, 5, 4, 6], &[4, 3]] {
        assert_eq!(kernel::as_run(rows), None);
    }
}
