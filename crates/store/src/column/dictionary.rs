//! A segment's distinct texts, sorted and front-coded: each stores only what follows the prefix
//! that it shares with the one before, and that may be compressed. A text's code is its rank.

use bitsift_bitmap::kernel::prefetch;
use bitsift_envelope::varint;
use bitsift_value::Result;
use fsst::Compressor;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::lengths::Lengths;
use super::symbols::{self, Symbols};
use super::trigrams::{TEXTS_A_WORD, Trigrams};
use crate::{Blob, Region, Span};

/// Texts in a bucket. The first is stored whole, so decoding can start there.
pub(super) const BUCKET: usize = 16;
/// The most of a bucket that is asked for ahead of its use.
const MOST_PREFETCHED: usize = 1024;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Dictionary {
    pub texts: u64,
    /// The length of all the texts, decoded.
    pub text_bytes: u64,
    buckets: Span,
    /// Where each bucket starts, and the last one ends.
    offsets: Span,
}

/// What a large dictionary is given beside its texts.
#[derive(Default)]
pub(super) struct Aids {
    pub symbols: Option<Span>,
    pub trigrams: Option<Trigrams>,
    pub lengths: Option<Lengths>,
}

/// A text that is being written.
pub(super) struct Entry<'a> {
    pub text: &'a [u8],
    /// How much of it the one before in its bucket has too.
    pub shared: usize,
}

impl<'a> Entry<'a> {
    pub fn all(sorted: &[&'a [u8]]) -> Vec<Entry<'a>> {
        let entry = |(at, &text): (usize, &&'a [u8])| {
            let previous = if at % BUCKET == 0 { &[] } else { sorted[at - 1] };
            let words = text.as_chunks::<8>().0.iter().zip(previous.as_chunks().0);
            let start = 8 * words.take_while(|(a, b)| a == b).count();
            let bytes = text[start..].iter().zip(&previous[start..]);
            Entry { text, shared: start + bytes.take_while(|(a, b)| a == b).count() }
        };
        sorted.par_iter().with_min_len(TEXTS_A_WORD).enumerate().map(entry).collect()
    }

    fn rest(&self) -> &'a [u8] {
        &self.text[self.shared..]
    }
}

/// The bytes of the buckets of `entries`, and the length of each.
fn encode_buckets(entries: &[Entry], compressor: Option<&Compressor>) -> (Vec<u8>, Vec<u64>) {
    let mut bytes = Vec::new();
    let encode = |bucket: &[Entry]| {
        let start = bytes.len();
        for entry in bucket {
            let compressed = compressor.map(|it| it.compress(entry.rest()));
            let rest = compressed.as_deref().unwrap_or(entry.rest());
            varint::write(entry.shared as u64, &mut bytes);
            varint::write(rest.len() as u64, &mut bytes);
            bytes.extend_from_slice(rest);
        }
        (bytes.len() - start) as u64
    };
    let lengths = entries.chunks(BUCKET).map(encode).collect();
    (bytes, lengths)
}

impl Dictionary {
    pub(super) fn write(
        entries: &[Entry],
        compressor: Option<&Compressor>,
        blob: &mut Blob,
    ) -> Dictionary {
        let (start, mut offsets) = (blob.end(), vec![0]);
        for wave in entries.chunks(64 * TEXTS_A_WORD) {
            let parts = wave.par_chunks(TEXTS_A_WORD).map(|it| encode_buckets(it, compressor));
            for (bytes, lengths) in parts.collect::<Vec<_>>() {
                blob.append(&bytes);
                lengths.iter().for_each(|length| offsets.push(offsets[offsets.len() - 1] + length));
            }
        }
        Dictionary {
            texts: entries.len() as u64,
            text_bytes: entries.iter().map(|it| it.text.len() as u64).sum(),
            buckets: blob.since(start),
            offsets: blob.append(bytemuck::cast_slice(&offsets)),
        }
    }

    /// The same, compressed if that pays, and with trigrams if it `is_searched` and large.
    pub(super) fn write_with_aids(
        entries: &[Entry],
        is_searched: bool,
        blob: &mut Blob,
    ) -> (Dictionary, Aids) {
        let compressor = symbols::train(&entries.iter().map(Entry::rest).collect());
        let dictionary = Dictionary::write(entries, compressor.as_ref(), blob);
        let symbols = compressor.map(|it| blob.append(bytemuck::bytes_of(&Symbols::of(&it))));
        let places = is_searched.then(|| Trigrams::places_for(entries, dictionary.text_bytes));
        let trigrams = places.flatten().map(|places| {
            let words = entries.par_chunks(TEXTS_A_WORD).map(|it| Trigrams::words(it, places));
            Trigrams::write(&words.collect::<Vec<_>>(), places, blob)
        });
        let lengths = symbols.map(|_| Lengths::write(entries, blob));
        (dictionary, Aids { symbols, trigrams, lengths })
    }

    pub fn bytes(&self) -> u64 {
        self.buckets.length.saturating_add(self.offsets.length)
    }

