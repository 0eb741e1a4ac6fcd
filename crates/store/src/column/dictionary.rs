//! A segment's distinct texts, sorted and front-coded: each stores only what follows the prefix
//! that it shares with the one before. A text's code is its rank.

use bitsift_envelope::varint;
use bitsift_value::Result;
use serde::{Deserialize, Serialize};

use crate::{Blob, Region, Span};

/// Texts in a bucket. The first is stored whole, so decoding can start there.
const BUCKET: u64 = 16;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Dictionary {
    pub texts: u64,
    /// The length of all the texts, decoded.
    pub text_bytes: u64,
    buckets: Span,
    /// Where each bucket starts, and the last one ends.
    offsets: Span,
}

impl Dictionary {
    pub(super) fn write<'a>(sorted: impl Iterator<Item = &'a [u8]>, blob: &mut Blob) -> Dictionary {
        let (start, mut offsets) = (blob.end(), Vec::new());
        let (mut texts, mut text_bytes, mut previous) = (0, 0, &[][..]);
        for text in sorted {
            if texts % BUCKET == 0 {
                offsets.push(blob.end() - start);
                previous = &[];
            }
            let shared = text.iter().zip(previous).take_while(|(a, b)| a == b).count();
            [shared, text.len() - shared]
                .into_iter()
                .for_each(|length| blob.append_number(length as u64));
            blob.append(&text[shared..]);
            (texts, text_bytes, previous) = (texts + 1, text_bytes + text.len() as u64, text);
        }
        offsets.push(blob.end() - start);
        let buckets = blob.since(start);
        Dictionary {
            texts,
            text_bytes,
            buckets,
            offsets: blob.append(bytemuck::cast_slice(&offsets)),
        }
    }

    pub fn bytes(&self) -> u64 {
        self.buckets.length.saturating_add(self.offsets.length)
    }

    fn bucket<'a>(&self, region: &'a Region, bucket: u64) -> Result<&'a [u8]> {
        let offsets = region.read(self.offsets, bucket * 8, 16)?;
        let [start, end]: [u64; 2] = bytemuck::pod_read_unaligned(offsets);
        region.read(self.buckets, start, end.wrapping_sub(start))
    }
}

/// How much of the text before is shared, and the rest.
#[inline]
fn read_entry<'a>(region: &Region, bytes: &mut &'a [u8]) -> Result<(usize, &'a [u8])> {
    let mut read = || {
        let (shared, length) = (varint::read(bytes)? as usize, varint::read(bytes)? as usize);
        Some((shared, bytes.split_off(..length)?))
    };
    read().ok_or_else(|| region.damaged("a dictionary is malformed"))
}

/// Reads a dictionary, fastest in ascending order.
pub struct Cursor<'a> {
    dictionary: &'a Dictionary,
    region: &'a Region,
    /// The code of the first entry in `unread`; `text` holds the one before.
    next: u64,
    unread: &'a [u8],
    text: Vec<u8>,
}

impl<'a> Cursor<'a> {
    pub fn new(dictionary: &'a Dictionary, region: &'a Region) -> Self {
        Cursor { dictionary, region, next: 0, unread: &[], text: Vec::new() }
    }

    #[inline]
    pub fn text(&mut self, code: u64) -> Result<&[u8]> {
        let is_ahead = self.next > 0 && code >= self.next - 1;
        if !is_ahead || code / BUCKET != (self.next - 1) / BUCKET {
            self.unread = self.dictionary.bucket(self.region, code / BUCKET)?;
            self.next = code - code % BUCKET;
        }
        if self.next == code {
            let (shared, rest) = read_entry(self.region, &mut self.unread)?;
            self.text.truncate(shared);
            self.text.extend_from_slice(rest);
            self.next += 1;
            return Ok(&self.text);
        }
        // Of the entries on the way, only those are copied that leave bytes in the wanted text.
        let (mut kept, mut count) = ([(0, &[][..]); BUCKET as usize], 0);
        while self.next <= code {
            let entry = read_entry(self.region, &mut self.unread)?;
            while count > 0 && kept[count - 1].0 >= entry.0 {
                count -= 1;
            }
            (kept[count], count, self.next) = (entry, count + 1, self.next + 1);
        }
        for &(shared, rest) in &kept[..count] {
            self.text.truncate(shared);
            self.text.extend_from_slice(rest);
        }
        Ok(&self.text)
    }

    /// The number of texts that sort before `text`.
    pub fn rank(&mut self, text: &[u8]) -> Result<u64> {
        let (mut low, mut high) = (0, self.dictionary.texts.div_ceil(BUCKET));
        while low < high {
            let middle = low.midpoint(high);
            let (_, first) =
                read_entry(self.region, &mut self.dictionary.bucket(self.region, middle)?)?;
            if first < text { low = middle + 1 } else { high = middle }
        }
        let (mut code, end) =
            (low.saturating_sub(1) * BUCKET, self.dictionary.texts.min(low * BUCKET));
        while code < end && self.text(code)? < text {
            code += 1;
        }
        Ok(code)
    }
}
