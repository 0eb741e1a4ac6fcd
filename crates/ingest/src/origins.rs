//! What an index remembers of the files that it has taken in, so that none is taken twice.
//!
//! A file is known by the values of its rows, so its name, format and compression do not matter.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::io::Read;
use std::path::PathBuf;

use bitsift_io::remote::is_url;
use bitsift_io::stamp;
use bitsift_value::Field;
use serde::{Deserialize, Serialize};

use super::row_hash::{add_rows, mix};
use super::sources::{Format, Source};
use super::sparse::SparseBatch;

const SAMPLE_ROWS: usize = 12;
/// Only so many of the latest files keep a sample and marks, since every query reads the manifest.
const SAMPLED_FILES: usize = 100;
const TAIL_BYTES: u64 = 256;
/// So many of a file's first rows have a mark each, and so many before its last.
const MARKED_ROWS: u64 = 8;
/// So many equal rows at the start of two files may be chance.
pub(super) const FEW_ROWS: u64 = 3;

/// A number of rows, and their digest.
pub(super) type Content = (u64, u64);

/// What a table remembers of one file that it has taken in.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Origin {
    /// Absolute, or a URL without its secrets; none for a pipe.
    pub path: Option<String>,
    /// Its size, and when it was last changed in nanoseconds since 1970. An object has the hash of
    /// its ETag in place of that time.
    pub stamp: Option<(u64, u64)>,
    /// Its number of rows.
    pub rows: u64,
    /// A hash of those, in their order.
    pub digest: u64,
    /// If its last line had no end, and so may have been cut short: the hash of its last bytes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tail: Option<u64>,
    /// The lowest hashes of its rows, ascending, by which an edited version of it is known.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sample: Vec<u64>,
    /// The low bits of its digest after each of its first rows, each power of two, and each of the
    /// rows just before its last. By those a shorter copy of it is known.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub marks: Vec<u32>,
}

/// Whether every file that is longer has a mark after so many rows.
fn is_common_mark(rows: u64) -> bool {
    rows <= MARKED_ROWS || rows.is_power_of_two()
}

/// After which rows a file of so many has its marks, ascending. They are stored, and so frozen.
fn marked_rows(rows: u64) -> impl Iterator<Item = u64> {
    let last = rows.saturating_sub(MARKED_ROWS).max(1);
    let powers = (MARKED_ROWS.ilog2() + 1..u64::BITS).map(|it| 1 << it);
    (1..=MARKED_ROWS).chain(powers).take_while(move |&it| it < last).chain(last..rows)
}

impl Origin {
    pub(super) fn content(&self) -> Content {
        (self.rows, self.digest)
    }

    /// Each mark, with the number of rows before it.
    pub(super) fn marks(&self) -> impl Iterator<Item = (u64, u32)> {
        marked_rows(self.rows).zip(self.marks.iter().copied())
    }

    /// The low bits of its digest after so many rows, if they are known.
    pub(super) fn mark(&self, rows: u64) -> Option<u32> {
        let whole = (self.rows, self.digest as u32);
        self.marks().chain([whole]).find(|it| it.0 == rows).map(|it| it.1)
    }

    /// The last of the marks that any longer file has which begins with its rows.
    pub(super) fn last_common_mark(&self) -> Option<(u64, u32)> {
        let power = 1 << self.rows.checked_ilog2()?;
        let rows = if is_common_mark(self.rows) { self.rows } else { power };
        Some((rows, self.mark(rows)?))
    }
}

/// The last file at each path.
pub(super) fn latest_by_path(origins: &[Origin]) -> HashMap<&str, &Origin> {
    origins.iter().filter_map(|it| Some((it.path.as_deref()?, it))).collect()
}

