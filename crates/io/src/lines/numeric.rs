//! Keys that are numbers. Only the one plain spelling of each counts, so `007` is not `7`, and a
//! key always prints as it was read.

/// The bytes of a key of up to 16, first byte lowest, read by at most three overlapping loads.
#[inline]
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
fn eight_digits(values: u64) -> u64 {
    let pairs = (values.wrapping_mul(1 + (10 << 8)) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(1 + (100 << 16)) >> 16) & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul(1 + (10_000 << 32)) >> 32
}

/// An unsigned integer of up to 64 bits.
#[inline]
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

/// An IPv4 address, with its first part highest. No branch depends on the lengths of its parts.
#[inline]
pub fn parse_address(key: &[u8]) -> Option<u32> {
    if !(7..=15).contains(&key.len()) {
        return None;
    }
    let values = pack(key) ^ u128::from_ne_bytes([b'0'; 16]);
    let gather =
        |half: u64| ((not_digits(half) >> 7).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u32;
    // A bit for each byte that ends a part: the dots, and the first byte after the key.
    let mut ends =
        (gather(values as u64) | gather((values >> 64) as u64) << 8) & ((2 << key.len()) - 1);
    let (mut address, mut start, mut is_sound) = (0, 0, true);
    for part in 0..4 {
        let (end, digits) = (ends.trailing_zeros(), (values >> (8 * (start % 16))) as u32);
        let length = end.wrapping_sub(start);
        let aligned = digits.wrapping_shl(32u32.wrapping_sub(length.wrapping_mul(8))) >> 8;
        let number = (aligned & 0xff) * 100 + (aligned >> 8 & 0xff) * 10 + (aligned >> 16);
        is_sound &=
            (1..=3).contains(&length) & (number < 256) & ((length == 1) | (digits as u8 != 0));
        let follower = digits.wrapping_shr(length.wrapping_mul(8)) as u8 ^ b'0';
        is_sound &= if part < 3 { follower == b'.' } else { end as usize == key.len() };
        (address, start, ends) = (address << 8 | number, end + 1, ends & ends.wrapping_sub(1));
    }
    is_sound.then_some(address)
}

/// The inverse of [`parse_integer`].
#[inline]
pub fn write_integer(number: u64, output: &mut Vec<u8>) {
    output.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

/// The inverse of [`parse_address`].
#[inline]
pub fn write_address(address: u32, output: &mut Vec<u8>) {
    for part in address.to_be_bytes() {
        write_integer(part.into(), output);
        output.push(b'.');
    }
    output.pop();
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    #[test]
    fn only_what_prints_back_is_a_number() {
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
