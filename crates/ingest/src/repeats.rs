//! Decides, once all files of an append have been read, which of their rows the index already has.

use std::collections::{HashMap, HashSet};

use bitsift_io::remote::is_url;
use bitsift_io::stamp;

use super::origins::{Content, Origin, Overlap, OverlapKind, Reading, latest_by_path};
use super::rotation::can_move;

/// A file that has a mark, and its place among the readings if it is one of them.
type Marked<'a> = (&'a Origin, Option<usize>);

/// The files of an append, beside those that the index has taken.
pub(super) struct Comparison<'a> {
    readings: &'a [Reading],
    /// With a key, a file may well set earlier values again. It then only repeats its own past.
    has_key: bool,
    /// A file with fewer rows is no [prefix](OverlapKind::Prefix).
    shortest_prefix: u64,
    by_content: HashMap<Content, Vec<&'a Origin>>,
    latest: HashMap<&'a str, &'a Origin>,
    by_mark: HashMap<(u64, u32), Vec<Marked<'a>>>,
}

impl<'a> Comparison<'a> {
    pub fn new(
        taken: &'a [Origin],
        readings: &'a [Reading],
        has_key: bool,
        shortest_prefix: u64,
    ) -> Self {
        let (mut by_content, mut by_mark) =
            (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        taken.iter().for_each(|it| by_content.entry(it.content()).or_default().push(it));
        // A file that is at hand stands in for those that it begins with, since it can be read again.
        let at_hand: HashSet<&Content> = readings.iter().flat_map(|it| &it.starts).collect();
        let gone = taken.iter().filter(|it| !at_hand.contains(&it.content())).map(|it| (it, None));
        let read = readings.iter().enumerate().map(|(at, it)| (&it.origin, Some(at)));
        for (origin, place) in gone.chain(read) {
            origin.marks().for_each(|mark| by_mark.entry(mark).or_default().push((origin, place)));
        }
        let latest = latest_by_path(taken);
        Comparison { readings, has_key, shortest_prefix, by_content, latest, by_mark }
    }

    /// How each file repeats another. `probed` are those that all readings have looked for.
    pub fn overlaps(&self, probed: &HashSet<Content>) -> Vec<Option<Overlap>> {
        let overlap = |(at, reading): (usize, &Reading)| {
            let (start, rows) = (self.start(reading), reading.origin.rows);
            let is_open = |it: &Overlap| it.kind == OverlapKind::Start && it.earlier.rows < rows;
            let may_be_prefix = rows >= self.shortest_prefix && start.as_ref().is_none_or(is_open);
            may_be_prefix.then(|| self.prefix(at, probed)).flatten().or(start)
        };
        self.readings.iter().enumerate().map(overlap).collect()
    }

    /// How a file goes on from an earlier one.
    fn start(&self, reading: &Reading) -> Option<Overlap> {
        let overlap = reading.overlap.clone();
        if !self.has_key {
            return overlap;
        }
        let is_own = |earlier: &Origin| self.has_become(earlier, &reading.origin);
        overlap.filter(|it| it.kind == OverlapKind::Torn && is_own(&it.earlier)).or_else(|| {
            let earlier = self.longest_start(reading, is_own)?.clone();
            Some(Overlap { earlier, kind: OverlapKind::Start })
        })
    }

    /// Of the taken files that `reading` begins with, the longest that `counts`.
    fn longest_start(
        &self,
        reading: &Reading,
        counts: impl Fn(&Origin) -> bool,
    ) -> Option<&'a Origin> {
        let taken = reading.starts.iter().rev().filter_map(|it| self.by_content.get(it));
        taken.flatten().copied().find(|it| counts(it))
    }

    /// The longer file whose first rows are, or may be, all those of the file `at`.
    fn prefix(&self, at: usize, probed: &HashSet<Content>) -> Option<Overlap> {
        let file = &self.readings[at].origin;
        let counts = |earlier: &Origin| {
            let paths = earlier.path.as_ref().zip(file.path.as_ref());
            earlier.rows > file.rows
                && (!self.has_key || paths.is_some_and(|(then, now)| can_move(then, now)))
        };
        let mut unsure = None;
        for &(longer, place) in self.by_mark.get(&file.last_common_mark()?)? {
            let earlier = match place {
                Some(other) if self.has_key || other >= at => {
                    self.longest_start(&self.readings[other], counts)
                }
                _ => Some(longer).filter(|it| counts(it)),
            };
            let Some(earlier) = earlier else { continue };
            let content = file.content();
            let is_prefix = match place.filter(|_| probed.contains(&content)) {
                Some(other) => Some(self.readings[other].starts.contains(&content)),
                None => longer.mark(file.rows).map(|mark| Some(mark) == file.mark(file.rows)),
            };
            match is_prefix {
                Some(true) => {
                    return Some(Overlap { earlier: earlier.clone(), kind: OverlapKind::Prefix });
                }
                Some(false) => {}
                None => unsure = Some(earlier),
            }
        }
        unsure.map(|it| Overlap { earlier: it.clone(), kind: OverlapKind::Unsure })
    }

    /// Whether `file` is the `earlier` one, grown or moved, and not a new one with the same rows.
    fn has_become(&self, earlier: &Origin, file: &Origin) -> bool {
        let (Some(then), Some(now)) = (earlier.path.as_deref(), file.path.as_deref()) else {
            return false;
        };
        let is_latest = self.latest.get(then).is_some_and(|it| it.content() == earlier.content());
        if then == now {
            return is_latest;
        } else if can_move(then, now) {
            return true;
        } else if is_url(then.as_ref()) || earlier.stamp.is_none() {
            return false;
        }
        // Either it was renamed, or its path has been written to since. One that is merely gone may
        // have been cleared from an inbox.
        let there = std::fs::metadata(then).ok().and_then(|it| stamp(&it));
        there != earlier.stamp && (file.stamp == earlier.stamp || is_latest && there.is_some())
    }
}