/// Adds the files of a later load. A job that is run again adds nothing here either.
pub fn add_origins(origins: &mut Vec<Origin>, later: Vec<Origin>) {
    let identity = |it: &Origin| (it.path.clone(), it.rows, it.digest);
    let repeated: HashSet<_> = later.iter().map(identity).collect();
    origins.retain(|old| !repeated.contains(&identity(old)));
    origins.extend(later);
    for old in origins.iter_mut().rev().skip(SAMPLED_FILES) {
        old.sample.clear();
        old.marks.clear();
    }
}

/// The local files that still exist, and have changed since they were last taken in.
pub fn changed_files(origins: &[Origin]) -> Vec<PathBuf> {
    let latest: BTreeMap<&String, _> =
        origins.iter().filter_map(|it| Some((it.path.as_ref()?, it.stamp))).collect();
    let has_changed = |(path, then): &(&String, _)| {
        !is_url(path.as_ref()) && std::fs::metadata(path).is_ok_and(|now| stamp(&now) != *then)
    };
    latest.into_iter().filter(has_changed).map(|(path, _)| path.into()).collect()
}

/// How a file repeats an earlier one.
#[derive(Clone, Debug)]
pub(super) struct Overlap {
    pub earlier: Origin,
    pub kind: OverlapKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum OverlapKind {
    /// It has that file's path and many of its rows.
    Edited,
    /// It goes on from the middle of that file's last line.
    Torn,
    /// It begins with all of that file's rows.
    Start,
    /// All its rows are the first of that longer file.
    Prefix,
    /// It begins as that longer file does, as far as the marks can tell.
    Unsure,
}

/// What one pass has found of a file.
pub(super) struct Reading {
    pub origin: Origin,
    /// How it goes on from an earlier file.
    pub overlap: Option<Overlap>,
    /// Those of the earlier files and of the probes that it begins with, the shortest first.
    pub starts: Vec<Content>,
}

/// Follows the files of one load, and finds those that repeat an earlier one.
#[derive(Default)]
pub(super) struct OriginTracker {
    /// Those that the index has, and then those of this load.
    origins: Vec<Origin>,
    earlier: usize,
    /// Of all those, if files are compared.
    catalog: Catalog,
    /// If files are compared, the number of columns that the earlier ones can have.
    known_columns: Option<usize>,
    /// What else files may begin with.
    pub probes: HashSet<Content>,
    /// The current file, and how many of its rows are passed over.
    current: Option<(FileTracker, u64)>,
}

/// Finds files by their places in a list.
#[derive(Default)]
struct Catalog {
    /// The numbers of rows that files have.
    lengths: BTreeSet<u64>,
    /// The first file with each number of rows and digest.
    by_content: HashMap<Content, usize>,
    /// Those whose last line had no end, by their mark before it.
    open_ended: HashMap<(u64, u32), usize>,
    probes: HashSet<Content>,
    /// The last file at each path.
    by_path: HashMap<String, usize>,
    files: usize,
}

impl Catalog {
    /// Takes in those of `origins` that are new.
    fn update(&mut self, origins: &[Origin]) {
        for (at, origin) in (self.files..).zip(&origins[self.files..]) {
            self.lengths.insert(origin.rows);
            self.by_content.entry(origin.content()).or_insert(at);
            let whole = origin.rows.saturating_sub(1);
            if let Some(mark) =
                origin.tail.filter(|_| whole > FEW_ROWS).and_then(|_| origin.mark(whole))
            {
                self.lengths.insert(whole);
                self.open_ended.insert((whole, mark), at);
            }
            self.by_path.extend(origin.path.clone().map(|path| (path, at)));
        }
        self.files = origins.len();
    }
}

impl OriginTracker {
    /// Compares each file with the `earlier` ones and with those before it.
    pub fn comparing(earlier: &[Origin], columns: usize) -> OriginTracker {
        OriginTracker {
            origins: earlier.to_vec(),
            earlier: earlier.len(),
            known_columns: Some(columns),
            ..OriginTracker::default()
        }
    }

    pub fn restart(&mut self) {
        self.origins.truncate(self.earlier);
        let lengths = self.probes.iter().map(|it| it.0).collect();
        self.catalog = Catalog { lengths, probes: self.probes.clone(), ..Catalog::default() };
    }

