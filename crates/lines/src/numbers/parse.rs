//! Reads keys as numbers, a batch at a time. No step branches on a key, so each is compiled for
//! vectors with a key in every lane. The spellings are those of [`numeric`](bitsift_io::lines::numeric).

use std::ops::Range;

use bitsift_bitmap::kernel::vectorized;

use super::Kind;

/// The keys of a batch.
pub const KEYS: usize = 256;
/// In place of the length of a line that has no key.
const NO_KEY: u32 = u32::MAX;

/// Keys of one text, on their way to numbers.
pub struct Keys<'a> {
    text: &'a [u8],
    /// The 16 bytes up to each key's end, so that its last digit is always in the same place.
    windows: [[u32; 4]; KEYS],
    ends: [u32; KEYS],
    lengths: [u32; KEYS],
    numbers: [u32; KEYS],
    are_numbers: [bool; KEYS],
}

impl<'a> Keys<'a> {
    /// `text` is shorter than 4 GiB.
    pub fn new(text: &'a [u8]) -> Self {
        Keys {
            text,
            windows: [[0; 4]; KEYS],
            ends: [0; KEYS],
            lengths: [0; KEYS],
            numbers: [0; KEYS],
            are_numbers: [false; KEYS],
        }
    }

    /// `key` is a part of the text.
    #[inline(always)]
    pub fn set(&mut self, at: usize, key: Option<&[u8]>) {
        let Some(key) = key else {
            self.lengths[at] = NO_KEY;
            return;
        };
        let end = key.as_ptr_range().end.addr() - self.text.as_ptr().addr();
        let (before, window) = (&self.text[..end], bytemuck::bytes_of_mut(&mut self.windows[at]));
        match before.last_chunk::<16>() {
            Some(last) => window.copy_from_slice(last),
            None => window[16 - end..].copy_from_slice(before),
        }
        (self.ends[at], self.lengths[at]) = (end as u32, key.len() as u32);
    }

    /// Appends the numbers among its first keys, which are those of `lines`, to `found`, each
    /// under its line's number. `other` gets each other line's number and its key.
    #[inline(never)]
    pub fn parse(
        &mut self,
        kind: Kind,
        lines: Range<usize>,
        found: &mut Vec<u64>,
        mut other: impl FnMut(u64, Option<&[u8]>),
    ) {
        let placed = |(line, &number): (u64, &u32)| line << 32 | u64::from(number);
        // A constant kind gives each its own loop, with no branch in it.
        let are_all_numbers = vectorized(
            #[inline(always)]
            || match kind {
                Kind::Integers => self.parse_each(Kind::Integers, lines.len()),
                Kind::Addresses => self.parse_each(Kind::Addresses, lines.len()),
            },
        );
        let lines = lines.map(|line| line as u64).zip(&self.numbers);
        if are_all_numbers {
            return found.extend(lines.map(placed));
        }
        for (at, (line, number)) in lines.enumerate() {
            let (end, length) = (self.ends[at] as usize, self.lengths[at]);
            match self.are_numbers[at] {
                true => found.push(placed((line, number))),
                false if length == NO_KEY => other(line, None),
                false => other(line, Some(&self.text[end - length as usize..end])),
            }
        }
    }

    /// Says whether all are numbers.
    #[inline(always)]
    fn parse_each(&mut self, kind: Kind, count: usize) -> bool {
        let mut are_all_numbers = true;
        for at in 0..count.min(KEYS) {
            let (window, length) = (self.windows[at].map(u32::from_le), self.lengths[at]);
            (self.numbers[at], self.are_numbers[at]) = match kind {
                Kind::Integers => integer(window, length),
                Kind::Addresses => address(window, length),
            };
            are_all_numbers &= self.are_numbers[at];
        }
        are_all_numbers
    }
}

/// A word with this in every byte.
const fn each(byte: u8) -> u32 {
    u32::from_ne_bytes([byte; 4])
}

/// Ones in the bytes of a window's `word` that are among the window's last `length`.
#[inline(always)]
fn among_last(length: u32, word: u32) -> u32 {
    let before = (16 - 4 * word).saturating_sub(length);
    u32::MAX.unbounded_shl(8 * before)
}

/// The top bit of each byte that is above 9.
#[inline(always)]
fn not_digits(values: u32) -> u32 {
    (((values & each(0x7f)) + each(0x76)) | values) & each(0x80)
}

/// The number that four digit values make, the lowest byte being the first.
#[inline(always)]
fn number_of_digits(values: u32) -> u32 {
    let pairs = (values.wrapping_mul(1 + (10 << 8)) >> 8) & 0x00ff_00ff;
    pairs.wrapping_mul(1 + (100 << 16)) >> 16
}

