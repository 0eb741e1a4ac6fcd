//! Sorts row numbers by [sort keys](bitsift_value::sort_key), and equal keys by row number.

use std::cmp::Ordering;

use bitsift_value::{Datum, Result, sort_key};

use crate::plan::SortKey;
use crate::runtime::{self, Runtime};

/// The bytes of a key that are held beside its row; most keys have no more.
const HEAD: usize = 16;

#[derive(Clone, Copy)]
struct Entry {
    head: u128,
    row: u64,
    /// Where the rest of the key is in `tails`, after its length; 0 for none.
    tail: usize,
}

pub(crate) struct Sorter {
    entries: Vec<Entry>,
    tails: Vec<u8>,
}

impl From<&SortKey> for sort_key::Direction {
    fn from(key: &SortKey) -> Self {
        Self { descending: key.descending, nulls_first: key.nulls_first }
    }
}

impl Default for Sorter {
    fn default() -> Self {
        Sorter { entries: Vec::new(), tails: vec![0; size_of::<usize>()] }
    }
}

fn tail<'a>(tails: &'a [u8], entry: &Entry) -> &'a [u8] {
    let (length, rest) = tails[entry.tail..].split_at(size_of::<usize>());
    &rest[..bytemuck::pod_read_unaligned(length)]
}

#[inline]
fn compare(tails: &[u8], a: &Entry, b: &Entry) -> Ordering {
    let by_tails =
        || if a.tail | b.tail == 0 { Ordering::Equal } else { tail(tails, a).cmp(tail(tails, b)) };
    a.head.cmp(&b.head).then_with(by_tails).then(a.row.cmp(&b.row))
}

impl Sorter {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub fn push(&mut self, key: &[u8], row: u64) {
        let (start, rest) = key.split_at(key.len().min(HEAD));
        let mut head = [0; HEAD];
        head[..start.len()].copy_from_slice(start);
        self.push_parts(u128::from_be_bytes(head), rest, row);
    }

    #[inline]
    fn push_parts(&mut self, head: u128, rest: &[u8], row: u64) {
        let tail = if rest.is_empty() { 0 } else { self.tails.len() };
        if tail != 0 {
            self.tails.extend(rest.len().to_ne_bytes());
            self.tails.extend_from_slice(rest);
        }
        self.entries.push(Entry { head, row, tail });
    }

    pub fn absorb(&mut self, other: &Sorter) {
        self.entries.reserve_exact(other.len());
        other
            .entries
            .iter()
            .for_each(|entry| self.push_parts(entry.head, tail(&other.tails, entry), entry.row));
    }

    /// Drops all but the first `count` rows. If there are that many, returns the last one's key,
    /// perhaps padded, and its number.
    pub fn keep_first(&mut self, count: u64) -> Option<(Vec<u8>, u64)> {
        let last = usize::try_from(count).ok()?.checked_sub(1).filter(|&last| last < self.len())?;
        let tails = &self.tails;
        let (_, &mut entry, _) =
            self.entries.select_nth_unstable_by(last, |a, b| compare(tails, a, b));
        let key = [&entry.head.to_be_bytes(), tail(tails, &entry)].concat();
        self.entries.truncate(last + 1);
        let kept = std::mem::take(self);
        self.absorb(&kept);
        Some((key, entry.row))
    }

    /// The rows from place `skip` up to place `end`, in order.
    pub fn finish(mut self, skip: u64, end: u64, runtime: &Runtime) -> Result<Vec<u64>> {
        self.keep_first(end);
        let order = |a: &Entry, b: &Entry| compare(&self.tails, a, b);
        runtime::sort(&mut self.entries, order, runtime)?;
        Ok(self
            .entries
            .iter()
            .skip(skip.try_into().unwrap_or(usize::MAX))
            .map(|entry| entry.row)
            .collect())
    }

    pub fn memory(&self) -> usize {
        self.entries.len() * size_of::<Entry>() + self.tails.len()
    }
}

/// The value that a row's key starts with, which is under `first`.
pub(crate) fn first_value(mut key: Vec<u8>, first: &SortKey) -> Datum {
    key.iter_mut().filter(|_| first.descending).for_each(|byte| *byte = !*byte);
    sort_key::read(&mut &key[..], &mut Vec::new()).into()
}
