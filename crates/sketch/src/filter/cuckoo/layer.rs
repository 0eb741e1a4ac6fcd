//! One table of a cuckoo filter: buckets of four fingerprints, packed to the bit.
//!
//! A later layer *refines* each earlier one: two keys that it cannot tell apart, they cannot either.
//! Its fingerprints extend the first layer's, and each bucket is split in two once more.

use bitsift_bitmap::kernel;

use crate::hash::{reduce, remix};
use crate::{Buffer, Result};

/// A bucket starts on a half byte, and is read as 128 bits.
pub const WIDEST: u32 = 31;
const MOST_KICKS: usize = 500;
const SCATTER: u64 = 0x9e37_79b9_7f4a_7c15;

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// The first layer's buckets and fingerprint bits.
    pub first_buckets: u64,
    pub first_width: u32,
    /// How often the buckets have doubled since.
    pub doublings: u32,
    pub width: u32,
}

impl Shape {
    pub fn buckets(self) -> u64 {
        self.first_buckets << self.doublings
    }

    pub fn bytes(self) -> u64 {
        (self.buckets() * u64::from(self.width)).div_ceil(2) + 16
    }

    /// The chance that a stranger matches one given fingerprint, times the buckets.
    pub fn error_of_one(self) -> f64 {
        2.0 / ((1u64 << self.first_width) - 1) as f64
            / (1u64 << (self.width - self.first_width)) as f64
    }
}

#[derive(Clone, Debug)]
pub struct Layer<D> {
    pub shape: Shape,
    pub bytes: D,
    pub count: u64,
    /// The lowest bit of each slot of a bucket, and the highest.
    lowest: u128,
    highest: u128,
    /// The bits of a fingerprint that the first layer has too.
    first_bits: u64,
}

/// A key's fingerprint and its two buckets.
#[derive(Clone, Copy)]
pub struct Place(u32, [u64; 2]);

impl<D: AsRef<[u8]>> Layer<D> {
    pub fn new(shape: Shape, bytes: D, count: u64) -> Self {
        let lowest: u128 = (0..4).map(|slot| 1 << (slot * shape.width)).sum();
        let (highest, first_bits) = (lowest << (shape.width - 1), (1 << shape.first_width) - 1);
        Layer { shape, bytes, count, lowest, highest, first_bits }
    }

    pub fn to_mutable(&self) -> Result<Layer<Buffer>> {
        Ok(Layer::new(self.shape, Buffer::copy_of(self.bytes.as_ref())?, self.count))
    }

    /// A fingerprint's other bucket; from there, this one again.
    #[inline(always)]
    fn other_bucket(&self, bucket: u64, fingerprint: u32) -> u64 {
        let Shape { first_buckets, doublings, .. } = self.shape;
        // One product alone would put all mirrors on a lattice, and the table would fill unevenly.
        let mixed = (u64::from(fingerprint) & self.first_bits).wrapping_mul(SCATTER);
        let mixed = mixed.wrapping_mul(mixed ^ SCATTER.swap_bytes());
        let sum = reduce(mixed, first_buckets);
        let mirror = |coarse: u64| {
            let difference = sum.wrapping_sub(coarse);
            difference.min(difference.wrapping_add(first_buckets))
        };
        if doublings == 0 {
            return mirror(bucket);
        }
        // Each doubling takes one more bit from the top, so earlier ones keep theirs.
        let fine = bucket ^ mixed << 24 >> (64 - doublings);
        mirror(bucket >> doublings) << doublings | fine & ((1 << doublings) - 1)
    }

    #[inline(always)]
    pub fn place(&self, hash: u64) -> Place {
        let (fingerprint, bucket) = self.first_place(hash);
        Place(fingerprint, [bucket, self.other_bucket(bucket, fingerprint)])
    }

    /// A key's fingerprint and its first bucket.
    #[inline(always)]
    fn first_place(&self, hash: u64) -> (u32, u64) {
        let Shape { first_width, width, doublings, .. } = self.shape;
        // Never 0, which marks an empty slot.
        let mut fingerprint = 1 + reduce(hash.wrapping_mul(SCATTER), self.first_bits) as u32;
        let mut buckets = self.shape.first_buckets;
        if doublings > 0 {
            fingerprint |= (hash << first_width) as u32 & ((1 << width) - 1);
            buckets <<= doublings;
        }
        (fingerprint, reduce(hash, buckets))
    }

    /// The bucket's first byte, and its first bit there.
    #[inline]
    fn locate(&self, bucket: u64) -> (usize, u32) {
        let halves = bucket * u64::from(self.shape.width);
        ((halves / 2) as usize, 4 * (halves % 2) as u32)
    }

