//! Rows of values as bytes that compare as the rows do, for sorting and for grouping.
//!
//! No key is a prefix of another. Values that SQL holds equal have equal bytes.

use crate::data::{Cell, DataType, Datum};

const NULL_FIRST: u8 = 0x00;
const NULL_LAST: u8 = 0xff;
const TEXT: u8 = 0x40;
/// A number's tag is this plus its length in bytes, or for a negative one the inverse of that.
const NUMBER: u8 = 0x80;

/// How one column is ordered.
#[derive(Clone, Copy, Default)]
pub(super) struct Direction {
    pub descending: bool,
    pub nulls_first: bool,
}

#[inline]
pub(super) fn write(cell: Cell, data_type: DataType, direction: Direction, key: &mut Vec<u8>) {
    let start = key.len();
    match cell {
        Cell::Null => return key.push(if direction.nulls_first { NULL_FIRST } else { NULL_LAST }),
        // -0.0 is 0.0.
        Cell::Key(-1) if data_type.is_float() => key.push(NUMBER),
        Cell::Key(number) => {
            let sign = number >> 127;
            let length = (128 - (number ^ sign).leading_zeros()).div_ceil(8);
            key.push((NUMBER + length as u8) ^ sign as u8);
            // A copy of fixed size and a cut are faster than a copy of the right size.
            key.extend_from_slice(&number.wrapping_shl(128 - 8 * length).to_be_bytes());
            key.truncate(start + 1 + length as usize);
        }
        Cell::Text(text) => {
            // UTF-8 has no 0xff, so adding one frees 0 to end the text.
            key.push(TEXT);
            key.extend(text.iter().map(|byte| byte.wrapping_add(1)));
            key.push(0);
        }
    }
    if direction.descending {
        key[start..].iter_mut().for_each(|byte| *byte = !*byte);
    }
}

/// Takes the first value off a key that [`write`] made.
pub(super) fn read(key: &mut &[u8], direction: Direction) -> Datum {
    let flip = if direction.descending { 0xff } else { 0 };
    let mut next = || key.split_off_first().map_or(0, |byte| byte ^ flip);
    match next() {
        NULL_FIRST | NULL_LAST => Datum::Null,
        TEXT => Datum::Text(std::iter::from_fn(|| next().checked_sub(1)).collect()),
        tag => {
            let (sign, length) =
                if tag >= NUMBER { (0, tag - NUMBER) } else { (-1, !tag - NUMBER) };
            Datum::Key((0..length).fold(sign, |number, _| number << 8 | i128::from(next())))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_sort_as_values_and_read_back() {
        let numbers = [i128::MIN, -257, -256, -2, -1, 0, 1, 255, 256, i128::MAX].map(Datum::Key);
        let texts = ["", "\0", "a", "a\0", "ab", "\u{10ffff}"].map(|text| Datum::Text(text.into()));
        for (values, descending) in
            [(&numbers[..], false), (&numbers, true), (&texts, false), (&texts, true)]
        {
            let direction = Direction { descending, nulls_first: descending };
            let key_of = |value: &Datum| {
                let mut key = Vec::new();
                write(value.cell(), DataType::BigInt, direction, &mut key);
                assert_eq!(read(&mut &key[..], direction), *value);
                key
            };
            let keys: Vec<Vec<u8>> = values.iter().chain([&Datum::Null]).map(key_of).collect();
            assert!(keys.is_sorted_by(|a, b| (a < b) != descending && a != b));
        }
    }
}