    #[inline]
    fn bucket<'a>(&self, region: &'a Region, bucket: u64) -> Result<&'a [u8]> {
        let offsets = region.read(self.offsets, bucket * 8, 16)?;
        let [start, end]: [u64; 2] = bytemuck::pod_read_unaligned(offsets);
        region.read(self.buckets, start, end.wrapping_sub(start))
    }
}

/// How much of the text before is shared, and the rest as it is stored.
#[inline(always)]
fn read_entry<'a>(bytes: &mut &'a [u8]) -> Option<(usize, &'a [u8])> {
    let (shared, length) = match **bytes {
        [shared @ ..128, length @ ..128, ..] => {
            *bytes = &bytes[2..];
            (shared.into(), length.into())
        }
        _ => (varint::read(bytes)? as usize, varint::read(bytes)? as usize),
    };
    Some((shared, bytes.split_off(..length)?))
}

/// Reads a dictionary, fastest in ascending order.
pub struct Cursor<'a> {
    dictionary: &'a Dictionary,
    symbols: Option<&'a Symbols>,
    region: &'a Region,
    /// The code of the first entry in `unread`. The text before it is the first `length` bytes of `text`.
    next: u64,
    unread: &'a [u8],
    text: Vec<u8>,
    length: usize,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(
        dictionary: &'a Dictionary,
        symbols: Option<&'a Symbols>,
        region: &'a Region,
    ) -> Self {
        Cursor { dictionary, symbols, region, next: 0, unread: &[], text: Vec::new(), length: 0 }
    }

    #[inline]
    pub fn text(&mut self, code: u64) -> Result<&[u8]> {
        const SIZE: u64 = BUCKET as u64;
        let is_ahead = self.next > 0 && code >= self.next - 1;
        if !is_ahead || code / SIZE != (self.next - 1) / SIZE {
            self.unread = self.dictionary.bucket(self.region, code / SIZE)?;
            self.next = code - code % SIZE;
        }
        let read = match self.next == code {
            true => read_entry(&mut self.unread).map(|(shared, rest)| self.extend(shared, rest)),
            false => self.skip((code + 1 - self.next) as usize),
        };
        self.next = read.map_or(0, |()| code + 1);
        read.ok_or_else(|| self.region.damaged("a dictionary is malformed"))?;
        Ok(&self.text[..self.length])
    }

    /// Reads so many entries. Of all but the last, only what they leave in that one's text is decoded.
    fn skip(&mut self, entries: usize) -> Option<()> {
        let mut read = [(0, &[][..]); BUCKET];
        for entry in &mut read[..entries] {
            *entry = read_entry(&mut self.unread)?;
        }
        let (mut needed, mut count, mut end) = ([(0, &[][..]); BUCKET], 0, usize::MAX);
        for &(shared, rest) in read[..entries].iter().rev() {
            // No byte is stored as more than two.
            let most = end.saturating_sub(shared).saturating_mul(2);
            needed[count % BUCKET] = (shared, &rest[..rest.len().min(most)]);
            (count, end) = (count + usize::from(shared < end), end.min(shared));
        }
        needed[..count].iter().rev().for_each(|&(shared, rest)| self.extend(shared, rest));
        Some(())
    }

    /// Makes the text its first `shared` bytes and then `rest`.
    #[inline(always)]
    fn extend(&mut self, shared: usize, rest: &[u8]) {
        let shared = shared.min(self.length);
        self.length = match self.symbols {
            Some(symbols) => symbols.expand(rest, &mut self.text, shared),
            None => {
                self.text.truncate(shared);
                self.text.extend_from_slice(rest);
                self.text.len()
            }
        };
    }

    /// Starts loading what the text of `code` will be decoded from.
    #[inline]
    pub fn prefetch(&self, code: u64) -> Result<()> {
        let bucket = self.dictionary.bucket(self.region, code / BUCKET as u64)?;
        let needed = bucket.len() * (code as usize % BUCKET + 1) / BUCKET + 64;
        (0..needed.min(MOST_PREFETCHED)).step_by(64).for_each(|at| prefetch(bucket, at));
        Ok(())
    }

    /// Starts loading where that is, which is needed before it.
    #[inline]
    pub fn prefetch_place(&self, code: u64) {
        self.region.prefetch(self.dictionary.offsets, code / BUCKET as u64 * 8);
    }

    /// The number of texts that sort before `text`.
    pub fn rank(&mut self, text: &[u8]) -> Result<u64> {
        const SIZE: u64 = BUCKET as u64;
        let (mut low, mut high) = (0, self.dictionary.texts.div_ceil(SIZE));
        while low < high {
            let middle = low.midpoint(high);
            if self.text(middle * SIZE)? < text { low = middle + 1 } else { high = middle }
        }
        let (mut code, end) = (low.saturating_sub(1) * SIZE, self.dictionary.texts.min(low * SIZE));
        while code < end && self.text(code)? < text {
            code += 1;
        }
        Ok(code)
    }
}
