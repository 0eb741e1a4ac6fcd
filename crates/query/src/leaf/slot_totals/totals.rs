//! Adds one block at a time to the totals of a segment's slots, in whichever way is least work.

use std::sync::Arc;

use bitsift_bitmap::{BLOCK_BYTES, Block, kernel};
use bitsift_store::{ColumnReader, Layout};
use bitsift_value::Result;

use super::slots::{Finder, Slots, with_finder};
use crate::aggregate::sum_codes;
use crate::expr::DECODED_ROWS;
use crate::leaf::{Selection, Workspace, keep_present};

/// Costs in nanoseconds. A pass is over one stored bitmap.
const PASS_COST: u64 = 350;
const CONTAINER_COST: u64 = 40;
const MEMBERS_A_NANOSECOND: u64 = 2;
const PACKED_ROW_COST: u64 = 1;
const SLICED_ROW_COST: u64 = 2;
/// The slices that comparing with a range reads.
const COMPARED_SLICES: u32 = 12;
/// Fewer rows are each asked whether they are NULL.
const FEW_ROWS: u32 = 256;
pub(super) const NO_ROW: u32 = u32::MAX;

/// What is read of one segment.
pub(super) struct Inputs {
    pub key: Arc<ColumnReader>,
    pub slots: Slots,
    /// The column whose codes are summed.
    pub measure: Option<Arc<ColumnReader>>,
    /// Whether each slot's first row is wanted.
    pub is_ordered: bool,
}

/// Each list has an entry for each slot, or is empty if it is not wanted.
pub(super) struct Totals {
    pub rows: Vec<u32>,
    /// Counted from the segment's start.
    pub first_rows: Vec<u32>,
    /// Of the measure: the sum of its codes, and the rows in which it is NULL.
    pub sums: Vec<u64>,
    pub nulls: Vec<u32>,
}

impl Totals {
    pub fn new(Inputs { slots, measure, is_ordered, .. }: &Inputs) -> Totals {
        let length = |is_wanted: bool| if is_wanted { slots.count + 1 } else { 0 };
        Totals {
            rows: vec![0; length(true)],
            first_rows: vec![NO_ROW; length(*is_ordered)],
            sums: vec![0; length(measure.is_some())],
            nulls: vec![0; length(measure.as_ref().is_some_and(|it| it.nulls() > 0))],
        }
    }

    pub fn absorb(&mut self, other: &Totals) {
        self.rows.iter_mut().zip(&other.rows).for_each(|(own, other)| *own += other);
        self.sums.iter_mut().zip(&other.sums).for_each(|(own, other)| *own += other);
        self.nulls.iter_mut().zip(&other.nulls).for_each(|(own, other)| *own += other);
        let first_rows = self.first_rows.iter_mut().zip(&other.first_rows);
        first_rows.for_each(|(own, &other)| *own = other.min(*own));
    }

    /// Blocks must come in order.
    pub fn add(
        &mut self,
        inputs: &Inputs,
        selection: &mut Selection,
        work: &mut Workspace,
    ) -> Result<()> {
        let (Inputs { key, slots, .. }, block) = (inputs, selection.block);
        if let Some(present) = key.present(block)?
            && (selection.count >= FEW_ROWS
                || selection.members().iter().any(|&row| !present.contains(row)))
        {
            work.with_selection(|nulls, work| {
                nulls.copy_from(selection);
                nulls.narrow(|rows| {
                    present.remove_from(rows);
                    Ok(true)
                })?;
                self.add_to(slots.count, inputs, nulls, work)
            })?;
            selection.narrow(|rows| keep_present(key, block, rows, work))?;
        }
        let zone = key.zone(block);
        let (first, last) = (slots.of(zone.min), slots.of(zone.max));
        if first == last || selection.count == 0 {
            return self.add_to(first, inputs, selection, work);
        }
        let row_cost = |it: &ColumnReader| match it.header.packed {
            Some(_) => PACKED_ROW_COST,
            None => SLICED_ROW_COST,
        };
        let measure = inputs.measure.as_deref();
        let by_rows =
            u64::from(selection.count) * (row_cost(key) + measure.map_or(0, |it| 1 + row_cost(it)));
        let to_sum = measure.map_or(0, |it| PASS_COST * u64::from(2 + it.bits_read(block)));
        let (parts, compared) =
            ((last - first + 1) as u64, key.bits_read(block).min(COMPARED_SLICES));
        if key.header.layout == Layout::Equality
            && parts * (CONTAINER_COST + to_sum) < by_rows
            && bins_cost(key, selection) + to_sum * key.header.bins.len() as u64 <= by_rows
        {
            self.add_bins(inputs, selection, work)
        } else if parts * (PASS_COST * u64::from(2 + compared) + to_sum) < by_rows {
            (first..=last).try_for_each(|slot| {
                work.with_selection(|part, work| {
                    part.copy_from(selection);
                    let between = |rows: &mut Block| {
                        key.keep_between(block, slots.codes(slot), rows, &mut work.slicer)
                            .map(|()| true)
                    };
                    part.narrow(between)?;
                    self.add_to(slot, inputs, part, work)
                })
            })
        } else if let Some(measure) = measure {
            self.add_measured_rows(inputs, measure, selection, work)
        } else {
            self.count_rows(inputs, selection, work)
        }
    }

