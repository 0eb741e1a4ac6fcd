//! The keys at which rows are divided into buckets. Each such key has a bucket of its own, between those
//! of the keys below and above it. So a key with very many rows is alone in its bucket.

use std::cmp::Ordering;

use bitsift_value::sort_key::Direction;
use bitsift_value::{Cell, Column, DataType, Datum};

pub(super) const MOST_SPLITTERS: usize = 512;
pub(super) const MOST_BUCKETS: usize = 2 * MOST_SPLITTERS + 1;

/// The values of one row's key, each [canonical](Cell::canonical).
pub(super) type Key = Vec<Datum>;

pub(super) struct Splitters {
    directions: Vec<Direction>,
    /// They ascend.
    keys: Vec<Key>,
    /// For each column, the [`head`] of each key.
    heads: Vec<Vec<i64>>,
}

fn compare(a: Cell, b: Cell, direction: Direction) -> Ordering {
    let is_reversed = match (a, b) {
        (Cell::Null, _) | (_, Cell::Null) => !direction.nulls_first,
        _ => direction.descending,
    };
    if is_reversed { b.cmp(&a) } else { a.cmp(&b) }
}

/// A number that never falls as values rise. Only texts and its own extremes stand for several.
#[inline]
fn head(cell: Cell, direction: Direction) -> i64 {
    let rising = match cell {
        Cell::Null => return if direction.nulls_first { i64::MIN } else { i64::MAX },
        Cell::Key(key) => key.clamp(i64::MIN.into(), i64::MAX.into()) as i64,
        Cell::Text(text) => {
            let mut start = [0; 8];
            start[..text.len().min(8)].copy_from_slice(&text[..text.len().min(8)]);
            i64::from_be_bytes(start) ^ i64::MIN
        }
    };
    if direction.descending { !rising } else { rising }
}

impl Splitters {
    /// Divides a `sample` evenly among about `count` ranges. The `required` keys are splitters too.
    pub fn new(
        mut sample: Vec<Key>,
        count: usize,
        required: Vec<Key>,
        directions: &[Direction],
    ) -> Self {
        let order = |a: &Key, b: &Key| {
            let mut each = directions
                .iter()
                .enumerate()
                .map(|(at, &it)| compare(a[at].cell(), b[at].cell(), it));
            each.find(|it| it.is_ne()).unwrap_or(Ordering::Equal)
        };
        sample.sort_unstable_by(order);
        let step = sample.len().div_ceil(count.min(MOST_SPLITTERS - required.len())).max(1);
        let mut keys: Vec<Key> =
            sample.into_iter().skip(step / 2).step_by(step).chain(required).collect();
        keys.sort_unstable_by(order);
        keys.dedup();
        let heads = |(at, &direction): (usize, &Direction)| {
            keys.iter().map(|key| head(key[at].cell(), direction)).collect()
        };
        let heads = directions.iter().enumerate().map(heads).collect();
        Splitters { directions: directions.to_vec(), keys, heads }
    }

    pub fn buckets(&self) -> usize {
        2 * self.keys.len() + 1
    }

    /// Whether all rows of a `bucket` have the same key.
    pub fn is_uniform(bucket: usize) -> bool {
        bucket % 2 == 1
    }

    /// The bucket of each of so many `rows` of `keys`.
    pub fn classify(&self, keys: &[Column], rows: usize) -> impl Iterator<Item = u16> {
        // The splitters that equal each row in the columns so far.
        let mut ranges = vec![(0, self.keys.len()); rows];
        for (at, (column, &direction)) in keys.iter().zip(&self.directions).enumerate() {
            let (heads, is_text) = (&self.heads[at], column.data_type.has_bytes());
            let plain = column.narrow().filter(|_| {
                !column.has_nulls()
                    && column.data_type != DataType::Interval
                    && !column.data_type.is_float()
            });
            for (row, (start, end)) in ranges.iter_mut().enumerate().filter(|(_, it)| it.0 < it.1) {
                let cell = || column.cell(row).canonical(column.data_type);
                let own = match plain {
                    Some(keys) => keys[row] ^ -i64::from(direction.descending),
                    None => head(cell(), direction),
                };
                *start += heads[*start..*end].partition_point(|&it| it < own);
                if *start == *end || heads[*start] != own {
                    *end = *start;
                    continue;
                }
                *end = *start + heads[*start..*end].partition_point(|&it| it == own);
                if is_text || own == i64::MIN || own == i64::MAX {
                    let cell = cell();
                    let order = |key: &Key| compare(key[at].cell(), cell, direction);
                    *start += self.keys[*start..*end].partition_point(|it| order(it).is_lt());
                    *end = match self.keys[*start..*end].first() {
                        Some(next) if order(next).is_eq() => {
                            *start + self.keys[*start..*end].partition_point(|it| order(it).is_eq())
                        }
                        _ => *start,
                    };
                }
            }
        }
        ranges.into_iter().map(|(start, end)| (start + end) as u16)
    }
}
