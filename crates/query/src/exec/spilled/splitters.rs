//! The keys at which rows are divided into buckets. Each such key has a bucket of its own, between those
//! of the keys below and above it. So a key with very many rows is alone in its bucket.

use std::cmp::Ordering;

use bitsift_bitmap::kernel;
use bitsift_value::sort_key::Direction;
use bitsift_value::{Cell, Column, Datum, Values};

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
    /// For each key, the place after the last that has the same first head.
    ends_of_heads: Vec<u16>,
    first_heads: Grid,
}

/// Where a range of splitters starts and ends.
type Ties = (u16, u16);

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
        let heads: Vec<Vec<i64>> = directions.iter().enumerate().map(heads).collect();
        let first = heads.first().map_or(&[][..], Vec::as_slice);
        let ends_of_heads =
            first.iter().map(|own| first.partition_point(|it| it <= own) as u16).collect();
        let first_heads = Grid::new(first);
        Splitters { directions: directions.to_vec(), keys, heads, ends_of_heads, first_heads }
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
        let mut ties: Vec<Ties> = vec![(0, self.keys.len() as u16); rows];
        for (at, column) in keys.iter().enumerate() {
            let direction = self.directions[at];
            if at == 0 {
                self.narrow_by_first(column, &mut ties);
            } else if let Values::Text { strings, ids } = &column.values
                && strings.len() < rows
            {
                // For each text, the last ties that it has narrowed, and to what.
                let mut known = vec![(Ties::default(), Ties::default()); strings.len() + 1];
                for (row, ties) in ties.iter_mut().enumerate().filter(|(_, it)| it.0 < it.1) {
                    let known =
                        &mut known[if column.is_null(row) { 0 } else { ids[row] as usize + 1 }];
                    if known.0 != *ties {
                        *known = (*ties, self.narrow(*ties, at, column.cell(row), direction));
                    }
                    *ties = known.1;
                }
            } else {
                for (row, ties) in ties.iter_mut().enumerate().filter(|(_, it)| it.0 < it.1) {
                    *ties = self.narrow(
                        *ties,
                        at,
                        column.cell(row).canonical(column.data_type),
                        direction,
                    );
                }
            }
        }
        ties.into_iter().map(|(start, end)| start + end)
    }

    fn narrow_by_first(&self, column: &Column, ties: &mut [Ties]) {
        let (heads, direction, data_type) =
            (&self.heads[0][..], self.directions[0], column.data_type);
        let cell = |row: usize| column.cell(row).canonical(data_type);
        let own: Vec<i64> = match column.narrow() {
            Some(keys) if !column.has_nulls() && !data_type.has_equal_keys() => {
                kernel::map(keys, move |key| key ^ -i64::from(direction.descending))
            }
            _ => (0..ties.len()).map(|row| head(cell(row), direction)).collect(),
        };
        for (row, (ties, own)) in ties.iter_mut().zip(own).enumerate() {
            let start = self.first_heads.below(heads, own);
            *ties = match self.ends_of_heads.get(start) {
                Some(&end) if heads[start] == own => (start as u16, end),
                _ => (start as u16, start as u16),
            };
            if (data_type.has_bytes() || own == i64::MIN || own == i64::MAX) && ties.0 < ties.1 {
                *ties = self.narrow(*ties, 0, cell(row), direction);
            }
        }
    }

    /// Those of `ties` that have `cell` in column `at`. If there is none, where one would be.
    #[inline]
    fn narrow(&self, (start, end): Ties, at: usize, cell: Cell, direction: Direction) -> Ties {
        fn equal<T>(all: &[T], (start, end): Ties, order: impl Fn(&T) -> Ordering) -> Ties {
            let start = start
                + all[start.into()..end.into()].partition_point(|it| order(it).is_lt()) as u16;
            match &all[start.into()..end.into()] {
                [first, rest @ ..] if order(first).is_eq() => {
                    (start, start + 1 + rest.partition_point(|it| order(it).is_eq()) as u16)
                }
                _ => (start, start),
            }
        }
        match (cell, head(cell, direction)) {
            (Cell::Key(_), own) if own != i64::MIN && own != i64::MAX => {
                equal(&self.heads[at], (start, end), |it| it.cmp(&own))
            }
            _ => equal(&self.keys, (start, end), |key| compare(key[at].cell(), cell, direction)),
        }
    }
}

/// Cuts the range of some ascending numbers into even cells, so that most need no search.
struct Grid {
    least: i64,
    shift: u32,
    /// For each cell and the one after the last, how many numbers are in those before it.
    before: Vec<u16>,
}

impl Grid {
    const CELL_BITS: u32 = 13;

    fn new(numbers: &[i64]) -> Grid {
        let (least, greatest) = kernel::bounds(numbers).unwrap_or_default();
        let bits = u64::BITS - greatest.abs_diff(least).leading_zeros();
        let mut grid =
            Grid { least, shift: bits.saturating_sub(Grid::CELL_BITS), before: Vec::new() };
        let before = |cell: usize| numbers.partition_point(|&it| grid.cell(it) < cell) as u16;
        grid.before = (0..=1 << Grid::CELL_BITS).map(before).collect();
        grid
    }

    #[inline]
    fn cell(&self, number: i64) -> usize {
        (number.max(self.least).abs_diff(self.least) >> self.shift).min((1 << Grid::CELL_BITS) - 1)
            as usize
    }

    /// How many of its `numbers` are below `own`.
    #[inline]
    fn below(&self, numbers: &[i64], own: i64) -> usize {
        let [start, end] = [0, 1].map(|next| usize::from(self.before[self.cell(own) + next]));
        start + numbers[start..end].partition_point(|&it| it < own)
    }
}