    #[inline]
    fn read(&self, bucket: u64) -> u128 {
        let (byte, shift) = self.locate(bucket);
        bytemuck::pod_read_unaligned::<u128>(&self.bytes.as_ref()[byte..byte + 16]) >> shift
    }

    #[inline(always)]
    fn read_narrow(&self, bucket: u64) -> u64 {
        let (byte, shift) = self.locate(bucket);
        bytemuck::pod_read_unaligned::<u64>(&self.bytes.as_ref()[byte..byte + 8]) >> shift
    }

    #[inline(always)]
    fn fingerprints(&self, bucket: u64) -> [u32; 4] {
        let width = self.shape.width;
        let (low, high) = if self.is_narrow() {
            (self.read_narrow(bucket), self.read_narrow(bucket) >> (2 * width))
        } else {
            (self.read(bucket) as u64, (self.read(bucket) >> (2 * width)) as u64)
        };
        [low, low >> width, high, high >> width].map(|bits| bits as u32 & ((1 << width) - 1))
    }

    /// Whether a bucket fits 64 bits: nearly every filter, and half the work.
    #[inline]
    fn is_narrow(&self) -> bool {
        self.shape.width <= 15
    }

    /// Whether it is a narrow first layer. In code that is inlined under this test, the compiler
    /// drops what only other layers need.
    #[inline(always)]
    fn is_plain(&self) -> bool {
        self.shape.doublings == 0 && self.is_narrow()
    }

    /// Not 0 if a slot holds `value`; then its lowest bit is the top bit of the first such slot.
    #[inline(always)]
    fn matches(&self, bucket: u64, value: u32) -> u128 {
        if self.is_narrow() {
            return self.narrow_matches(bucket, value).into();
        }
        let differences = self.read(bucket) ^ (self.lowest * u128::from(value));
        differences.wrapping_sub(self.lowest) & !differences & self.highest
    }

    #[inline(always)]
    fn narrow_matches(&self, bucket: u64, value: u32) -> u64 {
        let lowest = self.lowest as u64;
        let differences = self.read_narrow(bucket) ^ (lowest * u64::from(value));
        differences.wrapping_sub(lowest) & !differences & self.highest as u64
    }

    #[inline(always)]
    pub fn contains(&self, Place(fingerprint, [first, second]): Place) -> bool {
        if self.is_narrow() {
            self.narrow_matches(first, fingerprint) | self.narrow_matches(second, fingerprint) != 0
        } else {
            self.matches(first, fingerprint) | self.matches(second, fingerprint) != 0
        }
    }

    pub fn copies(&self, hash: u64) -> u64 {
        let Place(fingerprint, [first, second]) = self.place(hash);
        let buckets = [first].into_iter().chain((second != first).then_some(second));
        buckets.flat_map(|it| self.fingerprints(it)).filter(|&it| it == fingerprint).count() as u64
    }

    #[inline(always)]
    pub fn prefetch(&self, Place(_, buckets): Place) {
        for bucket in buckets {
            kernel::prefetch(self.bytes.as_ref(), self.locate(bucket).0);
        }
    }
}

impl Layer<Buffer> {
    /// Flips `bits` in the 64 that start at `byte`.
    #[inline(always)]
    fn flip_word(&mut self, byte: usize, bits: u64) {
        let word = &mut self.bytes.as_mut()[byte..byte + 8];
        let flipped = bytemuck::pod_read_unaligned::<u64>(word) ^ bits;
        word.copy_from_slice(&flipped.to_le_bytes());
    }

    /// Flips `bits` in the slot that starts at bit `start` of a bucket.
    #[inline(always)]
    fn flip(&mut self, bucket: u64, start: u32, bits: u32) {
        let (byte, shift) = self.locate(bucket);
        // A narrow bucket's own word is in cache, and its address does not wait for what was read.
        let skipped = if self.is_narrow() { 0 } else { (shift + start) / 8 };
        self.flip_word(byte + skipped as usize, u64::from(bits) << (shift + start - 8 * skipped));
    }

    /// Puts `new` in a slot of the bucket that holds `old`, if one does.
    #[inline(always)]
    fn replace(&mut self, bucket: u64, old: u32, new: u32) -> bool {
        if !self.is_narrow() {
            return self.replace_wide(bucket, old, new);
        }
        let found = self.narrow_matches(bucket, old);
        if found != 0 {
            self.flip(bucket, found.trailing_zeros() + 1 - self.shape.width, old ^ new);
        }
        found != 0
    }

