//! Which buckets of a dictionary may have a run of three characters, so that a search for a substring decodes
//! only those. Each bucket has a Bloom filter of its trigrams with one hash. The filters are stored
//! bit-sliced, as in BitFunnel: a *row* has one place of all of them, and a trigram reads one row.

use std::ops::Range;

use bitsift_value::Result;
use serde::{Deserialize, Serialize};

use super::dictionary::{BUCKET, Entry};
use crate::{Blob, Region, Span};

/// A trigram then passes a third of the buckets that lack it, and a word of six letters one in eighty.
const PLACES_A_TRIGRAM: f64 = 2.5;
const PLACES: Range<usize> = 64..1 << 16;
/// Less text is searched in no time.
const FEWEST_BYTES: u64 = 128 << 10;
const SAMPLED_BUCKETS: usize = 16;
/// The texts whose buckets share a word of each row.
pub(super) const TEXTS_A_WORD: usize = 64 * BUCKET;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Trigrams {
    places: u32,
    rows: Span,
}

/// The last three characters. Only ASCII letters lose their case, which no version of Unicode changes.
#[inline]
fn roll(trigram: u64, next: char) -> u64 {
    (trigram << 21 | u64::from(next.to_ascii_lowercase())) & (u64::MAX >> 1)
}

#[inline]
fn place(trigram: u64, places: usize) -> usize {
    let hash = (trigram ^ trigram >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
    ((hash * places as u64) >> 32) as usize
}

/// Visits the trigrams of a text, but for those that lie within what it shares with the one before.
#[inline]
fn for_each_new(entry: &Entry, visit: impl FnMut(u64)) {
    #[inline]
    fn each(mut characters: impl Iterator<Item = char>, mut visit: impl FnMut(u64)) {
        let mut trigram = characters.by_ref().take(2).fold(0, roll);
        for next in characters {
            trigram = roll(trigram, next);
            visit(trigram);
        }
    }
    let is_start = |&at: &usize| entry.text.get(at).is_none_or(|byte| byte & 0xc0 != 0x80);
    let new = &entry.text[(0..=entry.shared).rev().filter(is_start).nth(2).unwrap_or(0)..];
    match new.is_ascii() {
        true => each(new.iter().copied().map(char::from), visit),
        false => each(String::from_utf8_lossy(new).chars(), visit),
    }
}

impl Trigrams {
    /// The places that each filter should have, if the dictionary is worth them.
    pub(super) fn places_for(entries: &[Entry], text_bytes: u64) -> Option<usize> {
        if entries.len() < TEXTS_A_WORD || text_bytes < FEWEST_BYTES {
            return None;
        }
        let sample = entries.chunks(BUCKET).step_by(entries.len() / BUCKET / SAMPLED_BUCKETS);
        let distinct = |bucket: &[Entry]| {
            let mut all = foldhash::HashSet::default();
            bucket.iter().for_each(|entry| for_each_new(entry, |trigram| _ = all.insert(trigram)));
            all.len()
        };
        let mean = sample.clone().map(distinct).sum::<usize>() as f64 / sample.len() as f64;
        Some(((PLACES_A_TRIGRAM * mean) as usize).clamp(PLACES.start, PLACES.end))
    }

    /// A word of each row, for up to [`TEXTS_A_WORD`] texts.
    pub(super) fn words(entries: &[Entry], places: usize) -> Vec<u64> {
        let mut words = vec![0; places];
        for (at, entry) in entries.iter().enumerate() {
            let (bucket, words) = (1 << (at / BUCKET), &mut words[..]);
            for_each_new(entry, |trigram| words[place(trigram, words.len())] |= bucket);
        }
        words
    }

    /// Writes the rows, given all their [`words`](Self::words).
    pub(super) fn write(words: &[Vec<u64>], places: usize, blob: &mut Blob) -> Trigrams {
        let rows = blob.append_with(8 * places * words.len(), |output| {
            let output = output.as_chunks_mut().0;
            // Eight words of a row are a cache line.
            for (first, line) in (0..).step_by(8).zip(words.chunks(8)) {
                for (place, row) in output.chunks_mut(words.len()).enumerate() {
                    let pairs = row[first..].iter_mut().zip(line);
                    pairs.for_each(|(stored, words)| *stored = words[place].to_le_bytes());
                }
            }
        });
        Trigrams { places: places as u32, rows }
    }

    pub fn bytes(&self) -> u64 {
        self.rows.length
    }
}

/// The trigram filters of a mapped dictionary.
#[derive(Clone, Copy)]
pub struct TrigramReader<'a> {
    pub(super) trigrams: &'a Trigrams,
    pub(super) texts: u64,
    pub(super) region: &'a Region,
}

impl TrigramReader<'_> {
    /// The length of a set of buckets, which has a bit for each.
    pub fn words(self) -> usize {
        (self.texts as usize).div_ceil(TEXTS_A_WORD)
    }

    /// Adds the buckets that may have these three characters in a row, in any case if they are ASCII.
    pub fn insert_buckets(self, trigram: [char; 3], buckets: &mut [u64]) -> Result<()> {
        let place = place(trigram.into_iter().fold(0, roll), self.trigrams.places as usize);
        let length = 8 * self.words() as u64;
        let row = self.region.read(self.trigrams.rows, place as u64 * length, length)?;
        let pairs = buckets.iter_mut().zip(row.as_chunks().0);
        pairs.for_each(|(word, &stored)| *word |= u64::from_le_bytes(stored));
        Ok(())
    }

    /// The codes of the texts in each of `buckets`.
    pub fn codes(self, buckets: &[u64]) -> impl Iterator<Item = Range<u64>> {
        let texts = self.texts;
        let members = (0u64..).step_by(64).zip(buckets).flat_map(|(first, &word)| {
            let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
            rests
                .take_while(|&rest| rest != 0)
                .map(move |it| first + u64::from(it.trailing_zeros()))
        });
        let starts = members.map(|bucket| bucket * BUCKET as u64);
        starts.take_while(move |&it| it < texts).map(move |it| it..texts.min(it + BUCKET as u64))
    }
}
