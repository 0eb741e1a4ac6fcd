//! The keys of one chunk, on their way through a table.

use std::sync::atomic::{AtomicBool, Ordering};

use bitsift_envelope::varint;
use bitsift_io::lines::numeric::append;

use super::key::{Hasher, Key};
use crate::grouping;
use crate::plan::{Order, Plan, Tally};
use crate::sink::{Encoding, Record};

/// Keys remembered while spilling, so that a frequent one is written once a piece.
const RECENT: usize = 512;

/// Its buffers are reused from chunk to chunk.
#[derive(Default)]
pub struct Piece {
    /// In input order.
    keys: Vec<Key>,
    /// One for each key, or for a chunk of lines only the first, since the others follow from it.
    tags: Vec<u64>,
    positions: Vec<u64>,
    /// The keys' numbers by partition, and later by spill file.
    grouped: Grouped,
    /// The keys that were new to the table or, if it is frozen, missing from it.
    marks: Vec<AtomicBool>,
    encoded: Vec<u8>,
    /// For each spill file, where its part of `encoded` ends and how many keys that may add.
    frames: Vec<(usize, u64)>,
    pub longest_key: usize,
}

/// Numbers sorted by the group of each.
#[derive(Default)]
struct Grouped {
    groups: Vec<u8>,
    numbers: Vec<u32>,
    ends: Vec<u32>,
}

impl Grouped {
    /// Sorts the numbers from 0 up, one for each of `groups`.
    fn sort(&mut self) {
        grouping::sort(self.groups.iter().copied().zip(0..), &mut self.numbers, &mut self.ends);
    }

    fn group(&self, group: usize) -> &[u32] {
        &self.numbers[grouping::group(&self.ends, group)]
    }
}

impl Piece {
    /// Begins a chunk of lines.
    pub fn start(&mut self, tag: u64) {
        self.clear();
        self.tags.push(tag);
    }

    /// The keys that `push` adds have positions from this one up.
    pub fn number_from(&mut self, position: u64) {
        self.positions.push(position);
    }

    fn clear(&mut self) {
        self.keys.clear();
        self.tags.clear();
        self.positions.clear();
    }

    /// `key` is a part of `text`.
    #[inline(always)]
    pub fn push(&mut self, key: &[u8], text: &[u8], hasher: &Hasher) {
        self.keys.push(Key::new(key, text, hasher));
    }

    /// The same, in a piece whose keys each bring their position.
    #[inline(never)]
    pub fn push_at(&mut self, position: u64, key: &[u8], text: &[u8], hasher: &Hasher) {
        self.push(key, text, hasher);
        self.positions.push(position);
    }

    /// Follows the last `push`.
    pub fn sort(&mut self, hasher: &Hasher) {
        let (mask, groups) = (hasher.partitions - 1, &mut self.grouped.groups);
        groups.clear();
        groups.extend(self.keys.iter().map(|&key| (hasher.hash(key) as usize & mask) as u8));
        self.longest_key = self.keys.iter().map(|key| key.length()).max().unwrap_or(0);
        self.grouped.sort();
        self.marks.clear();
        self.marks.resize_with(self.keys.len(), AtomicBool::default);
    }

    /// Takes in the keys that make up `text`, from where each ends and its count.
    pub fn fill_counted(&mut self, text: &[u8], counted: &[(usize, u64)], hasher: &Hasher) {
        self.clear();
        let mut start = 0;
        for &(end, count) in counted {
            self.push(&text[std::mem::replace(&mut start, end)..end], text, hasher);
            self.tags.push(count);
        }
        self.sort(hasher);
    }

    /// Takes in what [`encode_marked_for_spill`](Self::encode_marked_for_spill) made.
    pub fn decode(&mut self, text: &[u8], plan: Plan, hasher: &Hasher) {
        self.clear();
        let mut rest = text;
        while let Some(key) =
            varint::read(&mut rest).and_then(|length| rest.split_off(..length as usize))
        {
            self.push(key, text, hasher);
            let mut number =
                |is_stored: bool| if is_stored { varint::read(&mut rest).unwrap_or(0) } else { 0 };
            self.tags.push(number(plan.tally != Tally::Seen));
            self.positions.push(number(plan.order == Order::FirstSeen));
        }
        self.sort(hasher);
    }

    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    pub fn len(&self) -> usize {
        self.keys.len()
    }

    /// Whether it could bring new keys.
    pub fn may_add(&self, tally: Tally) -> bool {
        !self.is_empty() && tally.admits(self.tags[0])
    }

