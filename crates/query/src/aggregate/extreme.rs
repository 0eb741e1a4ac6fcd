//! `min` and `max`. Codes are compared, and only one that beats its segment's best is decoded.

use std::cmp::Ordering;

use bitsift_store::Decoder;
use bitsift_value::{Cell, Datum, Result};

use super::accumulator::StoredColumn;
use super::slide::slide;
use crate::leaf::{Selection, Workspace, keep_present};

#[derive(Clone, Default)]
struct Best {
    value: Datum,
    /// The best code so far in a segment, with that segment's number.
    code: Option<(usize, u64)>,
}

pub(crate) struct Extremes {
    /// How a better value compares with a worse one.
    better: Ordering,
    groups: Vec<Best>,
    text_bytes: usize,
}

impl Extremes {
    pub fn new(better: Ordering) -> Self {
        Extremes { better, groups: Vec::new(), text_bytes: 0 }
    }

    pub fn grow(&mut self, groups: usize) {
        self.groups.resize(groups, Best::default());
    }

    #[inline]
    fn to_beat(&self, group: usize, segment: usize) -> Option<u64> {
        self.groups[group].code.filter(|&(seen_in, _)| seen_in == segment).map(|(_, code)| code)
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
            self.groups[group].code = Some((segment, code));
            self.offer(group, decoder.cell(Some(code))?);
        }
        Ok(())
    }

    pub fn offer(&mut self, group: usize, cell: Cell) {
        let best = &mut self.groups[group].value;
        if cell != Cell::Null && (*best == Datum::Null || cell.cmp(&best.cell()) == self.better) {
            let length = |cell| if let Cell::Text(text) = cell { text.len() } else { 0 };
            self.text_bytes = self.text_bytes + length(cell) - length(best.cell());
            *best = cell.into();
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
            let slices = reader.slices(block);
            if let Some(best) = to_beat {
                work.slicer.keep_between(
                    &slices,
                    if is_max { best + 1..=bound } else { bound..=best - 1 },
                    rows,
                )?;
            }
            rows.first().map(|_| work.slicer.nth(&slices, rows, 0, is_max)).transpose()
        };
        let code = if selection.is_whole() { Some(bound) } else { work.with_block(search)? };
        code.map_or(Ok(()), |code| {
            self.offer_code(group, input.segment, code, &mut reader.decoder())
        })
    }

    /// See [`slide`].
    pub fn slide(&self, frames: &[std::ops::Range<u32>]) -> Extremes {
        let cells: Vec<Cell> = self.groups.iter().map(|it| it.value.cell()).collect();
        let best = slide(&cells, frames, Cell::Null, |best, &cell| {
            if cell != Cell::Null && (*best == Cell::Null || cell.cmp(best) == self.better) {
                *best = cell;
            }
        });
        let groups = best.into_iter().map(|cell| Best { value: cell.into(), code: None });
        Extremes { groups: groups.collect(), ..Extremes::new(self.better) }
    }

    pub fn value(&self, group: usize) -> Cell<'_> {
        self.groups[group].value.cell()
    }

    pub fn memory(&self) -> usize {
        self.groups.len() * size_of::<Best>() + self.text_bytes
    }
}
