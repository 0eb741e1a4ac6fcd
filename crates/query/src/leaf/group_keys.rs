//! From a segment's rows to their groups. Where the keys' columns have few combinations of codes, or of
//! [`Grains`], the keys are computed only for the first row of each.

use bitsift_bitmap::kernel;
use bitsift_store::{Codes, Table};
use bitsift_value::Result;

use super::slots::Slots;
use crate::aggregate::{Groups, StoredColumn};
use crate::expr::{BlockRows, Expr, Function, Grains, Source, Uses, evaluate, evaluate_codes};
use crate::selection::Selection;

/// Up to this many combinations, a plain table has a slot for each; more with text, which takes
/// longer to decode than a slot does to miss the cache.
const MOST_SLOTS: u128 = 1 << 20;
const MOST_SLOTS_FOR_TEXT: u128 = 1 << 23;
/// Few rows do not pay for filling a large table.
const SLOTS_A_ROW: f64 = 16.0;
const FREE_SLOTS: u128 = 1 << 14;
/// Up to this many combinations in a segment, one table of groups is as quick as partitions.
const FEW_SLOTS: u128 = 1 << 17;
/// So many rows are passed over together if they have the same combination.
const RUN_ROWS: usize = 128;
/// In the table: a combination that has not been met, and one whose group is being looked for.
const UNMET: u32 = u32::MAX;
const WANTED: u32 = UNMET - 1;

pub(super) struct SegmentKeys {
    keys: Vec<Expr>,
    inputs: Vec<Input>,
    /// For each combination met, its group; empty if they are too many.
    table: Vec<u32>,
    /// The inputs by which the keys can differ within the current block.
    varying: Vec<usize>,
    /// What the others add to a combination's slot there.
    steady_slot: u32,
    block: usize,
}

/// A column that the keys read. Its digit in a combination is the number of a row's grain.
struct Input {
    stored: StoredColumn,
    grains: Grains,
    /// If only its `width_bucket` is asked, these take the place of its grains.
    buckets: Option<Slots>,
    /// What that digit is multiplied by.
    stride: u32,
}

impl Input {
    /// How many digits there are, without that of NULL.
    fn digits(&self) -> u128 {
        self.buckets.as_ref().map_or(self.grains.count, |it| it.count as u128)
    }

    fn digit(&self, code: u64) -> u32 {
        self.buckets
            .as_ref()
            .map_or_else(|| self.grains.number(code) as u32, |it| it.of(code) as u32)
    }

    fn digits_of(&self, codes: &Codes, rows: &[u32]) -> Vec<u32> {
        let Some(buckets) = &self.buckets else { return self.grains.numbers(codes, rows) };
        let mut digits = match kernel::as_run(rows) {
            Some(run) => buckets.of_each(&codes.codes[run]),
            None => buckets.of_each(&codes.map(rows, |code| code)),
        };
        kernel::fill_marked(&mut digits, &codes.nulls_at(rows), buckets.count as u32);
        digits
    }
}

/// Those of a column that only one of `keys` reads, for its `width_bucket`.
fn buckets_of(keys: &[Expr], stored: &StoredColumn, rows: f64) -> Result<Option<Slots>> {
    let mut readers = keys.iter().filter(|it| it.reads(stored.column));
    match (readers.next().and_then(Expr::as_call), readers.next()) {
        (Some((Function::Bucket(edges), [value])), None) if value.as_column().is_some() => {
            Slots::of_buckets(&stored.reader, edges, rows as u64).map(Some)
        }
        _ => Ok(None),
    }
}

fn are_known(groups: &[u32]) -> bool {
    kernel::bounds(groups).is_none_or(|(_, greatest)| greatest != UNMET)
}

