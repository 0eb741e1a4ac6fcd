//! `count(*)` grouped by one column, from how many selected rows have each of its codes.

use bitsift_store::{ColumnReader, Layout};
use bitsift_value::Result;

use super::group_keys::SegmentKeys;
use super::selection::{Selection, Workspace};
use crate::aggregate::Groups;

/// Looking up the size of a bitmap takes as long as decoding so many rows.
const ROWS_A_BITMAP: usize = 16;

/// Whether a block has enough rows to pay for going through all the codes.
pub(super) fn pay(keys: &SegmentKeys, selection: &Selection) -> bool {
    keys.sole().is_some_and(|key| key.reader.header.max_code < selection.count.into())
}

/// Whether the sizes of the column's bitmaps are the counts.
pub(super) fn are_stored(keys: &SegmentKeys, selection: &Selection) -> bool {
    let are_stored = |reader: &ColumnReader| {
        matches!(reader.header.layout, Layout::Equality | Layout::Wah)
            && reader.header.bins.len() * ROWS_A_BITMAP <= selection.count as usize
    };
    selection.is_whole() && keys.sole().is_some_and(|key| are_stored(&key.reader))
}

pub(super) fn add(
    keys: &mut SegmentKeys,
    selection: &mut Selection,
    groups: &mut Groups,
    work: &mut Workspace,
) -> Result<()> {
    let Some(reader) = keys.sole().map(|key| key.reader.clone()) else { return Ok(()) };
    let (block, first_row, last) = (selection.block, selection.first_row, reader.header.max_code);
    let Workspace { slicer, codes, .. } = work;
    let is_decoded = !are_stored(keys, selection);
    // NULL has the slot after the codes.
    let slot = |code: Option<u64>| code.map_or(last + 1, |code| code.min(last)) as usize;
    let mut counts = vec![0u32; slot(None) + 1];
    if is_decoded {
        reader.gather(block, selection.members(), slicer, codes)?;
        match &codes.present[..] {
            [] => codes.codes.iter().for_each(|&code| counts[slot(Some(code))] += 1),
            _ => (0..codes.codes.len()).for_each(|at| counts[slot(codes.get(at))] += 1),
        }
    } else {
        for (at, bin) in reader.header.bins.iter().enumerate() {
            counts[slot(Some(bin.first))] = reader.bin_members(at, block)?;
        }
        counts[slot(None)] = selection.count.saturating_sub(reader.zone(block).present);
    }
    let (mut new, group_of) = (Vec::new(), keys.groups_of_codes());
    for (code, &count) in (0..=last).map(Some).chain([None]).zip(&counts) {
        match group_of(code) {
            Some(group) => groups.add_count(group, count.into()),
            None => new.extend((count > 0).then_some(code)),
        }
    }
    drop(group_of);
    if new.is_empty() {
        return Ok(());
    } else if !is_decoded {
        reader.gather(block, selection.members(), slicer, codes)?;
    }
    let mut first_rows = vec![0; counts.len()];
    for (at, &row) in selection.members().iter().enumerate().rev() {
        first_rows[slot(codes.get(at))] = first_row + u64::from(row);
    }
    let new: Vec<_> = new.into_iter().map(|code| (code, first_rows[slot(code)])).collect();
    for (group, (code, _)) in keys.meet_codes(&new, groups)?.into_iter().zip(new) {
        groups.add_count(group, counts[slot(code)].into());
    }
    Ok(())
}
