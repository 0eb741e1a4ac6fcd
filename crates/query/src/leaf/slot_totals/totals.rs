//! Adds one block at a time to the totals of a segment's slots, in whichever way is least work.

use std::sync::Arc;

use bitsift_bitmap::{BLOCK_BYTES, Block};
use bitsift_store::{Codes, ColumnReader, Layout};
use bitsift_value::Result;

use crate::aggregate::sum_codes;
use crate::leaf::slots::{Finder, Slots, with_finder};
use crate::selection::{Selection, Workspace, keep_present};

/// Costs in nanoseconds. A pass is over one stored bitmap.
const PASS_COST: u64 = 450;
const CONTAINER_COST: u64 = 60;
const MEMBER_COST: u64 = 1;
const PACKED_ROW_COST: u64 = 1;
const SLICED_ROW_COST: u64 = 2;
/// The slices that comparing with a range reads.
const COMPARED_SLICES: u32 = 12;
/// Fewer rows are each asked whether they are NULL.
const FEW_ROWS: u32 = 256;
const ROWS_A_CHECKED_SLOT: usize = 4;
const NO_ROW: u32 = u32::MAX;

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
    /// Whether the last block that was asked at each row had no new slot.
    is_settled: bool,
}

impl Totals {
    pub fn new(Inputs { slots, measure, is_ordered, .. }: &Inputs) -> Totals {
        let length = |is_wanted: bool| if is_wanted { slots.count + 1 } else { 0 };
        Totals {
            rows: vec![0; length(true)],
            first_rows: vec![NO_ROW; length(*is_ordered)],
            sums: vec![0; length(measure.is_some())],
            nulls: vec![0; length(measure.as_ref().is_some_and(|it| it.nulls() > 0))],
            is_settled: false,
        }
    }

    pub fn absorb(&mut self, other: &Totals) {
        self.rows.iter_mut().zip(&other.rows).for_each(|(own, other)| *own += other);
        self.sums.iter_mut().zip(&other.sums).for_each(|(own, other)| *own += other);
        self.nulls.iter_mut().zip(&other.nulls).for_each(|(own, other)| *own += other);
        let first_rows = self.first_rows.iter_mut().zip(&other.first_rows);
        first_rows.for_each(|(own, &other)| *own = other.min(*own));
    }

    /// Takes away the rows of `other`, which are among its own.
    pub fn remove(&mut self, other: &Totals) {
        self.rows
            .iter_mut()
            .zip(&other.rows)
            .for_each(|(own, &other)| *own = own.saturating_sub(other));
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
        let (Inputs { key, slots, is_ordered, .. }, start) = (inputs, block_start(selection));
        // Looking for new slots afterwards is quicker than asking at each row, once they are rare.
        let looks_afterwards =
            self.is_settled && ROWS_A_CHECKED_SLOT * slots.count <= selection.count as usize;
        let (rows, most) = ((selection.block, selection.members()), slots.most());
        let Workspace { slicer, codes: Codes { codes, .. }, .. } = work;
        let (counts, first_rows) = (&mut self.rows[..], &mut self.first_rows[..]);
        let step = u32::from(*is_ordered && !looks_afterwards);
        if step == 0 {
            let counts = &mut *counts;
            let buffers = (&mut *slicer, &mut *codes);
            with_finder!(slots, slot_of => {
                key.for_each_code(rows, most, buffers, move |_, code| counts[slot_of(code)] += 1)
            })?;
        }
        let is_new = |(&count, &first): (&u32, &u32)| count > 0 && first == NO_ROW;
        if step == 1 || counts.iter().zip(&*first_rows).any(is_new) {
            self.is_settled = true;
            let (is_settled, buffers) = (&mut self.is_settled, (slicer, codes));
            with_finder!(slots, slot_of => key.for_each_code(rows, most, buffers, move |row, code| {
                let slot = slot_of(code);
                if first_rows[slot] == NO_ROW {
                    std::hint::cold_path();
                    (first_rows[slot], *is_settled) = (start + u32::from(row), false);
                }
                counts[slot] += step;
            }))?;
        }
        Ok(())
    }

    fn add_measured_rows(
        &mut self,
        inputs: &Inputs,
        measure: &ColumnReader,
        selection: &mut Selection,
        work: &mut Workspace,
    ) -> Result<()> {
        let (block, start) = (selection.block, block_start(selection));
        let (members, most) = (selection.members(), inputs.slots.most());
        let mut slots = vec![0u32; members.len()];
        let (mut places, buffers) = (slots.iter_mut(), (&mut work.slicer, &mut work.codes.codes));
        with_finder!(inputs.slots, slot_of => {
            inputs.key.for_each_code((block, members), most, buffers, move |_, code| {
                let Some(place) = places.next() else { return };
                *place = slot_of(code) as u32;
            })
        })?;
        let Totals { rows, first_rows, sums, nulls, .. } = self;
        if inputs.is_ordered {
            for (&slot, &row) in slots.iter().zip(members) {
                if first_rows[slot as usize] == NO_ROW {
                    std::hint::cold_path();
                    first_rows[slot as usize] = start + u32::from(row);
                }
            }
        }
        let (length, most) = (rows.len(), measure.header.max_code);
        let (rows, sums, mut slots) = (&mut rows[..], &mut sums[..length], slots.iter());
        work.with_block(|spare, work| {
            let buffers = (&mut work.slicer, &mut work.codes.codes);
            let Some(present) = measure.present(block)? else {
                return measure.for_each_code((block, members), most, buffers, move |_, code| {
                    let Some(&slot) = slots.next() else { return };
                    rows[slot as usize] += 1;
                    sums[slot as usize] += code;
                });
            };
            let (present, nulls) = (present.expand(spare), &mut nulls[..length]);
            measure.for_each_code((block, members), most, buffers, move |row, code| {
                let Some(&slot) = slots.next() else { return };
                let is_present = present[usize::from(row / 8)] >> (row % 8) & 1;
                rows[slot as usize] += 1;
                nulls[slot as usize] += u32::from(1 - is_present);
                sums[slot as usize] += code * u64::from(is_present);
            })
        })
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
        members => members * MEMBER_COST,
    };
    key.header.bins.iter().map(|bin| CONTAINER_COST + cost(bin.rows)).sum()
}
