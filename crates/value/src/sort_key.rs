//! Rows of values as bytes that compare as the rows do, for sorting and for grouping.
//!
//! No key is a prefix of another. Values that SQL holds equal have equal bytes.

use super::{Cell, DataType};

const NULL_FIRST: u8 = 0x00;
const NULL_LAST: u8 = 0xff;
const TEXT: u8 = 0x40;
const LIST: u8 = 0x41;
const LIST_END: u8 = 0x01;
/// A number's tag is this plus its length in bytes, or for a negative one the inverse of that.
const NUMBER: u8 = 0x80;

/// How one column is ordered.
#[derive(Clone, Copy, Default)]
pub struct Direction {
    /// Whether larger values come first.
    pub descending: bool,
    /// Whether NULLs come before all values.
    pub nulls_first: bool,
}

/// Appends the sort key of `cell` to `key`.
#[inline(always)]
pub fn write(cell: Cell, data_type: DataType, direction: Direction, key: &mut Vec<u8>) {
    let start = key.len();
    match cell.canonical(data_type) {
        Cell::Null => return key.push(if direction.nulls_first { NULL_FIRST } else { NULL_LAST }),
        Cell::Key(number)
            if let Ok(number) = i64::try_from(number)
                && number.unsigned_abs() < 1 << 55 =>
        {
            // The same bytes as below, in one word.
            let sign = number >> 63;
            let length = (64 - (number ^ sign).leading_zeros()).div_ceil(8);
            let tag = u64::from((NUMBER + length as u8) ^ sign as u8);
            let digits = (number as u64) << (56 - 8 * length) & (u64::MAX >> 8);
            key.extend_from_slice(&(tag << 56 | digits).to_be_bytes());
            key.truncate(start + 1 + length as usize);
        }
        Cell::Key(number) => {
            let sign = number >> 127;
            let length = (128 - (number ^ sign).leading_zeros()).div_ceil(8);
            key.push((NUMBER + length as u8) ^ sign as u8);
            // A copy of fixed size and a cut are faster than a copy of the right size.
            key.extend_from_slice(&number.wrapping_shl(128 - 8 * length).to_be_bytes());
            key.truncate(start + 1 + length as usize);
        }
        Cell::Text(elements) if data_type != DataType::Text => {
            key.push(LIST);
            key.extend_from_slice(elements);
            key.push(LIST_END);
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

/// Appends an element to a list. Unlike a key, it keeps the sign of a zero.
#[inline]
pub fn write_element(cell: Cell, list: &mut Vec<u8>) {
    write(cell, DataType::Text, Direction::default(), list);
}

/// Takes the first value off an ascending key, or a list. Its text, if any, is put in `spare`.
#[inline]
pub fn read<'a>(key: &mut &[u8], spare: &'a mut Vec<u8>) -> Cell<'a> {
    match take_first(key) {
        [] | [NULL_FIRST | NULL_LAST, ..] => Cell::Null,
        [tag @ (TEXT | LIST), content @ .., _] => {
            spare.clear();
            spare.extend(content.iter().map(|byte| byte.wrapping_sub(u8::from(*tag == TEXT))));
            Cell::Text(spare)
        }
        [tag, digits @ ..] => {
            let sign = -i128::from(*tag < NUMBER);
            Cell::Key(digits.iter().fold(sign, |number, &digit| number << 8 | i128::from(digit)))
        }
    }
}

/// Whether one value of an ascending key, or of a list, is NULL.
#[inline]
pub fn is_null(value: &[u8]) -> bool {
    value == [NULL_LAST]
}

/// The bytes of each value of an ascending key, or a list.
#[inline]
pub fn split(mut key: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    std::iter::from_fn(move || (!key.is_empty()).then(|| take_first(&mut key)))
}

#[inline]
fn take_first<'a>(key: &mut &'a [u8]) -> &'a [u8] {
    let length = match key.first() {
        Some(&LIST) => {
            let mut end = 1;
            while key.get(end).is_some_and(|&tag| tag != LIST_END) {
                end += scalar_length(&key[end..]);
            }
            end + 1
        }
        _ => scalar_length(key),
    };
    key.split_off(..length.min(key.len())).unwrap_or_default()
}

#[inline]
fn scalar_length(key: &[u8]) -> usize {
    1 + match key.first() {
        None | Some(&(NULL_FIRST | NULL_LAST)) => 0,
        Some(&TEXT) => key.iter().position(|&byte| byte == 0).unwrap_or(key.len()),
        Some(&tag @ NUMBER..) => usize::from(tag - NUMBER),
        Some(&tag) => usize::from(!tag - NUMBER),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Datum;

    #[test]
    fn keys_sort_as_values_and_read_back() {
        let numbers =
            [i128::MIN, -257, -256, -2, -1, 0, 1, 255, 256, (1 << 55) - 1, 1 << 55, i128::MAX]
                .map(Datum::Key);
        let texts = ["", "\0", "a", "a\0", "ab", "\u{10ffff}"].map(|text| Datum::Text(text.into()));
        let (one, two) = (Cell::Key(1), Cell::Key(2));
        let lists = [&[][..], &[one], &[one, one], &[one, Cell::Null], &[two]].map(|elements| {
            let mut list = Vec::new();
            elements.iter().for_each(|&element| write_element(element, &mut list));
            Datum::Text(list)
        });
        let list = DataType::BigInt.list().unwrap();
        for (values, data_type) in
            [(&numbers[..], DataType::BigInt), (&texts, DataType::Text), (&lists, list)]
        {
            for descending in [false, true] {
                let direction = Direction { descending, nulls_first: descending };
                let key_of = |value: &Datum| {
                    let mut key = Vec::new();
                    write(value.cell(), data_type, direction, &mut key);
                    assert!(descending || read(&mut &key[..], &mut Vec::new()) == value.cell());
                    key
                };
                let keys: Vec<Vec<u8>> = values.iter().chain([&Datum::Null]).map(key_of).collect();
                assert!(keys.is_sorted_by(|a, b| (a < b) != descending && a != b));
            }
        }
    }
}
