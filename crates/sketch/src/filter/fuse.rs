use std::io::{self, Write};

use bitsift_bitmap::kernel;
use bitsift_envelope::Format;

use super::{CACHED_BYTES, Membership};
use crate::buffer::zeroed;
use crate::error::check_filter_rate;
use crate::hash::{reduce, remix};
use crate::stored::{self, require};
use crate::{Buffer, Error, Result, Save};

const WIDEST: u32 = 56;
const LONGEST_SEGMENT: u32 = 18;
/// The slots that are scanned between two rounds of peeling.
const STRETCH: usize = 1 << 16;

/// A binary fuse filter: the smallest for a set that never changes.
///
/// Each key has three slots in neighbouring segments, whose values XOR to its fingerprint.
///
/// ```
/// use bitsift_sketch::filter::{Fuse, Membership};
///
/// let words = Fuse::from_keys(["tea", "coffee", "tea"], 0.001)?;
/// assert!(words.count() == 2 && words.contains(b"tea") && !words.contains(b"milk"));
/// # Ok::<(), bitsift_sketch::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Fuse<D = Buffer> {
    slots: D,
    shape: Shape,
    count: u64,
}

#[derive(Clone, Copy, Debug)]
struct Shape {
    seed: u64,
    /// Of a fingerprint, in bits.
    width: u32,
    /// A power of two.
    segment: u64,
    /// The slots that can be a key's first: all but the last two segments.
    span: u64,
}

impl Shape {
    fn slot_count(self) -> u64 {
        self.span + 2 * self.segment
    }

    fn bytes(self) -> u64 {
        (self.slot_count() * u64::from(self.width)).div_ceil(8) + 8
    }

    #[inline]
    fn mix(self, hash: u64) -> u64 {
        let product = (hash ^ self.seed).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        product ^ product >> 32
    }

    #[inline]
    fn slots_of(self, mixed: u64) -> [u64; 3] {
        let (first, within) = (reduce(mixed, self.span), self.segment - 1);
        [
            first,
            (first + self.segment) ^ (mixed >> 18 & within),
            (first + 2 * self.segment) ^ (mixed & within),
        ]
    }

    /// The XOR of a key's slots and its fingerprint, which is 0 for a member.
    #[inline]
    fn mismatch(self, slots: &[u8], mixed: u64) -> u64 {
        let ([a, b, c], fingerprint) =
            (self.slots_of(mixed), mixed.wrapping_mul(0xbf58_476d_1ce4_e5b9));
        if self.width == 8 {
            return (slots[a as usize]
                ^ slots[b as usize]
                ^ slots[c as usize]
                ^ (fingerprint >> 56) as u8)
                .into();
        }
        let read = |slot: u64| {
            let bit = slot * u64::from(self.width);
            let byte = (bit / 8) as usize;
            bytemuck::pod_read_unaligned::<u64>(&slots[byte..byte + 8]) >> (bit % 8)
        };
        (read(a) ^ read(b) ^ read(c) ^ fingerprint >> (64 - self.width)) & ((1 << self.width) - 1)
    }
}

impl Fuse {
    /// The filter of `keys`, which may repeat.
    pub fn from_keys(keys: impl IntoIterator<Item: AsRef<[u8]>>, error: f64) -> Result<Fuse> {
        let hashes: Vec<u64> = keys.into_iter().map(|key| crate::hash(key.as_ref())).collect();
        Fuse::from_hashes(&hashes, error)
    }

    /// The same from their [hashes](crate::hash). Building takes about 21 bytes a key.
    pub fn from_hashes(hashes: &[u64], error: f64) -> Result<Fuse> {
        check_filter_rate(hashes.len() as u64, error)?;
        let width = Some((-error.log2()).ceil() as u32)
            .filter(|&width| width <= WIDEST)
            .ok_or(Error::TooExact(error))?;
        // These sizes are Graf and Lemire's, under which nearly every seed works.
        let keys = hashes.len().max(2) as f64;
        let segment = 1 << ((keys.ln() / 3.33f64.ln() + 2.25) as u32).min(LONGEST_SEGMENT);
        let mut room = keys * (0.875 + 0.25 * 1e6f64.ln() / keys.ln()).max(1.125);
        for attempt in 1.. {
            let span = (room as u64).div_ceil(segment).saturating_sub(2).max(1) * segment;
            let shape = Shape { seed: remix(attempt), width: width.max(1), segment, span };
            if let Some(slots) = solve(shape, hashes)? {
                return Ok(Fuse { slots, shape, count: hashes.len() as u64 });
            } else if attempt == 1 {
                // Repeats always fail, and looking for them costs more than most builds.
                let mut distinct = hashes.to_vec();
                distinct.sort_unstable();
                distinct.dedup();
                if distinct.len() < hashes.len() {
                    distinct.shrink_to_fit();
                    return Fuse::from_hashes(&distinct, error);
                }
            } else if attempt % 4 == 0 {
                room *= 1.02;
            }
        }
        unreachable!("the attempts do not end")
    }
}