    /// The numbers of the keys of a partition, ascending.
    pub fn partition(&self, partition: usize) -> &[u32] {
        self.grouped.group(partition)
    }

    #[inline]
    pub fn key(&self, number: u32) -> Key {
        self.keys[number as usize]
    }

    #[inline]
    fn bytes<'a>(&'a self, number: u32, text: &'a [u8]) -> &'a [u8] {
        self.keys[number as usize].bytes(text)
    }

    #[inline]
    pub fn tag(&self, number: u32) -> u64 {
        self.tags[if self.tags.len() > 1 { number as usize } else { 0 }]
    }

    /// A number that grows in input order.
    #[inline]
    pub fn position(&self, number: u32) -> u64 {
        match self.positions[..] {
            [first] => first + u64::from(number),
            _ => self.positions[number as usize],
        }
    }

    #[inline]
    pub fn mark(&self, number: u32) {
        self.marks[number as usize].store(true, Ordering::Relaxed);
    }

    fn marked(&self) -> Vec<u32> {
        let (mut marked, mut count) = (vec![0; self.marks.len()], 0);
        for (number, mark) in (0..).zip(&self.marks) {
            marked[count] = number;
            count += usize::from(mark.load(Ordering::Relaxed));
        }
        marked.truncate(count);
        marked
    }

    /// Encodes the marked keys as results.
    pub fn encode_marked(&mut self, text: &[u8], encoding: Encoding) {
        let mut encoded = std::mem::take(&mut self.encoded);
        encoded.clear();
        for number in self.marked() {
            encoding.encode(
                Record { rank: self.position(number), count: 0, key: self.bytes(number, text) },
                &mut encoded,
            );
        }
        self.encoded = encoded;
    }

    pub fn encoded(&self) -> &[u8] {
        &self.encoded
    }

    /// Encodes the marked keys as a frame for each of `files`, a power of two.
    pub fn encode_marked_for_spill(
        &mut self,
        text: &[u8],
        plan: Plan,
        hasher: &Hasher,
        files: usize,
    ) {
        let (mut marked, mut recent) = (self.marked(), [u32::MAX; RECENT]);
        let mut tags: Vec<u64> = Vec::with_capacity(marked.len());
        let mut grouped = std::mem::take(&mut self.grouped);
        grouped.groups.clear();
        for at in 0..marked.len() {
            let (number, hash) = (marked[at], hasher.hash(self.key(marked[at])));
            let (tag, slot) = (self.tag(number), &mut recent[(hash >> 16) as usize % RECENT]);
            let is_repeat = marked.get(*slot as usize).is_some_and(|&earlier| {
                self.key(earlier).equals(self.key(number), text)
                    && (!plan.tally.compares_inputs() || tags[*slot as usize] == tag)
            });
            if !is_repeat {
                (*slot, marked[tags.len()]) = (tags.len() as u32, number);
                tags.push(tag);
                grouped.groups.push(((hash >> 8) as usize & (files - 1)) as u8);
            } else if !plan.tally.compares_inputs() {
                tags[*slot as usize] += tag;
            }
        }
        grouped.sort();

        let mut encoded = std::mem::take(&mut self.encoded);
        encoded.clear();
        self.frames.clear();
        for file in 0..files {
            let mut admitted = 0;
            for (number, tag) in
                grouped.group(file).iter().map(|&at| (marked[at as usize], tags[at as usize]))
            {
                let key = self.bytes(number, text);
                varint::write(key.len() as u64, &mut encoded);
                append(key, &mut encoded);
                if plan.tally != Tally::Seen {
                    varint::write(tag, &mut encoded);
                }
                if plan.order == Order::FirstSeen {
                    varint::write(self.position(number), &mut encoded);
                }
                admitted += u64::from(plan.tally.admits(tag));
            }
            self.frames.push((encoded.len(), admitted));
        }
        (self.encoded, self.grouped) = (encoded, grouped);
    }

    /// The frame for a spill file, and how many keys it may add.
    pub fn frame(&self, file: usize) -> (&[u8], u64) {
        let (start, (end, admitted)) =
            (file.checked_sub(1).map_or(0, |before| self.frames[before].0), self.frames[file]);
        (&self.encoded[start..end], admitted)
    }

    /// Gives back what a very long line made it take.
    pub fn trim(&mut self, chunk_bytes: usize) {
        if self.encoded.capacity() > 4 * chunk_bytes {
            self.encoded = Vec::new();
        }
    }
}
