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

    /// Never 0, which marks an empty slot.
    #[inline]
    fn fingerprint(self, hash: u64) -> u32 {
        let other = remix(hash);
        let (first, extension) = (
            1 + reduce(other, (1 << self.first_width) - 1),
            (other ^ other >> 32) << self.first_width,
        );
        ((first | extension) & ((1 << self.width) - 1)) as u32
    }

    /// A fingerprint's other bucket; from there, this one again.
    #[inline]
    fn other_bucket(self, bucket: u64, fingerprint: u32) -> u64 {
        let mixed = remix((fingerprint & ((1 << self.first_width) - 1)).into());
        let (sum, coarse) = (reduce(mixed, self.first_buckets), bucket >> self.doublings);
        let mirrored = sum.wrapping_sub(coarse).wrapping_add(if sum < coarse {
            self.first_buckets
        } else {
            0
        });
        let fine = bucket ^ u64::from(mixed as u32) << 8 >> (40 - self.doublings);
        mirrored << self.doublings | fine & ((1 << self.doublings) - 1)
    }
}

#[derive(Clone, Debug)]
pub struct Layer<D> {
    pub shape: Shape,
    pub bytes: D,
    pub count: u64,
    /// The lowest bit of each slot of a bucket.
    lowest: u128,
}

impl<D: AsRef<[u8]>> Layer<D> {
    pub fn new(shape: Shape, bytes: D, count: u64) -> Self {
        Layer { shape, bytes, count, lowest: (0..4).map(|slot| 1 << (slot * shape.width)).sum() }
    }

    pub fn to_mutable(&self) -> Result<Layer<Buffer>> {
        Ok(Layer::new(self.shape, Buffer::copy_of(self.bytes.as_ref())?, self.count))
    }

    #[inline]
    fn place(&self, hash: u64) -> (u32, [u64; 2]) {
        let (fingerprint, bucket) =
            (self.shape.fingerprint(hash), reduce(hash, self.shape.buckets()));
        (fingerprint, [bucket, self.shape.other_bucket(bucket, fingerprint)])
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

    /// Not 0 if a slot holds `value`; then its lowest bit is the top bit of the first such slot.
    #[inline]
    fn matches(&self, bucket: u64, value: u32) -> u128 {
        let width = self.shape.width;
        if width <= 15 {
            // Nearly every filter, and half the work.
            let ((byte, shift), lowest) = (self.locate(bucket), self.lowest as u64);
            let slots =
                bytemuck::pod_read_unaligned::<u64>(&self.bytes.as_ref()[byte..byte + 8]) >> shift;
            let differences = slots ^ (lowest * u64::from(value));
            return (differences.wrapping_sub(lowest) & !differences & lowest << (width - 1))
                .into();
        }
        let differences = self.read(bucket) ^ (self.lowest * u128::from(value));
        differences.wrapping_sub(self.lowest) & !differences & self.lowest << (width - 1)
    }

    #[inline]
    pub fn contains(&self, hash: u64) -> bool {
        let (fingerprint, [first, second]) = self.place(hash);
        self.matches(first, fingerprint) | self.matches(second, fingerprint) != 0
    }

    #[inline]
    pub fn prefetch(&self, hash: u64) {
        self.place(hash)
            .1
            .into_iter()
            .for_each(|bucket| kernel::prefetch(self.bytes.as_ref(), self.locate(bucket).0));
    }
}

impl Layer<Buffer> {
    /// Flips `bits` in the slot that starts at bit `start` of a bucket.
    #[inline]
    fn flip(&mut self, bucket: u64, start: u32, bits: u32) {
        let (byte, shift) = self.locate(bucket);
        let word = &mut self.bytes.as_mut()[byte + ((shift + start) / 8) as usize..][..8];
        let flipped =
            bytemuck::pod_read_unaligned::<u64>(word) ^ u64::from(bits) << ((shift + start) % 8);
        word.copy_from_slice(&flipped.to_le_bytes());
    }

    /// Puts `new` in a slot that holds `old`, in the first of two buckets that has one.
    #[inline]
    fn replace(&mut self, buckets: [u64; 2], old: u32, new: u32) -> bool {
        let found = buckets.map(|bucket| self.matches(bucket, old));
        let which = usize::from(found[0] == 0);
        if found[which] != 0 {
            self.flip(
                buckets[which],
                found[which].trailing_zeros() + 1 - self.shape.width,
                old ^ new,
            );
        }
        found[which] != 0
    }

    /// Stores a key if one of its buckets has room.
    #[inline]
    pub fn insert_if_room(&mut self, hash: u64) -> bool {
        let (fingerprint, buckets) = self.place(hash);
        let is_stored = self.replace(buckets, 0, fingerprint);
        self.count += u64::from(is_stored);
        is_stored
    }

    /// Stores a key by moving others along. If that finds no room, every move is undone.
    pub fn insert_by_kicks(&mut self, hash: u64) -> bool {
        let ((mut homeless, buckets), width) = (self.place(hash), self.shape.width);
        let (mut bucket, mut random, mut moves) = (buckets[hash as usize % 2], hash, Vec::new());
        for _ in 0..MOST_KICKS {
            let slots = self.read(bucket);
            let held =
                [0, 1, 2, 3].map(|slot| (slots >> (slot * width)) as u32 & ((1 << width) - 1));
            let others = held.map(|fingerprint| self.shape.other_bucket(bucket, fingerprint));
            // Looking at all four first overlaps their loads, and shortens the walk by much.
            let with_room =
                others.map(|other| self.matches(other, 0)).iter().position(|&room| room != 0);
            random = remix(random.wrapping_add(1));
            let slot = with_room.unwrap_or((random >> 62) as usize);
            let (start, bits) = (slot as u32 * width, held[slot] ^ homeless);
            self.flip(bucket, start, bits);
            if with_room.is_some() && self.replace([others[slot]; 2], 0, held[slot]) {
                self.count += 1;
                return true;
            }
            moves.push((bucket, start, bits));
            (homeless, bucket) = (held[slot], others[slot]);
        }
        moves.into_iter().for_each(|(bucket, start, bits)| self.flip(bucket, start, bits));
        false
    }

    #[inline]
    pub fn remove(&mut self, hash: u64) -> bool {
        let (fingerprint, buckets) = self.place(hash);
        let is_removed = self.replace(buckets, fingerprint, 0);
        self.count = self.count.saturating_sub(is_removed.into());
        is_removed
    }

    /// Whether the key's own copies fill both of its buckets.
    pub fn is_crowded_by(&self, hash: u64) -> bool {
        let ((fingerprint, buckets), all) = (self.place(hash), (1 << (4 * self.shape.width)) - 1);
        buckets
            .iter()
            .all(|&bucket| self.read(bucket) & all == self.lowest * u128::from(fingerprint))
    }
}