/// Whether `keys` are known to have few values in each segment of `table`, though their columns have many.
pub(crate) fn have_few_grains(table: &Table, keys: &[Expr]) -> Result<bool> {
    let mut columns = Vec::new();
    keys.iter().for_each(|key| key.list_columns(&mut columns));
    for segment in table.segments.iter() {
        let grains = |&column: &usize| Ok(Grains::of(keys, column, &*segment.column(column)?));
        let grains = columns.iter().map(grains).collect::<Result<Vec<_>>>()?;
        let slots = grains.iter().map(|it| it.count + 1).fold(1, u128::saturating_mul);
        if slots > FEW_SLOTS || !grains.iter().any(|it| it.are_coarse()) {
            return Ok(false);
        }
    }
    Ok(true)
}

impl SegmentKeys {
    /// For about so many `rows`.
    pub fn new(keys: Vec<Expr>, columns: Vec<StoredColumn>, rows: f64) -> Result<Self> {
        let is_costly = keys.iter().any(|key| key.data_type.has_bytes());
        let most = if is_costly { MOST_SLOTS_FOR_TEXT } else { MOST_SLOTS };
        let most = most.min((SLOTS_A_ROW * rows) as u128).max(FREE_SLOTS);
        let (mut inputs, mut slots) = (Vec::new(), 1u128);
        for stored in columns {
            let grains = Grains::of(&keys, stored.column, &stored.reader);
            let buckets = buckets_of(&keys, &stored, rows)?;
            let input = Input { stored, grains, buckets, stride: slots as u32 };
            slots = slots.saturating_mul(input.digits().max(1) + 1);
            inputs.push(input);
        }
        let has_table = slots <= most && !keys.iter().any(Expr::is_volatile);
        let table = vec![UNMET; if has_table { slots as usize } else { 0 }];
        Ok(SegmentKeys { keys, inputs, table, varying: Vec::new(), steady_slot: 0, block: 0 })
    }

    /// Whether no key reads several columns, so that the keys follow from a code of each.
    fn are_separate(&self) -> bool {
        !self.inputs.is_empty() && self.keys.iter().all(|key| key.uses != Uses::Columns)
    }

    /// Finds the columns that need no decoding in `block`, as its least and greatest values show: a
    /// sorted one of which only the month is asked, say. This comes before all else in a block.
    pub fn enter(&mut self, block: usize) {
        (self.block, self.steady_slot) = (block, 0);
        self.varying.clear();
        for (at, input @ Input { stored, grains, stride, .. }) in self.inputs.iter().enumerate() {
            let is_constant = |key: &Expr| match key.uses {
                Uses::Column(own) if own == stored.column => {
                    grains.is_constant_in(block, key, &stored.reader)
                }
                _ => !key.reads(stored.column),
            };
            if !self.keys.iter().all(is_constant) {
                self.varying.push(at);
            } else if !self.table.is_empty() {
                self.steady_slot += stride * input.digit(stored.reader.zone(block).min);
            }
        }
    }

    fn sole_input(&self) -> Option<&Input> {
        let &[only] = &self.varying[..] else { return None };
        Some(&self.inputs[only])
            .filter(|it| it.buckets.is_none())
            .filter(|it| !self.table.is_empty() && !it.grains.are_coarse() && self.are_separate())
    }

    /// The column by which the keys differ within the block, if there is exactly one and it has few codes.
    pub fn sole(&self) -> Option<&StoredColumn> {
        self.sole_input().map(|it| &it.stored)
    }

    /// The group of all selected rows, if it is known to be one.
    pub fn group_of_block(
        &self,
        selection: &Selection,
        groups: &mut Groups,
    ) -> Result<Option<u32>> {
        if !self.varying.is_empty() || !self.are_separate() {
            return Ok(None);
        }
        Ok(Some(self.find_codes(&[(None, selection.first())], groups)?[0]))
    }

    /// Gives the group for a code of the sole column, if it has been met.
    pub fn groups_of_codes(&self) -> impl Fn(Option<u64>) -> Option<u32> {
        let slot_of = self.slots_of_codes();
        move |code| Some(self.table[slot_of(code)]).filter(|&it| it != UNMET)
    }