    pub fn begin(&mut self, source: &Source, skip: u64) {
        if self.known_columns.is_some() {
            self.catalog.update(&self.origins);
        }
        let predecessor = source.path.as_ref().and_then(|path| self.catalog.by_path.get(path));
        self.current =
            Some((FileTracker::new(source, predecessor.map(|&at| &self.origins[at])), skip));
    }

    /// Returns how many of the rows to pass over.
    pub fn add(&mut self, fields: &[Field], batch: &SparseBatch) -> usize {
        let Some((tracker, skip)) = &mut self.current else { return 0 };
        let skipped = skip.saturating_sub(tracker.origin.rows).min(batch.rows as u64);
        let hashes = tracker.hash(fields, batch, self.known_columns.unwrap_or(fields.len()));
        tracker.add(hashes, &self.catalog, &self.origins);
        skipped as usize
    }

    /// Adds rows of which only the `hashes` are at hand.
    pub fn add_hashes(&mut self, hashes: Vec<u64>) {
        let (tracker, _) = self.current.as_mut().expect("a file was begun");
        tracker.add(hashes, &self.catalog, &self.origins);
    }

    /// Ends the file that was begun.
    pub fn end(&mut self) -> Reading {
        let (tracker, _) = self.current.take().expect("a file was begun");
        let reading = tracker.finish();
        self.origins.push(reading.origin.clone());
        reading
    }

    /// The files of this load.
    pub fn take(&mut self) -> Vec<Origin> {
        let mut origins = self.origins.split_off(self.earlier);
        drop_old_marks(&mut origins);
        origins
    }
}

pub(super) fn drop_old_marks(origins: &mut [Origin]) {
    origins.iter_mut().rev().skip(SAMPLED_FILES).for_each(|it| it.marks.clear());
}

/// Follows the rows of one file.
struct FileTracker {
    origin: Origin,
    /// The last file at the same path, and the part of its sample that has not been seen.
    predecessor: Option<(Origin, Vec<u64>)>,
    overlap: Option<Overlap>,
    starts: Vec<Content>,
    /// An earlier file whose last line had no end, and whose other rows it begins with.
    open_ended: Option<Origin>,
    /// Its [common](is_common_mark) marks so far.
    common_marks: Vec<u32>,
    /// Those of its latest rows, each at its number's remainder.
    recent_marks: [u32; 2 * MARKED_ROWS as usize],
}

/// The hash of the bytes before `end`, unless they end a line.
fn open_tail(source: &Source, end: u64) -> Option<u64> {
    let mut tail = Vec::new();
    let from = source.input.stored(end.saturating_sub(TAIL_BYTES)).ok()?;
    from.take(end.min(TAIL_BYTES)).read_to_end(&mut tail).ok()?;
    (source.format == Format::Csv && !b"\r\n\0".contains(tail.last()?))
        .then(|| bitsift_sketch::hash(&tail))
}

impl FileTracker {
    fn new(source: &Source, predecessor: Option<&Origin>) -> FileTracker {
        let (path, size) = (source.path.clone(), source.input.size());
        let is_continued = |earlier: &&Origin| {
            let end = earlier.stamp.map_or(size, |(end, _)| end);
            earlier.rows > 0
                && end < size
                && earlier.tail.is_some()
                && earlier.tail == open_tail(source, end)
        };
        let tail = open_tail(source, size);
        FileTracker {
            origin: Origin {
                path,
                stamp: source.stamp,
                rows: 0,
                digest: 0,
                tail,
                sample: Vec::new(),
                marks: Vec::new(),
            },
            starts: Vec::new(),
            open_ended: None,
            common_marks: Vec::new(),
            recent_marks: Default::default(),
            predecessor: predecessor.map(|it| (it.clone(), it.sample.clone())),
            overlap: predecessor
                .filter(is_continued)
                .map(|it| Overlap { earlier: it.clone(), kind: OverlapKind::Torn }),
        }
    }

