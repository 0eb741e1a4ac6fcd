//! Random sets that crowd where containers begin and end, and where they change their kind.

use std::collections::BTreeSet;

use fastrand::Rng;

pub const KEYS_32: [u64; 6] = [0, 1, 2, 700, 0xfffe, 0xffff];
pub const KEYS_64: [u64; 6] = [0, 0xffff, 0x1_0000, 0x1_0001, 0x7_0000_0000, u64::MAX >> 16];

pub fn low_half(rng: &mut Rng) -> u64 {
    match rng.u8(..4) {
        0 => *rng.choice(&[0, 1, 63, 64, 4095, 4096, 0xfffe, 0xffff]).unwrap(),
        1 => rng.u64(..200),
        _ => rng.u64(..1 << 16),
    }
}

pub fn member(rng: &mut Rng, keys: &[u64]) -> u64 {
    rng.choice(keys).unwrap() << 16 | low_half(rng)
}

fn container(rng: &mut Rng) -> BTreeSet<u64> {
    let mut lows = BTreeSet::new();
    match rng.u8(..20) {
        0..5 => {}
        5..9 => lows.extend((0..rng.usize(1..40)).map(|_| low_half(rng))),
        9..14 => {
            let size =
                rng.choice(&[17, 100, 600, 2047, 4095, 4095, 7000]).unwrap() + rng.usize(..3);
            let span = (*rng.choice(&[2, 4, 1000]).unwrap() * size as u64).min(1 << 16);
            let start = if rng.bool() { 0 } else { (1 << 16) - span };
            while lows.len() < size {
                lows.insert(start + rng.u64(..span));
            }
        }
        14..19 => {
            let runs = *rng.choice(&[1, 2, 5, 40, 2200]).unwrap();
            for start in (0..runs).map(|_| low_half(rng)).collect::<Vec<_>>() {
                lows.extend(start..(start + rng.u64(1..4 + 9000 / runs)).min(1 << 16));
            }
        }
        _ => lows.extend(rng.u64(..2)..(1 << 16) - rng.u64(..2)),
    }
    lows
}

pub fn set(rng: &mut Rng, keys: &[u64]) -> BTreeSet<u64> {
    keys.iter().flat_map(|key| container(rng).into_iter().map(move |low| key << 16 | low)).collect()
}
