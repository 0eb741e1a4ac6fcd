//! What an index remembers of the files that it has taken in, so that none is taken twice.
//!
//! A file is known by the values of its rows, so its name, format and compression do not matter.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::sources::{Format, Source};
use crate::data::{
    Cell, Column, DataType, NANOS_PER_DAY, Values, float_key, fold_case, power_of_ten, sort_key,
};
use crate::{Batch, Field};

const ODD: u64 = 0x9e37_79b9_7f4a_7c15;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Origin {
    /// Absolute; none for a pipe.
    pub path: Option<String>,
    /// Its size, and when it was last changed in nanoseconds since 1970.
    pub stamp: Option<(u64, u64)>,
    pub rows: u64,
    pub digest: u64,
    /// If its last line had no end, and so may have been cut short: the digest of the rows before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before_last: Option<u64>,
}

/// A file's size and time.
pub(crate) fn stamp(metadata: &std::fs::Metadata) -> Option<(u64, u64)> {
    let modified = metadata.modified().ok()?.duration_since(UNIX_EPOCH).ok()?;
    metadata.is_file().then_some((metadata.len(), modified.as_nanos() as u64))
}

/// The files that still exist, and have changed since they were last taken in.
pub(crate) fn changed_files(origins: &[Origin]) -> Vec<PathBuf> {
    let latest: BTreeMap<&String, _> =
        origins.iter().filter_map(|it| Some((it.path.as_ref()?, it.stamp))).collect();
    let has_changed =
        |(path, then): &(&String, _)| std::fs::metadata(path).is_ok_and(|now| stamp(&now) != *then);
    latest.into_iter().filter(has_changed).map(|(path, _)| path.into()).collect()
}

/// How a file begins as an earlier one did.
#[derive(Clone, Debug)]
pub(super) struct Overlap {
    pub earlier: Origin,
    /// Whether the last of those rows differs, having been incomplete then.
    pub is_torn: bool,
}

/// Follows the files of one reading.
#[derive(Default)]
pub(super) struct Intake {
    /// Those that the index has, and then those of this reading.
    origins: Vec<Origin>,
    earlier: usize,
    compares: bool,
    /// The current file, and how many of its rows are passed over.
    current: Option<(Tracker, u64)>,
}

impl Intake {
    /// Compares each file with the `earlier` ones and with those before it.
    pub fn comparing(earlier: &[Origin]) -> Intake {
        Intake { origins: earlier.to_vec(), earlier: earlier.len(), compares: true, current: None }
    }

    pub fn restart(&mut self) {
        self.origins.truncate(self.earlier);
    }

    pub fn begin(&mut self, source: &Source, skip: u64) {
        self.current =
            Some((Tracker::new(source, if self.compares { &self.origins } else { &[] }), skip));
    }

    /// Returns how many of the rows to pass over.
    pub fn add(&mut self, fields: &[Field], batch: &Batch) -> usize {
        let Some((tracker, skip)) = &mut self.current else { return 0 };
        let skipped = skip.saturating_sub(tracker.origin.rows).min(batch.rows as u64);
        tracker.add(fields, batch);
        skipped as usize
    }

    /// Returns the file's number of rows, and what it repeats.
    pub fn end(&mut self) -> (u64, Option<Overlap>) {
        let Some((Tracker { origin, overlap, .. }, _)) = self.current.take() else {
            return (0, None);
        };
        (self.origins.push_mut(origin).rows, overlap)
    }

    /// The files of this reading.
    pub fn take(&mut self) -> Vec<Origin> {
        self.origins.split_off(self.earlier)
    }
}

/// Follows the rows of one file.
struct Tracker {
    origin: Origin,
    /// By number of rows, the digests to look out for.
    awaited: BTreeMap<u64, Vec<(u64, Overlap)>>,
    overlap: Option<Overlap>,
}

impl Tracker {
    fn new(source: &Source, earlier: &[Origin]) -> Tracker {
        let mut last = [b'\n'];
        if source.format == Format::Csv
            && let Ok(mut end) = source.input.stored(source.input.size().saturating_sub(1))
        {
            let _ = end.read(&mut last);
        }
        let before_last = (!b"\r\n\0".contains(&last[0])).then_some(0);
        let origin = Origin {
            path: source.path.clone(),
            stamp: source.stamp,
            rows: 0,
            digest: 0,
            before_last,
        };
        let mut awaited = BTreeMap::<u64, Vec<_>>::new();
        for earlier in earlier {
            let mut expect = |rows, digest, is_torn| {
                awaited
                    .entry(rows)
                    .or_default()
                    .push((digest, Overlap { earlier: earlier.clone(), is_torn }))
            };
            expect(earlier.rows, earlier.digest, false);
            let has_grown = earlier.path == origin.path
                && earlier.stamp.map(|it| it.0) < origin.stamp.map(|it| it.0);
            earlier
                .before_last
                .filter(|_| has_grown)
                .into_iter()
                .for_each(|it| expect(earlier.rows.saturating_sub(1), it, true));
        }
        Tracker { origin, awaited, overlap: None }
    }