    /// The predecessor's rows are looked for in the columns that it can have.
    fn hash(&mut self, fields: &[Field], batch: &SparseBatch, known_columns: usize) -> Vec<u64> {
        let hashes = add_rows(None, fields, batch, 0..known_columns);
        if let Some((_, unseen)) = &mut self.predecessor {
            let highest = unseen.last().map_or(0, |&it| it);
            hashes
                .iter()
                .filter(|&&it| it <= highest)
                .for_each(|hash| unseen.retain(|it| it != hash));
        }
        add_rows(Some(hashes), fields, batch, known_columns..fields.len())
    }

    fn add(&mut self, hashes: Vec<u64>, catalog: &Catalog, origins: &[Origin]) {
        let Origin { rows, digest, sample, .. } = &mut self.origin;
        let mut awaited = catalog.lengths.range(*rows + 1..).peekable();
        for hash in hashes {
            (*rows, *digest) = (*rows + 1, mix(*digest).wrapping_add(hash));
            if sample.get(SAMPLE_ROWS - 1).is_none_or(|&highest| hash < highest) {
                sample.insert(sample.partition_point(|&it| it < hash), hash);
                sample.truncate(SAMPLE_ROWS);
            }
            let (content, mark) = ((*rows, *digest), *digest as u32);
            self.recent_marks[(*rows % (2 * MARKED_ROWS)) as usize] = mark;
            if is_common_mark(*rows) {
                self.common_marks.push(mark);
            }
            if awaited.next_if(|&at| at == rows).is_none() {
                continue;
            }
            if let Some(&at) = catalog.open_ended.get(&(*rows, mark)) {
                self.open_ended = Some(origins[at].clone());
            }
            let same = catalog.by_content.get(&content);
            if same.is_some() || catalog.probes.contains(&content) {
                self.starts.push(content);
            }
            if let Some(&at) = same
                && let earlier = &origins[at]
                && self.overlap.as_ref().is_none_or(|best| best.earlier.rows <= earlier.rows)
            {
                self.overlap = Some(Overlap { earlier: earlier.clone(), kind: OverlapKind::Start });
            }
        }
    }

    fn finish(self) -> Reading {
        let FileTracker { mut origin, predecessor, overlap, starts, open_ended, .. } = self;
        let mark = |(at, row): (usize, u64)| match origin.rows - row {
            ..=MARKED_ROWS => self.recent_marks[(row % (2 * MARKED_ROWS)) as usize],
            _ => self.common_marks[at],
        };
        origin.marks = marked_rows(origin.rows).enumerate().map(mark).collect();
        let taken = overlap.as_ref().map_or(0, |it| it.earlier.rows);
        let torn = open_ended.filter(|it| (taken + 1..=origin.rows).contains(&it.rows));
        let overlap = torn.map(|earlier| Overlap { earlier, kind: OverlapKind::Torn }).or(overlap);
        // Where rows repeat anyway, seeing them again tells nothing.
        if origin.path.is_none()
            || origin.sample.windows(2).filter(|it| it[0] == it[1]).count() > SAMPLE_ROWS / 4
        {
            origin.sample.clear();
        }
        origin.sample.dedup();
        let is_edited = |(earlier, unseen): &(Origin, Vec<u64>)| {
            let taken = overlap.as_ref().map_or(0, |it| it.earlier.rows);
            let seen = earlier.sample.len() - unseen.len();
            taken == 0 && seen > 0 && 2 * seen >= earlier.sample.len().min(origin.rows as usize)
                || (1..earlier.rows).contains(&taken)
                    && taken < origin.rows
                    && 2 * seen > earlier.sample.len()
        };
        let edited = predecessor
            .filter(is_edited)
            .map(|(earlier, _)| Overlap { earlier, kind: OverlapKind::Edited });
        Reading { origin, overlap: edited.or(overlap), starts }
    }
}
