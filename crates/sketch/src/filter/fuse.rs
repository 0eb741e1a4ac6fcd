use std::hint::select_unpredictable;
use std::io::{self, Write};

use bitsift_bitmap::kernel;
use bitsift_envelope::Format;

use super::{AHEAD, CACHED_BYTES, Membership, test_ahead};
use crate::buffer::untouched;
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
    #[inline(always)]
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

    /// The same from their [hashes](crate::hash). Building takes about 20 bytes a key.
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

/// The mixed hashes in the order of their top bits, and the number of those bits. That is roughly by
/// first slot, so they sweep through memory instead of jumping about it.
fn sort_roughly(shape: Shape, hashes: &[u64]) -> Result<(Vec<u64>, u32)> {
    let bits = (shape.span / shape.segment).next_power_of_two().ilog2().max(1);
    let (mut order, mut next) = (untouched::<u64>(hashes.len())?, vec![0; 1 << bits]);
    hashes.iter().for_each(|&hash| next[(shape.mix(hash) >> (64 - bits)) as usize] += 1);
    next.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    for mixed in hashes.iter().map(|&hash| shape.mix(hash)) {
        let place = &mut next[(mixed >> (64 - bits)) as usize];
        kernel::prefetch(&order[..], 8 * *place + 64);
        order[*place] = mixed;
        *place += 1;
    }
    Ok((order, bits))
}

/// Peels off, again and again, a key that is alone in a slot. Leaves the keys in that order, and
/// returns which of its three slots each had to itself; or `None` if some are never alone.
fn peel(shape: Shape, order: &mut [u64], sorted_bits: u32) -> Result<Option<Vec<u8>>> {
    // For each slot, the XOR of its keys; and four times their number, plus the XOR of which of
    // their three slots it is.
    let slot_count = shape.slot_count() as usize;
    let (mut keys, mut tallies) = (untouched::<u64>(slot_count)?, untouched::<u8>(slot_count)?);
    let (keys, tallies) = (&mut keys[..slot_count], &mut tallies[..slot_count]);
    let (mut alone, mut owners) =
        (vec![0; slot_count.min(STRETCH) + 1], untouched::<u8>(order.len())?);
    let (mut added, mut peeled, mut is_crowded) = (0, 0, false);
    let is_large = 9 * slot_count > 4 * CACHED_BYTES;
    let load = |keys: &[u64], tallies: &[u8], slot: usize| {
        kernel::prefetch(keys, 8 * slot);
        kernel::prefetch(tallies, slot);
    };
    // A stretch at a time, keys are added and then peeled, while their slots are still in cache.
    for start in (0..slot_count).step_by(STRETCH) {
        let end = slot_count.min(start + STRETCH);
        let may_reach =
            |&&mixed: &&u64| reduce(mixed & !(u64::MAX >> sorted_bits), shape.span) < end as u64;
        for &mixed in order[added..].iter().take_while(may_reach) {
            if is_large && let Some(&later) = order.get(added + AHEAD) {
                shape
                    .slots_of(later)
                    .iter()
                    .for_each(|&slot| kernel::prefetch(keys, 8 * slot as usize));
            }
            for (which, slot) in (0..).zip(shape.slots_of(mixed).map(|slot| slot as usize)) {
                keys[slot] ^= mixed;
                tallies[slot] = tallies[slot].wrapping_add(4) ^ which;
                is_crowded |= tallies[slot] < 4;
            }
            added += 1;
        }
        if is_crowded {
            return Ok(None);
        }
        let (mut taken, mut queued) = (0, 0);
        for (slot, tally) in (start..).zip(&tallies[start..end]) {
            alone[queued] = slot;
            queued += usize::from(tally / 4 == 1);
        }
        // First in, first out: the next keys do not depend on this one, so their slots can be loaded.
        while taken < queued {
            if is_large && taken + 2 * AHEAD < queued {
                load(keys, tallies, alone[taken + 2 * AHEAD]);
            }
            if is_large && taken + AHEAD < queued {
                let later = shape.slots_of(keys[alone[taken + AHEAD]]);
                later.iter().for_each(|&slot| load(keys, tallies, slot as usize));
            }
            let (mixed, tally) = (keys[alone[taken]], tallies[alone[taken]]);
            taken += 1;
            if tally / 4 != 1 {
                continue;
            } else if queued + 2 > alone.len() {
                alone.resize(2 * queued, 0);
            }
            let (owner, [a, b, c]) = (tally % 4, shape.slots_of(mixed));
            (order[peeled], owners[peeled], peeled) = (mixed, owner, peeled + 1);
            // Its own slot is never read again.
            let lower = (u8::from(owner == 0), select_unpredictable(owner == 0, b, a) as usize);
            let upper = (2 - u8::from(owner == 2), select_unpredictable(owner == 2, b, c) as usize);
            for (which, slot) in [lower, upper] {
                keys[slot] ^= mixed;
                tallies[slot] = (tallies[slot] - 4) ^ which;
                alone[queued] = slot;
                queued += usize::from((tallies[slot] / 4 == 1) & (slot < end));
            }
        }
    }
    Ok((peeled == order.len()).then_some(owners))
}

/// Peels the keys, and then fills their slots in reverse.
fn solve(shape: Shape, hashes: &[u64]) -> Result<Option<Buffer>> {
    let (mut order, sorted_bits) = sort_roughly(shape, hashes)?;
    let Some(owners) = peel(shape, &mut order, sorted_bits)? else { return Ok(None) };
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
        self.count > 0 && self.shape.mismatch(self.slots.as_ref(), self.shape.mix(hash)) == 0
    }

    fn contains_hashes(&self, hashes: &[u64], found: &mut Vec<bool>) {
        let (shape, slots, start) = (self.shape, self.slots.as_ref(), found.len());
        found.resize(start + hashes.len(), false);
        if self.count == 0 {
            return;
        } else if slots.len() <= CACHED_BYTES {
            for (found, &hash) in found[start..].iter_mut().zip(hashes) {
                *found = shape.mismatch(slots, shape.mix(hash)) == 0;
            }
            return;
        }
        let load = |hash| {
            self.prefetch(hash);
            shape.mix(hash)
        };
        test_ahead(hashes, &mut found[start..], load, |mixed| shape.mismatch(slots, mixed) == 0);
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
