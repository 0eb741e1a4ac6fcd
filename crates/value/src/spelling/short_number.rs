//! The numbers that fill most columns, read eight bytes at a step with no branch on their digits.

use std::ops::Range;

use crate::power_of_ten;

const EACH_BYTE: u64 = 0x0101_0101_0101_0101;

/// Up to 15 characters of digits and perhaps a point, after any minus.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ShortNumber {
    /// Whether it has a minus sign.
    pub negative: bool,
    /// All its digits as one integer.
    pub digits: u64,
    /// As in [`Number`](super::Number).
    pub whole_digits: u32,
    /// Digits after the point.
    pub scale: u32,
}

impl ShortNumber {
    /// Reads `text[field]` as `Number::parse_short` does, but may pass on one near the start of `text`.
    #[inline(always)]
    pub fn parse<const TAKES_POINT: bool>(text: &[u8], field: Range<usize>) -> Option<ShortNumber> {
        let negative = *text.get(field.start)? == b'-';
        let start = field.start + usize::from(negative);
        let length = field.end.wrapping_sub(start);
        if !(1..16).contains(&length) {
            return None;
        }
        let (mut digits, mut point) = last_digits::<TAKES_POINT>(text, field.end, length.min(8))?;
        if length > 8 {
            let (upper, upper_point) = last_digits::<TAKES_POINT>(text, field.end - 8, length - 8)?;
            digits += upper * power_of_ten(8 - u32::from(point > 0)) as u64;
            if upper_point > 0 {
                point = (point == 0).then_some(upper_point + 8)?;
            }
        }
        let (whole, starts_with_zero) = (length as u32 - point, *text.get(start)? == b'0');
        let is_sound = (whole > 0) & (point != 1) & (!starts_with_zero | (whole == 1));
        is_sound.then(|| ShortNumber {
            negative,
            digits,
            whole_digits: whole - u32::from(starts_with_zero),
            scale: point.saturating_sub(1),
        })
    }
}

/// The value of the digits in so many bytes before `end`, and how far from there their point is, or 0.
#[inline(always)]
fn last_digits<const TAKES_POINT: bool>(
    text: &[u8],
    end: usize,
    length: usize,
) -> Option<(u64, u32)> {
    let word = u64::from_le_bytes(*text.get(..end)?.last_chunk()?);
    let mut values = (word ^ (u64::from(b'0') * EACH_BYTE)) & u64::MAX << (64 - 8 * length);
    let others = (values | values.wrapping_add(0x76 * EACH_BYTE)) >> 7 & EACH_BYTE;
    let mut point = 0;
    if TAKES_POINT {
        let (own, before) = (others.wrapping_mul(0xff), others.saturating_sub(1));
        if (others & before != 0) | (values & own != others.wrapping_mul((b'.' ^ b'0').into())) {
            return None;
        }
        values = (values & before) << 8 | values & !(own | before);
        point = (others.leading_zeros() / 8 + 1) * u32::from(others != 0);
    } else if others != 0 {
        return None;
    }
    Some((bitsift_io::lines::numeric::eight_digits(values), point))
}

#[cfg(test)]
mod tests {
    use super::super::Number;
    use super::*;

    #[test]
    fn it_agrees_with_the_general_reader() {
        let (mut rng, mut read) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..200_000 {
            let mut text = b"12345.7-".to_vec();
            let byte = |rng: &mut fastrand::Rng| match rng.u8(..40) {
                0 => rng.u8(..),
                1..5 => b".-.0"[rng.usize(..4)],
                _ => rng.u8(b'0'..=b'9'),
            };
            text.extend((0..rng.usize(..17)).map(|_| byte(&mut rng)));
            let general = Number::parse_short(&text[8..], b'.')
                .filter(|it| text.len() - 8 - usize::from(it.negative) < 16)
                .map(|it| ShortNumber {
                    negative: it.negative,
                    digits: it.floor_units(it.scale as u8).0.unsigned_abs() as u64,
                    whole_digits: it.whole_digits,
                    scale: it.scale,
                });
            assert_eq!(ShortNumber::parse::<true>(&text, 8..text.len()), general, "{text:?}");
            let whole = general.filter(|it| it.scale == 0);
            assert_eq!(ShortNumber::parse::<false>(&text, 8..text.len()), whole, "{text:?}");
            read += usize::from(general.is_some());
        }
        assert!(read > 50_000);
    }
}