#[inline(always)]
fn integer(window: [u32; 4], length: u32) -> (u32, bool) {
    let (mut faults, mut first_digit, mut fours) = (0, 0, [0; 4]);
    for word in 1..4 {
        let values = (window[word as usize] ^ each(b'0')) & among_last(length, word);
        faults |= not_digits(values);
        first_digit |= values & !among_last(length.wrapping_sub(1), word);
        fours[word as usize] = number_of_digits(values);
    }
    let (high, low) = (fours[1], fours[2] * 10_000 + fours[3]);
    let (most_high, most_low) = (u32::MAX / 100_000_000, u32::MAX % 100_000_000);
    let fits = (high < most_high) | ((high == most_high) & (low <= most_low));
    let is_plain = (length == 1) | ((first_digit != 0) & (length <= 10));
    (high.wrapping_mul(100_000_000).wrapping_add(low), (faults == 0) & fits & is_plain)
}

#[inline(always)]
fn address(mut window: [u32; 4], length: u32) -> (u32, bool) {
    const DOT: u32 = (b'.' ^ b'0') as u32;
    let (mut address, mut rest, mut faults, mut is_sound) = (0, length, 0, true);
    // From the last part to the first, which is what the others leave of the key.
    for part in 0..4 {
        let last = window[3] ^ each(b'0');
        let has = |digits: u32| match part {
            3 => rest == digits,
            _ => (last >> (24 - 8 * digits)) & 0xff == DOT,
        };
        let (bits, least) = match (has(1), has(2)) {
            (true, _) => (8, 0),
            (_, true) => (16, 10),
            _ => (24, 100),
        };
        let values = last & !(u32::MAX >> bits);
        let value = number_of_digits(values);
        is_sound &= (has(1) | has(2) | has(3)) & (least <= value);
        faults |= not_digits(values) | value >> 8;
        (address, rest) = (address | value << (8 * part), rest.wrapping_sub(bits / 8 + 1));
        for word in (part + 1..4).rev() {
            window[word] = window[word] << bits << 8 | window[word - 1] >> (24 - bits);
        }
    }
    (address, is_sound & (faults == 0))
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use bitsift_bitmap::Level;

    use super::*;

    fn random_key(rng: &mut fastrand::Rng) -> Vec<u8> {
        let mut key = match rng.u8(..4) {
            0 => Ipv4Addr::from_bits(rng.u32(..) & rng.u32(..)).to_string(),
            1 => Ipv4Addr::from([(); 4].map(|()| rng.u8(..) >> rng.u8(..8))).to_string(),
            2 => (u64::from(u32::MAX) + rng.u64(..5) - 2).to_string(),
            _ => (rng.u64(..) >> rng.u32(..64)).to_string(),
        }
        .into_bytes();
        for _ in 0..rng.u8(..3) {
            let (at, byte) = (rng.usize(..=key.len()), b"00129..  +/:\0\xff\xb1"[rng.usize(..15)]);
            match rng.u8(..3) {
                0 if at < key.len() => _ = key.remove(at),
                1 if at < key.len() => key[at] = byte,
                _ => key.insert(at, byte),
            }
        }
        key
    }

    #[test]
    fn a_batch_reads_what_the_standard_library_prints_back() {
        let mut rng = fastrand::Rng::with_seed(1);
        for level in Level::supported().into_iter().flat_map(|level| [level; 300]) {
            let count = rng.usize(..=KEYS);
            let keys: Vec<_> =
                (0..count).map(|_| (rng.u8(..) > 5).then(|| random_key(&mut rng))).collect();
            // With nothing between them, each window has another key's digits too.
            let text: Vec<u8> = keys.iter().flatten().flatten().copied().collect();
            let (mut batch, mut rest) = (Keys::new(&text), &text[..]);
            for (at, key) in keys.iter().enumerate() {
                batch.set(at, key.as_ref().and_then(|key| rest.split_off(..key.len())));
            }
            for kind in [Kind::Integers, Kind::Addresses] {
                let (mut expected, mut found) = ((vec![], vec![]), (vec![], vec![]));
                for (line, key) in (7u64..).zip(&keys) {
                    let text = String::from_utf8_lossy(key.as_deref().unwrap_or(b""));
                    let number = match kind {
                        Kind::Integers => {
                            text.parse::<u32>().ok().filter(|it| it.to_string() == text)
                        }
                        Kind::Addresses => text.parse().ok().map(Ipv4Addr::to_bits),
                    };
                    match number {
                        Some(number) => expected.0.push(line << 32 | u64::from(number)),
                        None => expected.1.push((line, key.clone())),
                    }
                }
                let other =
                    |line, key: Option<&[u8]>| found.1.push((line, key.map(<[u8]>::to_vec)));
                level.run(|| batch.parse(kind, 7..7 + count, &mut found.0, other));
                assert_eq!(found, expected);
            }
        }
    }
}