/// Peels off, again and again, a key that is alone in a slot; then fills those slots in reverse.
fn solve(shape: Shape, hashes: &[u64]) -> Result<Option<Buffer>> {
    // Sorted roughly by first slot, the keys sweep through memory instead of jumping about it.
    let bits = (shape.span / shape.segment).next_power_of_two().ilog2().max(1);
    let (mut order, mut next) = (zeroed::<u64>(hashes.len())?, vec![0; 1 << bits]);
    hashes.iter().for_each(|&hash| next[(shape.mix(hash) >> (64 - bits)) as usize] += 1);
    next.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    for mixed in hashes.iter().map(|&hash| shape.mix(hash)) {
        let place = &mut next[(mixed >> (64 - bits)) as usize];
        order[*place] = mixed;
        *place += 1;
    }

    // For each slot, the XOR of its keys; and four times their number, plus the XOR of which of
    // their three slots it is.
    let slot_count = shape.slot_count() as usize;
    let (mut keys, mut tallies, mut is_crowded) =
        (zeroed::<u64>(slot_count)?, zeroed::<u8>(slot_count)?, false);
    for &mixed in &order {
        for (which, slot) in (0..).zip(shape.slots_of(mixed).map(|slot| slot as usize)) {
            (keys[slot], tallies[slot]) =
                (keys[slot] ^ mixed, tallies[slot].wrapping_add(4) ^ which);
            is_crowded |= tallies[slot] < 4;
        }
    }
    if is_crowded {
        return Ok(None);
    }
    // Peeling follows the scan through memory, a stretch at a time, so that it stays in cache. The
    // queue is first in, first out: the next keys do not depend on this one, and their loads overlap.
    let (mut alone, mut owners, mut peeled) = (Vec::new(), zeroed::<u8>(hashes.len())?, 0);
    for start in (0..slot_count).step_by(STRETCH) {
        let (end, mut taken, mut queued) = (slot_count.min(start + STRETCH), 0, 0);
        alone.resize(alone.len().max(STRETCH + 1), 0);
        for (slot, tally) in (start..).zip(&tallies[start..end]) {
            alone[queued] = slot;
            queued += usize::from(tally / 4 == 1);
        }
        while taken < queued {
            let (mixed, tally) = (keys[alone[taken]], tallies[alone[taken]]);
            taken += 1;
            if tally / 4 != 1 {
                continue;
            } else if queued + 3 > alone.len() {
                alone.resize(2 * queued, 0);
            }
            (order[peeled], owners[peeled], peeled) = (mixed, tally % 4, peeled + 1);
            for (which, slot) in (0..).zip(shape.slots_of(mixed).map(|slot| slot as usize)) {
                (keys[slot], tallies[slot]) = (keys[slot] ^ mixed, (tallies[slot] - 4) ^ which);
                alone[queued] = slot;
                queued += usize::from((tallies[slot] / 4 == 1) & (slot < end));
            }
        }
    }
    if peeled < hashes.len() {
        return Ok(None);
    }

    let mut buffer = Buffer::zeroed(shape.bytes())?;
    let slots = buffer.as_mut();
    for (&mixed, &owner) in order.iter().zip(&owners).rev() {
        let (value, bit) = (
            shape.mismatch(slots, mixed),
            shape.slots_of(mixed)[usize::from(owner)] * u64::from(shape.width),
        );
        if shape.width == 8 {
            slots[(bit / 8) as usize] = value as u8;
            continue;
        }
        let word = &mut slots[(bit / 8) as usize..][..8];
        let filled = bytemuck::pod_read_unaligned::<u64>(word) | value << (bit % 8);
        word.copy_from_slice(&filled.to_le_bytes());
    }
    Ok(Some(buffer))
}

impl<'a> Fuse<&'a [u8]> {
    /// Reads in place what [`Save`] wrote.
    pub fn open(bytes: &'a [u8]) -> Result<Self> {
        let ([seed, width, segment, span, count], slots) = stored::open_part(Self::FORMAT, bytes)?;
        require(
            (1..=WIDEST.into()).contains(&width)
                && segment.is_power_of_two()
                && segment.ilog2() <= LONGEST_SEGMENT,
        )?;
        let shape = Shape { seed, width: width as u32, segment, span };
        require(
            (1..1 << 56).contains(&span)
                && span.is_multiple_of(segment)
                && shape.bytes() == slots.len() as u64,
        )?;
        Ok(Fuse { slots, shape, count })
    }
}

impl<D: AsRef<[u8]>> Fuse<D> {
    /// A copy that has its own bytes.
    pub fn to_owned(&self) -> Result<Fuse> {
        Ok(Fuse {
            slots: Buffer::copy_of(self.slots.as_ref())?,
            shape: self.shape,
            count: self.count,
        })
    }
}

impl<D> Fuse<D> {
    /// The number of distinct keys.
    pub fn count(&self) -> u64 {
        self.count
    }
}

impl<D: AsRef<[u8]>> Membership for Fuse<D> {
    type Hash = u64;

    #[inline]
    fn hash(&self, key: &[u8]) -> u64 {
        crate::hash(key)
    }

    #[inline]
    fn contains_hash(&self, hash: u64) -> bool {
        (self.shape.mismatch(self.slots.as_ref(), self.shape.mix(hash)) == 0) & (self.count > 0)
    }

    #[inline]
    fn prefetch(&self, hash: u64) {
        if self.slots.as_ref().len() <= CACHED_BYTES {
            return;
        }
        for slot in self.shape.slots_of(self.shape.mix(hash)) {
            kernel::prefetch(
                self.slots.as_ref(),
                (slot * u64::from(self.shape.width) / 8) as usize,
            );
        }
    }

    fn error(&self) -> f64 {
        0.5f64.powi(self.shape.width as i32)
    }
}

impl<D: AsRef<[u8]>> Save for Fuse<D> {
    const FORMAT: Format = bitsift_envelope::formats::FUSE;

    fn write_to(&self, output: &mut dyn Write) -> io::Result<()> {
        let Shape { seed, width, segment, span } = self.shape;
        stored::write(
            Self::FORMAT,
            [([seed, width.into(), segment, span, self.count], self.slots.as_ref())],
            output,
        )
    }
}
