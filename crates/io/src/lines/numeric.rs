//! Keys that are numbers. Only the one plain spelling of each counts, so `007` is not `7`, and a
//! key always prints as it was read.

use bitsift_bitmap::Level;
use fearless_simd::prelude::*;
use fearless_simd::{u8x16, u32x4, u64x2};

/// The bytes of a key of up to 16, first byte lowest, read by at most three overlapping loads.
#[inline(always)]
pub fn pack(key: &[u8]) -> u128 {
    let length = key.len() as u32;
    if let (Some(&head), Some(&tail)) = (key.first_chunk(), key.last_chunk()) {
        let high =
            u64::from_le_bytes(tail).checked_shr(128u32.wrapping_sub(8 * length)).unwrap_or(0);
        u128::from(high) << 64 | u128::from(u64::from_le_bytes(head))
    } else if let (Some(&head), Some(&tail)) = (key.first_chunk(), key.last_chunk()) {
        (u64::from(u32::from_le_bytes(tail)) << (8 * (length - 4))
            | u64::from(u32::from_le_bytes(head)))
        .into()
    } else {
        let byte = |at: usize| key.get(at).map_or(0, |&byte| u32::from(byte) << (8 * at));
        (byte(0) | byte(key.len() / 2) | byte(key.len().saturating_sub(1))).into()
    }
}

/// A word with this in every byte.
const fn each(byte: u8) -> u64 {
    u64::from_ne_bytes([byte; 8])
}

/// The top bit of each byte that is above 9.
#[inline]
fn not_digits(values: u64) -> u64 {
    (((values & each(0x7f)) + each(0x76)) | values) & each(0x80)
}

/// The number that eight digit values make, the lowest byte being the first.
#[inline]
pub fn eight_digits(values: u64) -> u64 {
    let pairs = (values.wrapping_mul(1 + (10 << 8)) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(1 + (100 << 16)) >> 16) & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul(1 + (10_000 << 32)) >> 32
}

/// An unsigned integer of up to 64 bits.
#[inline(always)]
pub fn parse_integer(key: &[u8]) -> Option<u64> {
    if matches!(key, [] | [b'0', _, ..]) || key.len() > 20 {
        return None;
    }
    let (head, tail) = key.split_at(key.len().min(16));
    // Shifting the digits to the top pads them with zeros.
    let values = (pack(head) ^ u128::from_ne_bytes([b'0'; 16])) << (128 - 8 * head.len());
    let (first, second) = (values as u64, (values >> 64) as u64);
    if not_digits(first) | not_digits(second) != 0 {
        return None;
    }
    tail.iter()
        .try_fold(eight_digits(first) * 100_000_000 + eight_digits(second), |number, &byte| {
            number.checked_mul(10)?.checked_add(char::from(byte).to_digit(10)?.into())
        })
}

/// An IPv4 address, with its first part highest.
#[inline(always)]
pub fn parse_address(key: &[u8]) -> Option<u32> {
    if !(7..=15).contains(&key.len()) {
        return None;
    }
    fearless_simd::dispatch!(Level::active().token(), simd => parse_address_with(simd, key))
}

/// The lengths of an address's four parts, as a shuffle that puts each part's digits, ones first, in
/// a lane of its own, and the least value of each length.
struct Shape {
    shuffle: [u8; 16],
    least: [u32; 4],
}

/// All shapes, and for each set of places where parts end, which shape that is; 255 for none.
static SHAPES: ([Shape; 81], [u8; 1 << 16]) = {
    // The last byte is never part of a key, and is made 0.
    let mut shapes = [const { Shape { shuffle: [15; 16], least: [0; 4] } }; 81];
    let (mut by_ends, mut number) = ([255; 1 << 16], 0);
    while number < 81 {
        let (mut part, mut start, mut ends) = (0, 0, 0);
        while part < 4 {
            let (length, mut digit) = (1 + number / 3usize.pow(part as u32) % 3, 0);
            while digit < length {
                shapes[number].shuffle[4 * part + digit] = (start + length - 1 - digit) as u8;
                digit += 1;
            }
            shapes[number].least[part] = [0, 10, 100][length - 1];
            (ends, start, part) = (ends | 1 << (start + length), start + length + 1, part + 1);
        }
        (by_ends[ends], number) = (number as u8, number + 1);
    }
    (shapes, by_ends)
};