    #[inline(never)]
    fn replace_wide(&mut self, bucket: u64, old: u32, new: u32) -> bool {
        let found = self.matches(bucket, old);
        if found != 0 {
            self.flip(bucket, found.trailing_zeros() + 1 - self.shape.width, old ^ new);
        }
        found != 0
    }

    /// Puts a key's fingerprint in an empty slot, or takes it out; in its first bucket if it can.
    ///
    /// Out of cache, calls overlap as far as their instructions fit the CPU's window. So the
    /// commonest case is short and inlined, and all others are a call.
    #[inline(always)]
    fn change<const IS_INSERT: bool>(&mut self, hash: u64) -> bool {
        if self.is_plain() {
            let (fingerprint, first) = self.first_place(hash);
            // Past 75% full, the second bucket is needed often enough to load it beside the first.
            if self.count > 3 * self.shape.buckets() {
                let second = self.other_bucket(first, fingerprint);
                kernel::prefetch(self.bytes.as_ref(), self.locate(second).0);
            }
            if self.change_bucket::<IS_INSERT>(first, fingerprint) {
                return true;
            }
        }
        self.change_rest::<IS_INSERT>(hash)
    }

    /// Tries the buckets that [`change`](Self::change) has not.
    #[inline(never)]
    fn change_rest<const IS_INSERT: bool>(&mut self, hash: u64) -> bool {
        let place @ Place(fingerprint, [first, second]) = self.place(hash);
        if self.is_plain() {
            return self.change_bucket::<IS_INSERT>(second, fingerprint);
        }
        self.prefetch(place);
        self.change_bucket::<IS_INSERT>(first, fingerprint)
            || self.change_bucket::<IS_INSERT>(second, fingerprint)
    }

    #[inline(always)]
    fn change_bucket<const IS_INSERT: bool>(&mut self, bucket: u64, fingerprint: u32) -> bool {
        let (old, new) = if IS_INSERT { (0, fingerprint) } else { (fingerprint, 0) };
        self.replace(bucket, old, new)
    }

    /// Stores a key if one of its buckets has room.
    #[inline(always)]
    pub fn insert_if_room(&mut self, hash: u64) -> bool {
        let is_stored = self.change::<true>(hash);
        self.count += u64::from(is_stored);
        is_stored
    }

    /// Stores a key by moving others along. If that finds no room, every move is undone.
    pub fn insert_by_kicks(&mut self, hash: u64) -> bool {
        if self.is_plain() { self.kick(hash) } else { self.kick_in_any_layer(hash) }
    }

    #[inline(never)]
    fn kick_in_any_layer(&mut self, hash: u64) -> bool {
        self.kick(hash)
    }

    #[inline(always)]
    fn kick(&mut self, hash: u64) -> bool {
        let (Place(mut homeless, buckets), width) = (self.place(hash), self.shape.width);
        let (mut bucket, mut random, mut moves) = (buckets[hash as usize % 2], hash, Vec::new());
        for _ in 0..MOST_KICKS {
            // Looking at all four first overlaps their loads, and shortens the walk by much.
            let (held, mut others, mut with_room) = (self.fingerprints(bucket), [0; 4], 0u32);
            for slot in 0..4 {
                others[slot] = self.other_bucket(bucket, held[slot]);
                with_room |= u32::from(self.matches(others[slot], 0) != 0) << slot;
            }
            random = remix(random.wrapping_add(1));
            let slot =
                if with_room == 0 { (random >> 62) as u32 } else { with_room.trailing_zeros() };
            let (kicked, other) = (held[slot as usize], others[slot as usize]);
            self.flip(bucket, slot * width, kicked ^ homeless);
            if with_room != 0 && self.replace(other, 0, kicked) {
                self.count += 1;
                return true;
            }
            moves.push((bucket, slot * width, kicked ^ homeless));
            (homeless, bucket) = (kicked, other);
        }
        moves.into_iter().for_each(|(bucket, start, bits)| self.flip(bucket, start, bits));
        false
    }

    #[inline(always)]
    pub fn remove(&mut self, hash: u64) -> bool {
        let is_removed = self.change::<false>(hash);
        self.count = self.count.saturating_sub(is_removed.into());
        is_removed
    }

    /// Whether the key's own copies fill both of its buckets.
    pub fn is_crowded_by(&self, hash: u64) -> bool {
        let (Place(fingerprint, buckets), all) =
            (self.place(hash), (1 << (4 * self.shape.width)) - 1);
        buckets
            .iter()
            .all(|&bucket| self.read(bucket) & all == self.lowest * u128::from(fingerprint))
    }
}
