//! From codes to columns of values.

use std::collections::hash_map::Entry;

use bitsift_bitmap::kernel;
use bitsift_value::{Column, DataType, Result, Strings, float_key};
use bytemuck::Zeroable;
use foldhash::HashMapExt;

use super::coding::unscale;
use super::{Codes, Coding, ColumnReader};

impl Codes {
    /// Whether each of `rows` is NULL; empty if none can be.
    pub fn nulls_at(&self, rows: &[u32]) -> Vec<bool> {
        if self.present.is_empty() { Vec::new() } else { map_at(&self.present, rows, |it| !it) }
    }

    /// `step` of the code of each of `rows`.
    #[inline]
    pub fn map<T: Zeroable>(&self, rows: &[u32], step: impl Fn(u64) -> T) -> Vec<T> {
        map_at(&self.codes, rows, step)
    }
}

#[inline]
fn map_at<A: Copy, B: Zeroable>(all: &[A], rows: &[u32], step: impl Fn(A) -> B) -> Vec<B> {
    match kernel::as_run(rows) {
        Some(run) => kernel::map(&all[run], step),
        None => rows.iter().map(|&row| step(all[row as usize])).collect(),
    }
}

impl ColumnReader {
    /// The values of those of `codes` that are at `rows`.
    pub fn decode(&self, data_type: DataType, codes: &Codes, rows: &[u32]) -> Result<Column> {
        let is_narrow = |code| self.key(code).is_ok_and(|key| i64::try_from(key).is_ok());
        let keys = match self.header.coding {
            _ if data_type.has_bytes() => return self.decode_texts(data_type, codes, rows),
            Coding::Offset { base, step } if is_narrow(0) && is_narrow(self.header.max_code) => {
                let (base, step) = (base as i64, step as u64);
                codes.map(rows, move |code| base.wrapping_add_unsigned(code.wrapping_mul(step)))
            }
            Coding::Scaled { base, step, decimals } => {
                let units = move |code: u64| base.wrapping_add_unsigned(code.wrapping_mul(step));
                codes.map(rows, move |code| float_key(unscale(units(code), decimals)) as i64)
            }
            _ => {
                let (mut column, mut decoder) =
                    (Column::new(data_type, rows.len()), self.decoder());
                for &row in rows {
                    column.push(decoder.cell(codes.get(row as usize))?);
                }
                return Ok(column);
            }
        };
        Ok(Column::from_keys(data_type, keys, codes.nulls_at(rows)))
    }

    /// A text that many rows share is decoded and stored once.
    fn decode_texts(&self, data_type: DataType, codes: &Codes, rows: &[u32]) -> Result<Column> {
        let (mut strings, mut ids) = (Strings::default(), Vec::with_capacity(rows.len()));

        let are_distinct =
            rows.is_sorted_by(|&a, &b| codes.codes[a as usize] < codes.codes[b as usize]);
        let most_known =
            if are_distinct { 0 } else { self.code_count().min(rows.len() as u128) as usize };
        let (mut decoder, mut known) =
            (self.decoder(), foldhash::HashMap::with_capacity(most_known));
        for &row in rows {
            ids.push(match codes.get(row as usize) {
                None => 0,
                Some(code) if are_distinct => strings.push(decoder.text(code)?),
                Some(code) => match known.entry(code) {
                    Entry::Occupied(known) => *known.get(),
                    Entry::Vacant(new) => *new.insert(strings.push(decoder.text(code)?)),
                },
            });
        }
        Ok(Column::from_texts(data_type, strings, ids, codes.nulls_at(rows)))
    }
}
