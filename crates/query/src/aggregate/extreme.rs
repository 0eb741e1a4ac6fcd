//! `min` and `max`. Of a stored column, codes are compared, and only one that beats its segment's best
//! is decoded.

use std::cmp::Ordering;
use std::ops::Range;

use bitsift_store::Decoder;
use bitsift_value::{Cell, Column, DataType, Datum, Result};

use super::accumulator::StoredColumn;
use super::scatter::{FewGroups, for_each_state};
use super::slide::slide;
use crate::selection::{Selection, Workspace, keep_present};

/// Below the key of every value, and below its complement.
const NO_KEY: i128 = i128::MIN;

#[derive(Clone)]
pub(crate) struct Extremes {
    /// How a better value compares with a worse one.
    better: Ordering,
    best: Best,
    /// For the groups that have been offered codes, the best in a segment, with that segment's number.
    codes: Vec<Option<(usize, u64)>>,
}

/// The best value of each group.
#[derive(Clone)]
enum Best {
    /// The greatest key, or for `min` the greatest complement of one.
    Keys(Vec<i128>),
    /// With the length of their texts.
    Values(Vec<Datum>, usize),
}

impl Extremes {
    pub fn new(better: Ordering, data_type: DataType) -> Self {
        let best = match data_type.has_bytes() || data_type == DataType::Interval {
            true => Best::Values(Vec::new(), 0),
            false => Best::Keys(Vec::new()),
        };
        Extremes { better, best, codes: Vec::new() }
    }

    pub fn grow(&mut self, groups: usize) {
        match &mut self.best {
            Best::Keys(keys) => keys.resize(groups, NO_KEY),
            Best::Values(values, _) => values.resize(groups, Datum::Null),
        }
    }

    fn len(&self) -> usize {
        match &self.best {
            Best::Keys(keys) => keys.len(),
            Best::Values(values, _) => values.len(),
        }
    }

    /// What a key is XORed with, so that the best is the greatest.
    fn complement(&self) -> i128 {
        -i128::from(self.better.is_lt())
    }

    #[inline]
    fn to_beat(&self, group: usize, segment: usize) -> Option<u64> {
        (*self.codes.get(group)?).filter(|&(seen_in, _)| seen_in == segment).map(|(_, code)| code)
    }

    #[inline]
    pub fn offer_code(
        &mut self,
        group: usize,
        segment: usize,
        code: u64,
        decoder: &mut Decoder,
    ) -> Result<()> {
        if self.to_beat(group, segment).is_none_or(|best| code.cmp(&best) == self.better) {
            self.codes.resize(self.len(), None);
            self.codes[group] = Some((segment, code));
            self.offer(group, decoder.cell(Some(code))?);
        }
        Ok(())
    }

    #[inline]
    pub fn offer(&mut self, group: usize, cell: Cell) {
        let complement = self.complement();
        match &mut self.best {
            _ if cell == Cell::Null => {}
            Best::Keys(keys) => keys[group] = keys[group].max(cell.key() ^ complement),
            Best::Values(values, text_bytes) => {
                let best = &mut values[group];
                if *best == Datum::Null || cell.cmp(&best.cell()) == self.better {
                    *text_bytes = *text_bytes + cell.bytes().len() - best.cell().bytes().len();
                    *best = cell.into();
                }
            }
        }
    }

    /// Offers each of `values` to its group.
    pub fn offer_all(&mut self, values: &Column, groups: &[u32]) {
        let complement = self.complement();
        match (&mut self.best, values.narrow()) {
            (Best::Keys(best), Some(keys))
                if let Some(few) = FewGroups::new(groups, &[values.nulls()]) =>
            {
                for (group, _) in few.counts() {
                    let greatest = few.greatest(group, keys, complement as i64);
                    best[group as usize] = best[group as usize].max(greatest.into());
                }
            }
            (Best::Keys(best), Some(keys)) if !values.has_nulls() => {
                for_each_state(best, groups, |best, row| {
                    *best = (*best).max(i128::from(keys[row]) ^ complement)
                })
            }
            (Best::Keys(best), Some(keys)) => for_each_state(best, groups, |best, row| {
                let key = i128::from(keys[row]) ^ complement;
                *best =
                    (*best).max(std::hint::select_unpredictable(values.is_null(row), NO_KEY, key))
            }),
            _ => values.cells().zip(groups).for_each(|(cell, &it)| self.offer(it as usize, cell)),
        }
    }

    pub fn offer_block(
        &mut self,
        group: usize,
        input: &StoredColumn,
        selection: &Selection,
        work: &mut Workspace,
    ) -> Result<()> {
        let (reader, block, is_max) = (&*input.reader, selection.block, self.better.is_gt());
        let zone = reader.zone(block);
        let bound = if is_max { zone.max } else { zone.min };
        let to_beat = self.to_beat(group, input.segment);
        if zone.present == 0 || to_beat.is_some_and(|best| bound.cmp(&best) != self.better) {
            return Ok(());
        }
        let search = |rows: &mut bitsift_bitmap::Block, work: &mut Workspace| {
            *rows = *selection.rows();
            if !keep_present(reader, block, rows, work)? {
                return Ok(None);
            }
            if let Some(best) = to_beat {
                let better = if is_max { best + 1..=bound } else { bound..=best - 1 };
                reader.keep_between(block, better, rows, &mut work.slicer)?;
            }
            rows.first().map(|_| reader.nth(block, rows, (0, is_max), &mut work.slicer)).transpose()
        };
        let code = if selection.is_whole() { Some(bound) } else { work.with_block(search)? };
        code.map_or(Ok(()), |code| {
            self.offer_code(group, input.segment, code, &mut reader.decoder())
        })
    }

    /// See [`slide`].
    pub fn slide(&self, frames: &[Range<u32>]) -> Extremes {
        let best = match &self.best {
            Best::Keys(keys) => {
                Best::Keys(slide(keys, frames, NO_KEY, |best, &key| *best = key.max(*best)))
            }
            Best::Values(values, _) => {
                let cells: Vec<Cell> = values.iter().map(Datum::cell).collect();
                let best = slide(&cells, frames, Cell::Null, |best, &cell| {
                    if cell != Cell::Null && (*best == Cell::Null || cell.cmp(best) == self.better)
                    {
                        *best = cell;
                    }
                });
                Best::Values(best.into_iter().map(Datum::from).collect(), 0)
            }
        };
        Extremes { better: self.better, best, codes: Vec::new() }
    }

    #[inline]
    pub fn value(&self, group: usize) -> Cell<'_> {
        match &self.best {
            Best::Keys(keys) if keys[group] == NO_KEY => Cell::Null,
            Best::Keys(keys) => Cell::Key(keys[group] ^ self.complement()),
            Best::Values(values, _) => values[group].cell(),
        }
    }

    pub fn memory(&self) -> usize {
        size_of_val(&self.codes[..])
            + match &self.best {
                Best::Keys(keys) => size_of_val(&keys[..]),
                Best::Values(values, text_bytes) => size_of_val(&values[..]) + text_bytes,
            }
    }
}