    /// All the selected rows are in one `slot`.
    fn add_to(
        &mut self,
        slot: usize,
        inputs: &Inputs,
        selection: &Selection,
        work: &mut Workspace,
    ) -> Result<()> {
        if selection.count == 0 {
            return Ok(());
        }
        self.rows[slot] += selection.count;
        if inputs.is_ordered && self.first_rows[slot] >= block_start(selection) {
            let first = block_start(selection) + u32::from(selection.rows().first().unwrap_or(0));
            self.first_rows[slot] = first.min(self.first_rows[slot]);
        }
        if let Some(measure) = &inputs.measure {
            let (values, sum) = sum_codes(measure, selection, work)?;
            self.sums[slot] += sum as u64;
            self.nulls.get_mut(slot).into_iter().for_each(|it| *it += selection.count - values);
        }
        Ok(())
    }

    /// By the bitmap of each value.
    fn add_bins(
        &mut self,
        inputs: &Inputs,
        selection: &Selection,
        work: &mut Workspace,
    ) -> Result<()> {
        let (key, block) = (&*inputs.key, selection.block);
        for (at, bin) in key.header.bins.iter().enumerate() {
            let slot = inputs.slots.of(bin.first);
            let is_met = !inputs.is_ordered || self.first_rows[slot] < block_start(selection);
            if is_met && inputs.measure.is_none() {
                self.rows[slot] += match selection.is_whole() {
                    true => key.bin_members(at, block)?,
                    false => key.bin_rows(at, block)?.count_in(selection.rows()),
                };
                continue;
            }
            let own = key.bin_rows(at, block)?;
            if inputs.measure.is_none() && own.count_in(selection.rows()) == 0 {
                continue;
            }
            work.with_selection(|part, work| {
                part.copy_from(selection);
                part.narrow(|rows| Ok(work.with_block(|spare, _| rows.and(own.expand(spare)))))?;
                self.add_to(slot, inputs, part, work)
            })?;
        }
        Ok(())
    }

    fn count_rows(
        &mut self,
        inputs: &Inputs,
        selection: &mut Selection,
        work: &mut Workspace,
    ) -> Result<()> {
        let (key, block, start) = (&*inputs.key, selection.block, block_start(selection));
        let (counts, first_rows) = (&mut self.rows[..], &mut self.first_rows[..]);
        let (members, buffers) = (selection.members(), (&mut work.slicer, &mut work.codes.codes));
        with_finder!(inputs.slots, slot_of => match inputs.is_ordered {
            true => key.for_each_code(block, members, buffers, move |row, code| {
                let slot = slot_of(code);
                let Some(count) = counts.get_mut(slot) else { return };
                if *count == 0 {
                    std::hint::cold_path();
                    first_rows[slot] = start + u32::from(row);
                }
                *count += 1;
            }),
            false => key.for_each_code(block, members, buffers, move |_, code| {
                counts.get_mut(slot_of(code)).into_iter().for_each(|count| *count += 1)
            }),
        })
    }

    fn add_measured_rows(
        &mut self,
        inputs: &Inputs,
        measure: &ColumnReader,
        selection: &mut Selection,
        Workspace { slicer, codes, .. }: &mut Workspace,
    ) -> Result<()> {
        let (block, start, last) = (selection.block, block_start(selection), inputs.slots.count);
        let Totals { rows, first_rows, sums, nulls } = self;
        for members in selection.members().chunks(DECODED_ROWS) {
            inputs.key.gather_codes(block, members, slicer, &mut codes.codes)?;
            let slots = with_finder!(inputs.slots, slot_of => {
                kernel::map_lookups(&codes.codes, move |code| slot_of(code).min(last) as u32)
            });
            measure.gather(block, members, slicer, codes)?;
            for ((&slot, code), &is_present) in
                slots.iter().zip(&mut codes.codes).zip(&codes.present)
            {
                nulls[slot as usize] += u32::from(!is_present);
                *code *= u64::from(is_present);
            }
            let (rows, sums) = (&mut rows[..=last], &mut sums[..=last]);
            for ((&slot, &code), &row) in slots.iter().zip(&codes.codes).zip(members) {
                let slot = slot as usize;
                if inputs.is_ordered && rows[slot] == 0 {
                    first_rows[slot] = start + u32::from(row);
                }
                rows[slot] += 1;
                sums[slot] += code;
            }
        }
        Ok(())
    }
}

fn block_start(selection: &Selection) -> u32 {
    (selection.block * bitsift_bitmap::BLOCK_BITS) as u32
}

/// That of counting the selected rows in each value's bitmap.
fn bins_cost(key: &ColumnReader, selection: &Selection) -> u64 {
    let blocks = key.header.zones.len() as u64;
    let cost = |rows: u32| match u64::from(rows) / blocks {
        _ if selection.is_whole() => 0,
        members if members >= BLOCK_BYTES as u64 / 8 => PASS_COST,
        members => members / MEMBERS_A_NANOSECOND,
    };
    key.header.bins.iter().map(|bin| CONTAINER_COST + cost(bin.rows)).sum()
}