#[inline(always)]
fn parse_address_with<S: Simd>(simd: S, key: &[u8]) -> Option<u32> {
    let packed = pack(key);
    let bytes: u8x16<S> = u64x2::load_array(simd, [packed as u64, (packed >> 64) as u64]).bitcast();
    let (dots, are_digits) =
        (bytes.simd_eq(b'.').to_bitmask(), (bytes - b'0').simd_lt(10).to_bitmask());
    let end = 1 << key.len();
    let shape = SHAPES
        .0
        .get(usize::from(SHAPES.1[(dots | end) as u16 as usize]))
        .filter(|_| dots | are_digits == end - 1)?;
    let digits: u32x4<S> = (bytes & 0x0f)
        .swizzle_dyn_within_blocks(u8x16::load_array_ref(simd, &shape.shuffle))
        .bitcast();
    let parts = (digits & 0xff) + (digits >> 8 & 0xff) * 10 + (digits >> 16) * 100;
    let is_sound =
        (parts.simd_lt(256) & parts.simd_ge(u32x4::load_array_ref(simd, &shape.least))).all_true();
    let highest_first = u8x16::load_array(simd, [12, 8, 4, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]);
    is_sound.then(|| parts.swizzle_dyn_within_blocks(highest_first).as_array()[0])
}

/// Appends a key. A short one takes a fixed store, which is far quicker than a call to copy it.
#[inline]
pub fn append(key: &[u8], output: &mut Vec<u8>) {
    if key.len() <= 16 {
        append_packed(pack(key), key.len(), output)
    } else {
        output.extend_from_slice(key)
    }
}

#[inline(always)]
fn append_packed(bytes: u128, length: usize, output: &mut Vec<u8>) {
    let end = output.len() + length;
    output.extend_from_slice(&bytes.to_le_bytes());
    output.truncate(end);
}

/// The four digit values of each number below 10,000, the lowest byte being the first.
static FOUR_DIGITS: [u32; 10_000] = {
    let (mut table, mut number) = ([0; 10_000], 0);
    while number < 10_000 {
        table[number as usize] = (number / 1000)
            | (number / 100 % 10) << 8
            | (number / 10 % 10) << 16
            | (number % 10) << 24;
        number += 1;
    }
    table
};

/// The inverse of [`eight_digits`].
#[inline(always)]
fn spread_digits(number: u32) -> u64 {
    let four = |number: u32| u64::from(FOUR_DIGITS[number as usize]);
    four(number / 10_000) | four(number % 10_000) << 32
}

/// The inverse of [`parse_integer`].
#[inline(always)]
pub fn write_integer(number: u64, output: &mut Vec<u8>) {
    const HALF: u64 = 100_000_000;
    #[cold]
    fn write_long(number: u64, output: &mut Vec<u8>) {
        output.extend_from_slice(number.to_string().as_bytes())
    }
    if number >= HALF * HALF {
        return write_long(number, output);
    }
    let (high, low) = ((number / HALF) as u32, (number % HALF) as u32);
    let values = u128::from(spread_digits(high)) | u128::from(spread_digits(low)) << 64;
    let zeros = (values | 1 << 120).trailing_zeros() / 8;
    append_packed(
        (values | u128::from_ne_bytes([b'0'; 16])) >> (8 * zeros),
        16 - zeros as usize,
        output,
    );
}

/// The inverse of [`parse_address`].
#[inline]
pub fn write_address(address: u32, output: &mut Vec<u8>) {
    let mut length = output.len();
    output.extend_from_slice(&[0; 16]);
    let text = &mut output[..];
    for part in address.to_be_bytes() {
        let values = FOUR_DIGITS[usize::from(part)] >> 8;
        let zeros = (values | 1 << 16).trailing_zeros() / 8;
        let digits = (values | u32::from_le_bytes(*b"000.")) >> (8 * zeros);
        text[length..length + 4].copy_from_slice(&digits.to_le_bytes());
        length += 4 - zeros as usize;
    }
    output.truncate(length - 1);
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    #[test]
    fn only_what_prints_back_is_a_number() {
        Level::supported().into_iter().for_each(|level| level.run(check_random_keys));
    }

    fn check_random_keys() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200_000 {
            let number = rng.u64(..) >> rng.u32(..64);
            let mut key = match rng.u8(..3) {
                0 => Ipv4Addr::from_bits(rng.u32(..) & rng.u32(..)).to_string(),
                1 => (u128::from(u64::MAX) + rng.u128(..5) - 2).to_string(),
                _ => number.to_string(),
            };
            if rng.bool() {
                key.insert(
                    rng.usize(..=key.len()),
                    *rng.choice(&['0', '9', '.', ' ', '+', '/', ':', '\0', 'é']).unwrap(),
                );
            }
            let padded = [key.as_bytes(), &[0; 16]].concat();
            assert!(key.len() > 16 || pack(key.as_bytes()).to_le_bytes() == padded[..16]);
            let integer = key.parse::<u64>().ok().filter(|number| number.to_string() == key);
            let address = key.parse().ok().map(Ipv4Addr::to_bits);
            assert_eq!(
                (parse_integer(key.as_bytes()), parse_address(key.as_bytes())),
                (integer, address),
                "{key}"
            );

            let mut printed = Vec::new();
            integer.inspect(|&integer| write_integer(integer, &mut printed));
            address.inspect(|&address| write_address(address, &mut printed));
            assert!(printed == key.as_bytes() || integer.is_none() && address.is_none());
        }
    }
}