    fn add(&mut self, fields: &[Field], batch: &Batch) {
        let names: Vec<u64> =
            fields.iter().map(|it| bitsift_sketch::hash(fold_case(&it.name).as_bytes())).collect();
        let add = |mut rows: Vec<u64>, (column, &name)| {
            add_column(column, name, &mut rows);
            rows
        };
        let sum =
            |a: Vec<u64>, b: Vec<u64>| a.iter().zip(b).map(|(a, b)| a.wrapping_add(b)).collect();
        let hashes = batch
            .columns
            .par_iter()
            .zip(&names)
            .with_min_len(4)
            .fold(|| vec![0; batch.rows], add)
            .reduce_with(sum);
        let Origin { rows, digest, before_last, .. } = &mut self.origin;
        let mut awaited = self.awaited.range(*rows + 1..).peekable();
        for hash in hashes.unwrap_or_default() {
            *before_last = before_last.map(|_| *digest);
            (*rows, *digest) = (*rows + 1, mix(*digest).wrapping_add(hash));
            for (_, overlap) in awaited
                .next_if(|(at, _)| *at == rows)
                .iter()
                .flat_map(|it| it.1)
                .filter(|it| it.0 == *digest)
            {
                if self.overlap.as_ref().is_none_or(|best| {
                    (best.earlier.rows, !best.is_torn) < (overlap.earlier.rows, !overlap.is_torn)
                }) {
                    self.overlap = Some(overlap.clone());
                }
            }
        }
    }
}

#[inline]
fn mix(bits: u64) -> u64 {
    let once = (bits ^ bits >> 32).wrapping_mul(ODD).wrapping_add(1);
    (once ^ once >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9).rotate_left(32)
}

/// A NULL adds nothing, so a column that a file lacks changes no hash.
fn add_column(column: &Column, name: u64, rows: &mut [u64]) {
    let mut add = |row: usize, hash: u64| {
        rows[row] = rows[row].wrapping_add(if column.is_null(row) { 0 } else { mix(hash ^ name) })
    };
    match &column.values {
        Values::Text { strings, ids } => {
            let hashes: Vec<u64> =
                strings.iter().map(|it| hash_cell(Cell::Text(it), column.data_type)).collect();
            ids.iter()
                .enumerate()
                .for_each(|(row, &id)| add(row, hashes.get(id as usize).map_or(0, |&it| it)));
        }
        Values::Narrow(keys) => keys
            .iter()
            .enumerate()
            .for_each(|(row, &key)| add(row, hash_key(key.into(), column.data_type))),
        Values::Wide(keys) => keys
            .iter()
            .enumerate()
            .for_each(|(row, &key)| add(row, hash_key(key, column.data_type))),
    }
}

fn hash_cell(cell: Cell, data_type: DataType) -> u64 {
    match (cell, data_type.element()) {
        (Cell::Text(list), Some(element)) if element != DataType::Text => sort_key::split(list)
            .fold(0, |hash, mut it| {
                mix(hash) ^ hash_cell(sort_key::read(&mut it, &mut Vec::new()), element)
            }),
        (Cell::Key(key), _) => hash_key(key, data_type),
        _ => bitsift_sketch::hash(cell.bytes()),
    }
}

/// The same for a value in every type that it can be widened to.
#[inline(always)]
fn hash_key(mut key: i128, data_type: DataType) -> u64 {
    let Some(mut scale) = data_type.scale() else {
        return (key as u64).wrapping_mul(if data_type == DataType::Date {
            NANOS_PER_DAY as u64
        } else {
            1
        });
    };
    let is_double = |key: i128, scale: u8| key.unsigned_abs() < 1 << 53 && scale <= 18;
    while !is_double(key, scale) && scale > 0 && key % 10 == 0 {
        (key, scale) = (key / 10, scale - 1);
    }
    match is_double(key, scale) {
        true => float_key(key as i64 as f64 / power_of_ten(scale.into()) as i64 as f64) as u64,
        false => mix((key >> 64) as u64 ^ u64::from(scale) << 56) ^ key as u64,
    }
}
