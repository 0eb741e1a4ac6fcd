//! The aggregates that need all of a group's values: quantiles, and sums of distinct values.

use bitsift_store::Codes;
use bitsift_value::{
    Cell, Column, DataType, Datum, ENDLESS_NANOS, Interval, Result, Values, float_key, power_of_ten,
};

use super::accumulator::StoredColumn;
use super::counted::Counted;
use super::sum::{self, ExactTotal, FloatTotal, Total};
use crate::expr::cast::to_double;
use crate::plan::{Aggregate, Measure};

/// Each group's values, but for NULL.
#[derive(Clone)]
pub(crate) struct Collected {
    data_type: DataType,
    groups: Vec<Column>,
    /// Further values, which were counted and not listed.
    counted: Counted,
    bytes: usize,
}

impl Collected {
    pub fn new(data_type: DataType) -> Self {
        Collected { data_type, groups: Vec::new(), counted: Counted::default(), bytes: 0 }
    }

    pub fn grow(&mut self, groups: usize) {
        self.groups.resize_with(groups, || Column::new(self.data_type, 0));
    }

    pub fn add(&mut self, values: &Column, groups: &[u32]) {
        let rows = groups.iter().enumerate().filter(|&(row, _)| !values.is_null(row));
        self.bytes += 12 * groups.len();
        if let Some(keys) = values.narrow() {
            return rows
                .for_each(|(row, &group)| self.groups[group as usize].push_key(keys[row].into()));
        }
        for (cell, &group) in rows.map(|(row, group)| (values.cell(row), group)) {
            self.groups[group as usize].push(cell);
            self.bytes += cell.bytes().len();
        }
    }

    /// Adds `rows` of a stored column to their `groups` by their `codes`, or returns false.
    pub fn add_codes(
        &mut self,
        input: &StoredColumn,
        codes: &Codes,
        rows: &[u32],
        groups: &[u32],
    ) -> bool {
        self.counted.add(input, codes, (rows, groups), self.groups.len())
    }

    pub fn absorb(&mut self, other: Collected, places: &[u32]) {
        self.counted.absorb(other.counted, places);
        places
            .iter()
            .zip(other.groups)
            .for_each(|(&at, values)| self.groups[at as usize].append(values));
    }

    pub fn value(&mut self, group: usize, aggregate: &Aggregate) -> Result<Datum> {
        let values = &mut self.groups[group];
        if let Some(mut counts) = self.counted.take(group) {
            let (is_quantile, rows) =
                (!aggregate.distinct, counts.sorted().iter().map(|it| it.1).sum::<u64>());
            if let Some(listed) =
                values.narrow().filter(|it| is_quantile && it.len() as u64 <= rows)
            {
                counts.extend(listed.iter().map(|&key| (key, 1)));
                let (count, counts) = (rows as usize + listed.len(), counts.sorted());
                return Ok(quantile(aggregate, count, |rank| nth_counted(counts, rank as u64)));
            }
            for &(key, count) in counts.sorted() {
                (0..if is_quantile { count } else { 1 }).for_each(|_| values.push_key(key.into()));
            }
        }
        match aggregate.measure {
            _ if values.is_empty() => Ok(Datum::Null),
            Measure::Quantile { .. } => {
                Ok(quantile(aggregate, values.len(), |rank| nth_value(values, rank)))
            }
            _ if self.data_type.is_float() => {
                sum_distinct(FloatTotal::default(), values, aggregate)
            }
            _ => sum_distinct(ExactTotal::default(), values, aggregate),
        }
    }

    pub fn memory(&self) -> usize {
        size_of_val(&self.groups[..]) + self.counted.memory() + self.bytes
    }
}

/// The value of a quantile of so many values, given the one at each rank from 0.
pub(crate) fn quantile(
    aggregate: &Aggregate,
    count: usize,
    mut nth: impl FnMut(usize) -> Datum,
) -> Datum {
    match aggregate.measure {
        Measure::Quantile { units, scale, continuous: false } if count > 0 => {
            let reached =
                (units as u128 * count as u128).div_ceil(power_of_ten(scale.into()) as u128);
            nth((reached as usize).max(1) - 1)
        }
        Measure::Quantile { units, scale, continuous: true } if count > 0 => {
            let place = (count - 1) as f64 * to_double(units, scale);
            let [below, above] = [place.floor(), place.ceil()].map(|rank| nth(rank as usize));
            between(below.cell(), above.cell(), place.fract(), aggregate.argument_type())
                .map_or(Datum::Null, Datum::Key)
        }
        _ => Datum::Null,
    }
}

/// The key at a `rank` from 0, given each with its count in order.
fn nth_counted(counts: &[(i64, u64)], rank: u64) -> Datum {
    let mut below = 0;
    let reaches = |&&(_, count): &&(i64, u64)| {
        below += count;
        below > rank
    };
    counts.iter().find(reaches).map_or(Datum::Null, |&(key, _)| Datum::Key(key.into()))
}

/// The value at a `rank` from 0. None is NULL, and they are left in another order.
pub(crate) fn nth_value(values: &mut Column, rank: usize) -> Datum {
    match &mut values.values {
        Values::Narrow(keys) => Datum::Key((*keys.select_nth_unstable(rank).1).into()),
        Values::Wide(keys) => Datum::Key(*keys.select_nth_unstable(rank).1),
        Values::Text { strings, ids } => {
            let id = *ids.select_nth_unstable_by_key(rank, |&id| strings.get(id)).1;
            Datum::Text(strings.get(id).into())
        }
    }
}

/// A `share` of the way from one value to the next.
fn between(below: Cell, above: Cell, share: f64, data_type: DataType) -> Option<i128> {
    let blend = |below: f64, above: f64| {
        if below == above { below } else { below * (1.0 - share) + above * share }
    };
    // To the microsecond, as in DuckDB.
    let blend_nanos = |below: i128, above: i128| {
        let micros = ((above - below) / 1000 * (share * 2f64.powi(53)) as i128 + (1 << 52)) >> 53;
        (below + micros * 1000).min(above)
    };
    Some(match data_type {
        DataType::Double => float_key(blend(below.float(), above.float())),
        DataType::Real => float_key((blend(below.float(), above.float()) as f32).into()),
        _ if let Some(scale) = data_type.scale() => float_key(
            blend(below.key() as f64, above.key() as f64) / power_of_ten(scale.into()) as f64,
        ),
        _ if below == above => below.key(),
        DataType::Interval => {
            let [below, above] = [below, above].map(|it| Interval::of_key(it.key()).total_nanos());
            Interval::of_nanos(blend_nanos(below, above)).key()?
        }
        _ => match [below.key(), above.key()].map(|nanos| nanos.abs() == ENDLESS_NANOS) {
            [true, true] => return None,
            [true, _] => below.key(),
            [_, true] => above.key(),
            _ => blend_nanos(below.key(), above.key()),
        },
    })
}

fn sum_distinct(mut total: impl Total, values: &Column, aggregate: &Aggregate) -> Result<Datum> {
    let mut keys: Vec<i128> =
        values.cells().map(|it| it.canonical(values.data_type).key()).collect();
    keys.sort_unstable();
    keys.dedup();
    keys.into_iter().for_each(|key| total.add(key));
    sum::finish(&total, aggregate).map(Datum::from)
}
