//! Most rows cannot change `first`, `last`, `arg_max` or a list of distinct values. They are told from
//! the others by plain keys, before any is ranked in full.

use bitsift_bitmap::kernel;
use bitsift_value::{Column, DataType, Result};

use super::scatter::for_each_state;
use crate::cutoff;
use crate::expr::{Cached, STRIP, Source};
use crate::key_table::KeyTable;
use crate::plan::{Aggregate, Measure};

/// For each group, the least *word* so far. A row that is ahead of another never has a greater one.
#[derive(Clone, Default)]
pub(crate) struct Contenders(Vec<i64>);

impl Contenders {
    pub fn grow(&mut self, groups: usize) {
        self.0.resize(groups, i64::MAX);
    }

    /// The places in `strip` of the rows that can count. `None` if that may be all.
    pub fn among(
        &mut self,
        aggregate: &Aggregate,
        strip: &mut Cached<impl Source>,
        groups: &[u32],
    ) -> Result<Option<Vec<u32>>> {
        if aggregate.measure == Measure::List {
            return first_of_each_value(aggregate, strip, groups);
        }
        // Whether a query fails must not depend on which rows a thread has seen.
        for expr in aggregate.argument.iter().chain(aggregate.order.iter().map(|key| &key.expr)) {
            if !expr.cannot_fail() {
                strip.values(expr)?;
            }
        }
        let Some(words) = words(aggregate, strip)? else { return Ok(None) };
        let mut places = Vec::new();
        for_each_state(&mut self.0, groups, |least, row| {
            if words[row] <= *least {
                *least = words[row];
                places.push(row as u32);
            }
        });
        places.retain(|&row| words[row as usize] == self.0[groups[row as usize] as usize]);
        Ok(Some(places))
    }

    pub fn memory(&self) -> usize {
        size_of_val(&self.0[..])
    }
}

/// Those of the first sort key, or else of the rows' positions.
fn words(aggregate: &Aggregate, strip: &mut Cached<impl Source>) -> Result<Option<Vec<i64>>> {
    let backwards = -i64::from(aggregate.measure == Measure::Last);
    let Some(key) = aggregate.order.first() else {
        // Without its lowest bit a position has no sign.
        let word = |&row: &u32| (strip.position(row) >> 1) as i64 ^ backwards;
        return Ok(Some(strip.rows.iter().map(word).collect()));
    };
    let words = cutoff::words(strip.values(&key.expr)?, key);
    Ok(words.map(|words| kernel::map(&words, move |word| word ^ backwards)))
}

fn first_of_each_value(
    aggregate: &Aggregate,
    strip: &mut Cached<impl Source>,
    groups: &[u32],
) -> Result<Option<Vec<u32>>> {
    let Some(argument) = aggregate.argument.as_ref().filter(|argument| {
        aggregate.distinct && aggregate.order.iter().all(|key| key.expr == **argument)
    }) else {
        return Ok(None);
    };
    let owners = Column::from_keys(DataType::BigInt, kernel::map(groups, i64::from), Vec::new());
    let mut pairs = KeyTable::new(vec![DataType::BigInt, argument.data_type], 4 * STRIP as u64);
    let mut places = Vec::new();
    for (row, pair) in
        (0..).zip(pairs.insert(&[owners, strip.values(argument)?.clone()], groups.len()))
    {
        if pair as usize == places.len() {
            places.push(row);
        }
    }
    Ok(Some(places))
}