    fn slots_of_codes(&self) -> impl Fn(Option<u64>) -> usize + use<> {
        let Input { grains, stride, .. } = self.inputs[self.varying[0]];
        let (start, of_null) = (self.steady_slot, grains.count as u64);
        move |code| (start + stride * code.unwrap_or(of_null).min(of_null) as u32) as usize
    }

    /// Finds the groups for new codes of the sole column, given each with its first row.
    pub fn meet_codes(
        &mut self,
        codes: &[(Option<u64>, u64)],
        groups: &mut Groups,
    ) -> Result<Vec<u32>> {
        let (found, slot_of) = (self.find_codes(codes, groups)?, self.slots_of_codes());
        for (&(code, _), &group) in codes.iter().zip(&found) {
            self.table[slot_of(code)] = group;
        }
        Ok(found)
    }

    fn find_codes(&self, codes: &[(Option<u64>, u64)], groups: &mut Groups) -> Result<Vec<u32>> {
        let values = |key: &Expr| {
            let at = self.inputs.iter().position(|it| key.reads(it.stored.column)).unwrap_or(0);
            let (reader, varies) = (&self.inputs[at].stored.reader, self.varying.contains(&at));
            let least = Some(reader.zone(self.block).min);
            evaluate_codes(key, reader, codes.iter().map(|it| if varies { it.0 } else { least }))
        };
        let keys = self.keys.iter().map(values).collect::<Result<Vec<_>>>()?;
        let found = groups.find(&keys, |_| u64::MAX);
        codes.iter().zip(&found).for_each(|(code, &group)| groups.lower_first_row(group, code.1));
        Ok(found)
    }

    /// The group of each of `rows`.
    pub fn groups_of_rows(
        &mut self,
        source: &mut BlockRows,
        rows: &[u32],
        groups: &mut Groups,
    ) -> Result<Vec<u32>> {
        let mut find = |source: &mut BlockRows, rows: &[u32]| {
            let keys = self
                .keys
                .iter()
                .map(|key| evaluate(key, source, rows))
                .collect::<Result<Vec<_>>>()?;
            Result::Ok(groups.find(&keys, |at| source.position(rows[at])))
        };
        if self.table.is_empty() {
            return find(source, rows);
        }
        let (mut slots, start) = (Vec::new(), self.steady_slot);
        for input in self.varying.iter().map(|&at| &self.inputs[at]) {
            let (digits, stride) =
                (input.digits_of(source.codes(input.stored.column)?, rows), input.stride);
            slots = match slots.is_empty() {
                true if (start, stride) == (0, 1) => digits,
                true => kernel::map(&digits, move |digit| start + stride * digit),
                false => kernel::map_pairs(&slots, &digits, move |a, b| (a + stride * b, false)).0,
            };
        }
        slots.resize(rows.len(), start);
        // Nearly all combinations are soon known.
        let found = kernel::look_up(&self.table, &slots);
        if are_known(&found) {
            return Ok(found);
        }
        let (mut new_rows, mut new_slots) = (Vec::new(), Vec::new());
        for (slots, rows) in slots.chunks(RUN_ROWS).zip(rows.chunks(RUN_ROWS)) {
            // In a sorted column, nearly all rows are like the one before.
            let is_run = slots.iter().fold(0, |others, slot| others | slot ^ slots[0]) == 0;
            for (&slot, &row) in slots.iter().zip(if is_run { &rows[..1] } else { rows }) {
                if self.table[slot as usize] == UNMET {
                    self.table[slot as usize] = WANTED;
                    new_rows.push(row);
                    new_slots.push(slot);
                }
            }
        }
        for (slot, group) in new_slots.into_iter().zip(find(source, &new_rows)?) {
            self.table[slot as usize] = group;
        }
        Ok(kernel::look_up(&self.table, &slots))
    }

    pub fn memory(&self) -> usize {
        size_of_val(&self.table[..])
    }
}
