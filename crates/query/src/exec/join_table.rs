//! The rows of a join's held side, by their keys.

use bitsift_value::{Column, Result};

use crate::aggregate::{ABSENT, KeyTable, TextIds};
use crate::expr::STRIP;
use crate::runtime::{Claim, Runtime};

pub(super) struct JoinTable {
    keys: KeyTable,
    /// The rows, key by key, and where those of each key start.
    rows: Vec<u32>,
    starts: Vec<u32>,
    _claim: Claim,
}

impl JoinTable {
    /// For those `rows` of `keys`. With no keys, they all match every row.
    pub fn new(keys: &[Column], rows: Vec<u32>, runtime: &Runtime) -> Result<JoinTable> {
        let most_slots = runtime.budget.most_slots(rows.len() as u64);
        let mut table = KeyTable::new(keys.iter().map(|key| key.data_type).collect(), most_slots);
        let (mut numbers, mut claim) = (Vec::with_capacity(rows.len()), runtime.budget.claim());
        for strip in rows.chunks(16 * STRIP) {
            runtime.check()?;
            numbers.extend(
                table.insert(
                    &keys.iter().map(|key| key.take(strip)).collect::<Vec<_>>(),
                    strip.len(),
                ),
            );
            claim.set(table.memory() + 12 * numbers.len())?;
        }
        if table.len() == rows.len() {
            return Ok(JoinTable { keys: table, rows, starts: Vec::new(), _claim: claim });
        }
        let mut starts = vec![0u32; table.len() + 1];
        numbers.iter().for_each(|&number| starts[number as usize] += 1);
        (1..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        let mut sorted = vec![0; rows.len()];
        for (&number, &row) in numbers.iter().zip(&rows).rev() {
            starts[number as usize] -= 1;
            sorted[starts[number as usize] as usize] = row;
        }
        Ok(JoinTable { keys: table, rows: sorted, starts, _claim: claim })
    }

    /// The number of distinct keys.
    pub fn len(&self) -> usize {
        self.keys.len()
    }

    pub fn is_unique(&self) -> bool {
        self.starts.is_empty()
    }

    /// The number of each row's key, or [`ABSENT`].
    pub fn find(&self, keys: &[Column], rows: usize, text_ids: &mut TextIds) -> Vec<u32> {
        self.keys.find(keys, rows, text_ids)
    }

    /// If each key has one row: the places in `numbers` that have a key, and the row of each.
    pub fn unique_matches(&self, numbers: &[u32]) -> (Vec<u32>, Vec<u32>) {
        let (mut places, mut count) = (vec![0; numbers.len()], 0);
        for (place, &number) in (0..).zip(numbers) {
            places[count] = place;
            count += usize::from(number != ABSENT);
        }
        places.truncate(count);
        let rows =
            places.iter().map(|&place| self.rows[numbers[place as usize] as usize]).collect();
        (places, rows)
    }

    /// The rows that have a key.
    #[inline]
    pub fn rows(&self, number: u32) -> &[u32] {
        let at = number as usize;
        match number {
            ABSENT => &[],
            _ if self.is_unique() => &self.rows[at..=at],
            _ => &self.rows[self.starts[at] as usize..self.starts[at + 1] as usize],
        }
    }
}
