//! From a segment's rows to their groups. Where the keys' columns have few combinations of codes,
//! the keys are computed only for the first row of each.

use bitsift_bitmap::kernel;
use bitsift_store::Codes;
use bitsift_value::Result;

use super::selection::Selection;
use crate::aggregate::Groups;
use crate::aggregate::StoredColumn;
use crate::expr::{BlockRows, Expr, Source, Uses, evaluate, evaluate_codes};

/// Up to this many combinations, a plain table has a slot for each; more with text, which takes
/// longer to decode than a slot does to miss the cache.
const MOST_SLOTS: u128 = 1 << 18;
const MOST_SLOTS_FOR_TEXT: u128 = 1 << 23;
/// In the table: a combination whose group is being looked for.
const WANTED: u32 = u32::MAX;

pub(super) struct SegmentKeys {
    keys: Vec<Expr>,
    /// The columns that the keys read.
    inputs: Vec<StoredColumn>,
    /// For each combination of codes met, its group plus one; empty if they are too many.
    table: Vec<u32>,
}

/// A column's digit in a combination is 0 for NULL, and its code plus one otherwise.
fn radix(input: &StoredColumn) -> u128 {
    u128::from(input.reader.header.max_code) + 2
}

fn are_known(groups: &[u32]) -> bool {
    groups.iter().fold(0, |all, group| all | group) != u32::MAX
}

impl SegmentKeys {
    pub fn new(keys: Vec<Expr>, inputs: Vec<StoredColumn>) -> Self {
        let is_costly = keys.iter().any(|key| key.data_type.has_bytes());
        let most = if is_costly { MOST_SLOTS_FOR_TEXT } else { MOST_SLOTS };
        let slots = inputs
            .iter()
            .map(radix)
            .try_fold(1, u128::checked_mul)
            .filter(|_| !keys.iter().any(Expr::is_volatile));
        let table = vec![0; slots.filter(|&slots| slots <= most).unwrap_or(0) as usize];
        SegmentKeys { keys, inputs, table }
    }

    /// The column that the keys read, if there is exactly one and it has few codes.
    pub fn sole(&self) -> Option<&StoredColumn> {
        self.inputs.first().filter(|_| self.inputs.len() == 1 && !self.table.is_empty())
    }

    /// The group of all selected rows, if the block's least and greatest values show that it is
    /// one: the month of a sorted column, say.
    pub fn group_of_block(
        &self,
        selection: &Selection,
        groups: &mut Groups,
    ) -> Result<Option<u32>> {
        let mut keys = Vec::new();
        for key in &self.keys {
            let input = self
                .inputs
                .iter()
                .find(|input| key.uses == Uses::Column(input.column) && key.is_rising());
            let Some(reader) =
                input.map(|it| &it.reader).filter(|it| !it.has_nulls(selection.block))
            else {
                return Ok(None);
            };
            let zone = reader.zone(selection.block);
            if zone.min != zone.max && key.as_column().is_some() {
                return Ok(None);
            }
            match evaluate_codes(key, reader, [Some(zone.min), Some(zone.max)].into_iter()) {
                Ok(ends) if ends.cell(0) == ends.cell(1) && !ends.is_null(0) => {
                    keys.push(ends.take(&[0]))
                }
                _ => return Ok(None),
            }
        }
        Ok(Some(groups.find(&keys, |_| selection.first())[0]))
    }

    /// The group for a code of the sole column, if it has been met.
    #[inline]
    pub fn group_of_code(&self, code: Option<u64>) -> Option<u32> {
        self.table[self.slot_of(code)].checked_sub(1)
    }

    #[inline]
    fn slot_of(&self, code: Option<u64>) -> usize {
        code.map_or(0, |code| code.min(self.table.len() as u64 - 2) as usize + 1)
    }

    /// Finds the groups for new codes of the sole column, given each with its first row.
    pub fn meet_codes(
        &mut self,
        codes: &[(Option<u64>, u64)],
        groups: &mut Groups,
    ) -> Result<Vec<u32>> {
        let values = |key| evaluate_codes(key, &self.inputs[0].reader, codes.iter().map(|it| it.0));
        let keys = self.keys.iter().map(values).collect::<Result<Vec<_>>>()?;
        let found = groups.find(&keys, |_| u64::MAX);
        for (&(code, first_row), &group) in codes.iter().zip(&found) {
            groups.lower_first_row(group, first_row);
            let slot = self.slot_of(code);
            self.table[slot] = group + 1;
        }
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
        if let [input] = &self.inputs[..]
            && let Some(found) = self.known_groups(source.codes(input.column)?, rows)
        {
            return Ok(found);
        }
        let mut slots = vec![0; rows.len()];
        for input in &self.inputs {
            let (codes, radix) = (source.codes(input.column)?, radix(input) as u32);
            let digit = move |code: u64| (code as u32).min(radix - 2) + 1;
            let mut digits = codes.map(rows, digit);
            kernel::fill_marked(&mut digits, &codes.nulls_at(rows), 0);
            slots = kernel::map_pairs(&slots, &digits, move |slot: u32, digit| {
                (slot * radix + digit, false)
            })
            .0;
        }
        // Nearly all combinations are soon known.
        let found: Vec<u32> =
            slots.iter().map(|&slot| self.table[slot as usize].wrapping_sub(1)).collect();
        if are_known(&found) {
            return Ok(found);
        }
        let (mut new_rows, mut new_slots) = (Vec::new(), Vec::new());
        for (&slot, &row) in slots.iter().zip(rows) {
            if self.table[slot as usize] == 0 {
                self.table[slot as usize] = WANTED;
                new_rows.push(row);
                new_slots.push(slot);
            }
        }
        for (slot, group) in new_slots.into_iter().zip(find(source, &new_rows)?) {
            self.table[slot as usize] = group + 1;
        }
        Ok(slots.into_iter().map(|slot| self.table[slot as usize] - 1).collect())
    }

    /// For a sole column, in one pass, unless a code is new.
    fn known_groups(&self, Codes { codes, present }: &Codes, rows: &[u32]) -> Option<Vec<u32>> {
        let table = present.is_empty().then_some(&self.table[1..])?;
        let known = |&row: &u32| table.get(codes[row as usize] as usize).map_or(0, |&known| known);
        Some(rows.iter().map(|row| known(row).wrapping_sub(1)).collect())
            .filter(|it: &Vec<u32>| are_known(it))
    }

    pub fn memory(&self) -> usize {
        size_of_val(&self.table[..])
    }
}
