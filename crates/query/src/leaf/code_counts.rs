//! `count(*)`, with a `FILTER` or without, grouped by one column: from how many selected rows have each of its codes.

use bitsift_store::{ColumnReader, Layout};
use bitsift_value::Result;

use super::Filter;
use super::group_keys::SegmentKeys;
use super::refine::refine;
use crate::aggregate::Groups;
use crate::selection::{Selection, Workspace};

/// Looking up the size of a bitmap takes as long as decoding so many rows.
const ROWS_A_BITMAP: usize = 16;

/// Whether a block has enough rows to pay for going through all the codes.
pub(super) fn pay(keys: &SegmentKeys, selection: &Selection) -> bool {
    keys.sole().is_some_and(|key| key.reader.header.max_code < selection.count.into())
}

/// About how often [`add`] decodes each selected row.
pub(super) fn decodings(
    keys: &SegmentKeys,
    filters: &[Option<Filter>],
    selection: &Selection,
) -> f64 {
    let open = filters.iter().flatten().filter(|it| it.surely >> selection.block & 1 == 0);
    f64::from(u8::from(!are_stored(keys, selection))) + open.map(|it| it.share).sum::<f64>()
}

/// Whether the sizes of the column's bitmaps are the counts.
fn are_stored(keys: &SegmentKeys, selection: &Selection) -> bool {
    let are_stored = |reader: &ColumnReader| {
        matches!(reader.header.layout, Layout::Equality | Layout::Wah)
            && reader.header.bins.len() * ROWS_A_BITMAP <= selection.count as usize
    };
    selection.is_whole() && keys.sole().is_some_and(|key| are_stored(&key.reader))
}

/// `filters` has that of each aggregate.
pub(super) fn add(
    keys: &mut SegmentKeys,
    filters: &[Option<Filter>],
    selection: &mut Selection,
    groups: &mut Groups,
    work: &mut Workspace,
) -> Result<()> {
    let Some(reader) = keys.sole().map(|key| key.reader.clone()) else { return Ok(()) };
    let (block, is_stored) = (selection.block, are_stored(keys, selection));
    let all = match is_stored {
        true => stored_counts(&reader, selection)?,
        false => decoded_counts(&reader, selection, work)?,
    };
    let codes = || (0..=reader.header.max_code).map(Some).chain([None]);
    let group_of = keys.groups_of_codes();
    let new = codes().zip(&all).filter(|&(code, &count)| count > 0 && group_of(code).is_none());
    let new: Vec<Option<u64>> = new.map(|it| it.0).collect();
    drop(group_of);
    if !new.is_empty() {
        if is_stored {
            reader.gather(block, selection.members(), &mut work.slicer, &mut work.codes)?;
        }
        let (start, mut first_rows) = (selection.first_row, vec![0; all.len()]);
        for (at, &row) in selection.members().iter().enumerate().rev() {
            first_rows[slot(&reader, work.codes.get(at))] = start + u64::from(row);
        }
        let new: Vec<_> = new.into_iter().map(|it| (it, first_rows[slot(&reader, it)])).collect();
        keys.meet_codes(&new, groups)?;
    }
    let group_of = keys.groups_of_codes();
    for (accumulator, filter) in groups.accumulators.iter_mut().zip(filters) {
        let passing = filter.as_ref().filter(|it| it.surely >> block & 1 == 0).map(|filter| {
            work.with_selection(|part, work| {
                part.copy_from(selection);
                part.narrow(|rows| refine(filter, block, rows, work))?;
                if part.count == 0 { Ok(Vec::new()) } else { decoded_counts(&reader, part, work) }
            })
        });
        for (code, &count) in codes().zip(passing.transpose()?.as_ref().unwrap_or(&all)) {
            group_of(code).into_iter().for_each(|group| accumulator.add_count(group, count.into()));
        }
    }
    Ok(())
}

/// Where the count of `code` is. That of NULL comes last.
#[inline]
fn slot(reader: &ColumnReader, code: Option<u64>) -> usize {
    let last = reader.header.max_code;
    code.map_or(last + 1, |code| code.min(last)) as usize
}

fn stored_counts(reader: &ColumnReader, selection: &Selection) -> Result<Vec<u32>> {
    let mut counts = vec![0; slot(reader, None) + 1];
    for (at, bin) in reader.header.bins.iter().enumerate() {
        counts[slot(reader, Some(bin.first))] = reader.bin_members(at, selection.block)?;
    }
    counts[slot(reader, None)] =
        selection.count.saturating_sub(reader.zone(selection.block).present);
    Ok(counts)
}

/// Leaves the rows' codes in `work`.
fn decoded_counts(
    reader: &ColumnReader,
    selection: &mut Selection,
    work: &mut Workspace,
) -> Result<Vec<u32>> {
    let (Workspace { slicer, codes, .. }, mut counts) = (work, vec![0; slot(reader, None) + 1]);
    reader.gather(selection.block, selection.members(), slicer, codes)?;
    match &codes.present[..] {
        [] => codes.codes.iter().for_each(|&code| counts[slot(reader, Some(code))] += 1),
        _ => (0..codes.codes.len()).for_each(|at| counts[slot(reader, codes.get(at))] += 1),
    }
    Ok(counts)
}
