//! The aggregates that count each value: `mode`, `histogram`, and quantiles of weighted values.

use bitsift_bitmap::kernel;
use bitsift_value::{Cell, Column, DataType, Datum, Value};

use crate::key_table::KeyTable;
use crate::plan::{Aggregate, Measure};

/// Up to this many pairs of a group and a value are found without hashing.
const MOST_SLOTS: u64 = 1 << 16;

/// Each pair of a group and a value, with its count and the position of its first row.
#[derive(Clone)]
pub(crate) struct Tally {
    pairs: KeyTable,
    counts: Vec<(u64, u64)>,
}

/// A value of some group.
pub(super) struct Counted<'a> {
    value: Cell<'a>,
    count: u64,
    first_row: u64,
}

impl Tally {
    pub fn new(data_type: DataType) -> Tally {
        let pairs = KeyTable::new(vec![DataType::BigInt, data_type], MOST_SLOTS);
        Tally { pairs, counts: Vec::new() }
    }

    pub fn add(&mut self, values: Column, groups: &[u32], position: impl Fn(usize) -> u64) {
        self.count(values, groups, |row| (1, position(row)))
    }

    /// Each row stands for as many as it has in `weights`.
    pub fn add_weighted(
        &mut self,
        (values, weights): (Column, &Column),
        groups: &[u32],
        position: impl Fn(usize) -> u64,
    ) {
        let weight = |row| if weights.is_null(row) { 0 } else { weights.cell(row).key() as u64 };
        self.count(values, groups, |row| (weight(row), position(row)))
    }

    fn count(&mut self, values: Column, groups: &[u32], counted: impl Fn(usize) -> (u64, u64)) {
        let owners =
            Column::from_keys(DataType::BigInt, kernel::map(groups, i64::from), Vec::new());
        let pairs = self.pairs.insert(&[owners, values], groups.len());
        self.counts.resize(self.pairs.len(), (0, u64::MAX));
        for (row, pair) in pairs.into_iter().enumerate() {
            let (known, (count, first_row)) = (&mut self.counts[pair as usize], counted(row));
            *known = (known.0 + count, known.1.min(first_row));
        }
    }

    pub fn absorb(&mut self, other: Tally, places: &[u32]) {
        let mut pairs = other.pairs.to_columns();
        let groups = pairs[0].map_keys(|group| places[group as usize]);
        self.count(pairs.remove(1), &groups, |pair| other.counts[pair])
    }

    /// The `result` of each of `groups`, from its values that are not NULL.
    pub(super) fn results(
        &self,
        groups: &[u32],
        data_type: DataType,
        result: impl Fn(Vec<Counted>) -> Datum,
    ) -> Column {
        let (pairs, mut results) = (self.pairs.to_columns(), Column::new(data_type, groups.len()));
        let owners = pairs[0].map_keys(|group| group as u32);
        let mut sorted: Vec<(u32, u32)> = owners.into_iter().zip(0..).collect();
        sorted.retain(|&(_, pair)| !pairs[1].is_null(pair as usize));
        sorted.sort_unstable();
        for &group in groups {
            let own = sorted[sorted.partition_point(|it| it.0 < group)..].iter();
            let counted = own.take_while(|it| it.0 == group).map(|&(_, pair)| {
                let (count, first_row) = self.counts[pair as usize];
                Counted { value: pairs[1].cell(pair as usize), count, first_row }
            });
            results.push(result(counted.collect()).cell());
        }
        results
    }

    pub fn memory(&self) -> usize {
        self.pairs.memory() + size_of_val(&self.counts[..])
    }
}

/// Of equally frequent values the least if they are `in_order`, and otherwise the first.
pub(super) fn mode(values: Vec<Counted>, in_order: bool) -> Datum {
    let best =
        values.iter().min_by_key(|it| (!it.count, in_order.then_some(it.value), it.first_row));
    best.map_or(Datum::Null, |it| it.value.into())
}

/// That of [`Measure::Quantile`] or [`Measure::NearQuantile`].
pub(super) fn quantile(mut values: Vec<Counted>, aggregate: &Aggregate) -> Datum {
    values.sort_unstable_by_key(|it| it.value);
    let mut count = 0;
    let ends = Vec::from_iter(values.iter().map(|it| {
        count += it.count as usize;
        count
    }));
    let nth = |rank: usize| Datum::from(values[ends.partition_point(|&end| end <= rank)].value);
    let Measure::NearQuantile { units, scale, step } = aggregate.measure else {
        return super::quantile(aggregate, count, nth);
    };
    let measure = Measure::Quantile { units, scale, continuous: false };
    super::quantile(&Aggregate { measure, ..Aggregate::COUNT_ROWS }, count, |rank| {
        nth(rank.saturating_add_signed(step.into()).min(count - 1))
    })
}

/// As DuckDB prints a map: `{a=2, b=1}`.
pub(super) fn histogram(mut values: Vec<Counted>, data_type: DataType) -> Datum {
    let mut text = String::new();
    values.sort_unstable_by_key(|it| it.value);
    for Counted { value, count, .. } in values {
        text.push_str(if text.is_empty() { "{" } else { ", " });
        Value::of_cell(value, data_type).write_element(&mut text);
        text.extend(["=", itoa::Buffer::new().format(count)]);
    }
    if text.is_empty() { Datum::Null } else { Datum::Text((text + "}").into()) }
}
