//! From codes to columns of values.

use bitsift_bitmap::kernel;
use bitsift_value::{Column, DataType, Result, Strings, float_key};
use bytemuck::Zeroable;

use super::coding::unscale;
use super::{Codes, Coding, ColumnReader};

const TEXTS_AHEAD: usize = 6;
const MOST_RESERVED_BYTES: usize = 4 << 20;
const NEAR_CODES: u64 = 4;

impl Codes {
    /// The codes of `rows`, of which a column has `count`, each once. And each row's place among those; a
    /// NULL's is 0.
    pub fn distinct(&self, rows: &[u32], count: u128) -> (Vec<u64>, Vec<u32>) {
        if self.present.is_empty()
            && rows.is_sorted_by(|&a, &b| self.codes[a as usize] < self.codes[b as usize])
        {
            return (self.map(rows, |code| code), (0..rows.len() as u32).collect());
        }
        // Open addressing, in slots that hold a place plus one. Few codes are their own hashes.
        let bits = (2 * count.min(rows.len() as u128)).max(2).next_power_of_two().ilog2();
        let factor = if count <= 1 << bits { 1 << (64 - bits) } else { 0x9e37_79b9_7f4a_7c15 };
        let (mut slots, mut distinct) = (vec![0u32; 1 << bits], Vec::new());
        let place = |&row: &u32| {
            let Some(code) = self.get(row as usize) else { return 0 };
            // A code past the last is damage, which decoding will report.
            let code = code.min(count as u64);
            let mut slot = (code.wrapping_mul(factor) >> (64 - bits)) as usize;
            loop {
                match slots[slot].checked_sub(1) {
                    Some(place) if distinct[place as usize] == code => return place,
                    Some(_) => slot = (slot + 1) & (slots.len() - 1),
                    None => {
                        distinct.push(code);
                        slots[slot] = distinct.len() as u32;
                    }
                }
            }
        };
        let places = rows.iter().map(place).collect();
        (distinct, places)
    }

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
        let (distinct, ids) = codes.distinct(rows, self.code_count());
        let room = (self.text_bytes() as usize).saturating_add(1).saturating_mul(distinct.len());
        let mut strings = Strings::with_capacity(distinct.len(), room.min(MOST_RESERVED_BYTES));
        let mut decoder = self.decoder();
        // Texts that lie close together are loaded ahead by the CPU itself.
        let is_near = |a: &u64, b: &u64| b.wrapping_sub(*a) <= NEAR_CODES;
        let ahead = if distinct.is_sorted_by(is_near) { distinct.len() } else { TEXTS_AHEAD };
        for (at, &code) in distinct.iter().enumerate() {
            let code_at = |at: usize| distinct.get(at).copied();
            decoder.prefetch(code_at(at + ahead), code_at(at + 2 * ahead))?;
            strings.push(decoder.text(code)?);
        }
        Ok(Column::from_texts(data_type, strings, ids, codes.nulls_at(rows)))
    }
}
