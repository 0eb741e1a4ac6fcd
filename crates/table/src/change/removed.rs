//! From the `rowid`s that a statement removes to the deleted rows of each segment.

use bitsift_bitmap::Roaring;
use bitsift_store::{NewFiles, SegmentEntry, Table};
use bitsift_value::{Column, Result};

pub(super) struct Removed<'a> {
    table: &'a Table,
    /// The `rowid` that follows each segment.
    ends: Vec<u64>,
    /// For each segment, the places among its live rows.
    places: Vec<Roaring>,
}

impl<'a> Removed<'a> {
    pub fn of(table: &'a Table) -> Self {
        let ends = table.segments.iter().scan(0, |end, segment| {
            *end += u64::from(segment.entry.live_rows());
            Some(*end)
        });
        Removed { table, ends: ends.collect(), places: vec![Roaring::new(); table.segments.len()] }
    }

    pub fn add(&mut self, rowids: &Column) {
        let mut rowids: Vec<u64> = rowids.cells().map(|cell| cell.key() as u64).collect();
        rowids.sort_unstable();
        let mut rest = &rowids[..];
        while let Some(first) = rest.first() {
            let segment = self.ends.partition_point(|end| end <= first);
            let start = segment.checked_sub(1).map_or(0, |before| self.ends[before]);
            let (own, later) = rest.split_at(rest.partition_point(|&it| it < self.ends[segment]));
            self.places[segment].extend(own.iter().map(|rowid| (rowid - start) as u32));
            rest = later;
        }
    }

    /// Writes the deleted rows to `files`, and returns the segments that still have others.
    pub fn apply(self, files: &mut NewFiles) -> Result<Vec<SegmentEntry>> {
        let mut kept = Vec::new();
        for (segment, places) in self.table.segments.iter().zip(self.places) {
            let mut entry = segment.entry.clone();
            if places.len() == u64::from(entry.live_rows()) {
                continue;
            } else if !places.is_empty() {
                files.set_deleted(&mut entry, with_places(&segment.deleted_rows()?, places))?;
            }
            kept.push(entry);
        }
        Ok(kept)
    }
}

/// The `deleted` rows, and those at `places` among the others.
fn with_places(deleted: &Roaring, places: Roaring) -> Roaring {
    if deleted.is_empty() {
        return places;
    }
    let (mut gaps, mut passed, mut rows) = (deleted.iter().peekable(), 0, Roaring::new());
    rows.extend(places.iter().map(|place| {
        while gaps.next_if(|&gap| gap <= place + passed).is_some() {
            passed += 1;
        }
        place + passed
    }));
    &rows | deleted
}
