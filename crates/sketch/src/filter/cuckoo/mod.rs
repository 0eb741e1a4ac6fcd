mod layer;

use std::io::{self, Write};

use bitsift_envelope::Format;

use self::layer::{Layer, Shape, WIDEST};
use super::{CACHED_BYTES, Insert, Membership, Remove, test_ahead};
use crate::error::check_filter_rate;
use crate::stored::{self, require};
use crate::{Buffer, Error, Result, Save};

/// The share of slots that can be filled before an insertion fails.
const LOAD: f64 = 0.95;
/// Shorter fingerprints have too few other buckets to reach that load.
const NARROWEST: u32 = 7;
/// The part of the error that the first layer leaves for later ones, at least.
const FOR_GROWTH: f64 = 1.0 / 16.0;
const MOST_BUCKETS: u64 = 1 << 52;

/// A cuckoo filter: a short fingerprint of each key, in one of two buckets. Keys can be removed.
///
/// When it is full it grows by a layer with longer fingerprints, so its error always holds. It can
/// store at most eight copies of a key; where many repeat, use a [`CountingBloom`](super::CountingBloom).
///
/// ```
/// use bitsift_sketch::filter::{Cuckoo, Insert, Membership, Remove};
///
/// let mut sessions = Cuckoo::new(100, 0.01)?;
/// (0..5000u32).try_for_each(|key| sessions.insert(&key.to_le_bytes()))?;
/// assert!(sessions.remove(&7u32.to_le_bytes()));
/// assert!(sessions.count() == 4999 && sessions.error() < 0.01);
/// # Ok::<(), bitsift_sketch::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Cuckoo<D = Buffer> {
    layers: Vec<Layer<D>>,
    promise: f64,
}

/// The first of these shapes that errs at most so often when full.
fn narrowest(shapes: impl Fn(u32) -> Shape, from: u32, error: f64) -> Option<Shape> {
    (from..=WIDEST).map(shapes).find(|shape| 4.0 * shape.error_of_one() <= error)
}

impl Cuckoo {
    /// Starts with room for `capacity` keys. The lowest `error` is about 4e-9.
    pub fn new(capacity: u64, error: f64) -> Result<Self> {
        check_filter_rate(capacity, error)?;
        // A small table fills less evenly.
        let first_buckets =
            ((capacity as f64 / LOAD + 2.0 * (capacity as f64).sqrt()) / 4.0) as u64 + 2;
        let shape = |width| Shape { first_buckets, first_width: width, doublings: 0, width };
        let mut filter = Cuckoo { layers: Vec::new(), promise: error };
        filter.add_layer(narrowest(shape, NARROWEST, error * (1.0 - FOR_GROWTH)))?;
        Ok(filter)
    }

    /// Stores a key if that moves no other, and says whether it did.
    pub fn insert_hash_if_room(&mut self, hash: u64) -> bool {
        self.layers.iter_mut().rev().any(|layer| layer.insert_if_room(hash))
    }

    fn add_layer(&mut self, shape: Option<Shape>) -> Result<()> {
        let shape = shape.ok_or(Error::TooExact(self.promise))?;
        if shape.buckets() > MOST_BUCKETS {
            return Err(Error::Memory);
        }
        self.layers.push(Layer::new(shape, Buffer::zeroed(shape.bytes())?, 0));
        Ok(())
    }

    /// Stores a key if that needs no new layer, and says whether it did.
    pub fn insert_hash_within(&mut self, hash: u64) -> bool {
        self.layers.last_mut().is_some_and(|last| last.insert_if_room(hash))
            || self.insert_elsewhere(hash)
    }

    /// For a key whose buckets in the last layer are full: an earlier layer, or else kicks.
    fn insert_elsewhere(&mut self, hash: u64) -> bool {
        self.layers.split_last_mut().is_some_and(|(last, earlier)| {
            earlier.iter_mut().rev().any(|layer| layer.insert_if_room(hash))
                || last.insert_by_kicks(hash)
        })
    }

    /// Stores a key whose buckets in the last layer are full.
    #[inline(never)]
    fn make_room_for(&mut self, hash: u64) -> Result<()> {
        if self.insert_elsewhere(hash) {
            return Ok(());
        }
        self.grow_for(hash)?;
        self.insert_hash(hash)
    }

    #[cold]
    fn grow_for(&mut self, hash: u64) -> Result<()> {
        let last = &self.layers[self.layers.len() - 1];
        // Repeats block a table that is far from full, and doubling it for them would never end.
        let is_roomy = last.count < last.shape.buckets() && last.shape.buckets() > 64;
        if is_roomy || last.is_crowded_by(hash) {
            return Err(Error::TooManyCopies);
        }
        // Each layer takes a quarter of the error that is left, so some always is.
        let left = self.promise
            - self.layers.iter().map(|layer| 4.0 * layer.shape.error_of_one()).sum::<f64>();
        let shape = |width| Shape { doublings: last.shape.doublings + 1, width, ..last.shape };
        self.add_layer(narrowest(shape, last.shape.width, left / 4.0))
    }
}

impl<'a> Cuckoo<&'a [u8]> {
    /// Reads in place what [`Save`] wrote.
    pub fn open(bytes: &'a [u8]) -> Result<Self> {
        let parts = stored::open_parts(Self::FORMAT, bytes)?;
        let ([first_buckets, first_width, _, promise, _], mut layers) = (parts[0].0, Vec::new());
        for (doublings, ([_, width, count, ..], bytes)) in (0..).zip(parts) {
            require(doublings < 40 && (1..=MOST_BUCKETS >> doublings).contains(&first_buckets))?;
            require(
                1 <= first_width
                    && first_width <= width
                    && width <= WIDEST.into()
                    && count <= 8 * bytes.len() as u64,
            )?;
            let shape = Shape {
                first_buckets,
                first_width: first_width as u32,
                doublings,
                width: width as u32,
            };
            require(shape.bytes() == bytes.len() as u64)?;
            layers.push(Layer::new(shape, bytes, count));
        }
        Ok(Cuckoo { layers, promise: f64::from_bits(promise) })
    }
}

impl<D: AsRef<[u8]>> Cuckoo<D> {
    /// A copy that can be changed.
    pub fn to_mutable(&self) -> Result<Cuckoo> {
        Ok(Cuckoo {
            layers: self.layers.iter().map(Layer::to_mutable).collect::<Result<_>>()?,
            promise: self.promise,
        })
    }

    /// The number of copies that it holds.
    pub fn count(&self) -> u64 {
        self.layers.iter().map(|layer| layer.count).sum()
    }

    /// At least the number of copies that it holds of a key with this hash.
    pub fn copies_of_hash(&self, hash: u64) -> u64 {
        self.layers.iter().map(|layer| layer.copies(hash)).sum()
    }

    /// The bytes of each layer, oldest first.
    pub fn layer_sizes(&self) -> impl Iterator<Item = usize> {
        self.layers.iter().map(|layer| layer.bytes.as_ref().len())
    }

    /// The error that it never passes.
    pub fn promise(&self) -> f64 {
        self.promise
    }
}

impl<D: AsRef<[u8]>> Membership for Cuckoo<D> {
    type Hash = u64;

    #[inline]
    fn hash(&self, key: &[u8]) -> u64 {
        crate::hash(key)
    }

    #[inline]
    fn contains_hash(&self, hash: u64) -> bool {
        match &self.layers[..] {
            [only] => only.contains(only.place(hash)),
            layers => any_contains(layers, hash),
        }
    }

    fn contains_hashes(&self, hashes: &[u64], found: &mut Vec<bool>) {
        let start = found.len();
        found.resize(start + hashes.len(), false);
        for layer in &self.layers {
            let load = |hash| {
                let place = layer.place(hash);
                layer.prefetch(place);
                place
            };
            test_ahead(hashes, &mut found[start..], load, |place| layer.contains(place));
        }
    }

    #[inline]
    fn prefetch(&self, hash: u64) {
        let large = self.layers.iter().filter(|layer| layer.bytes.as_ref().len() > CACHED_BYTES);
        large.for_each(|layer| layer.prefetch(layer.place(hash)));
    }

    fn error(&self) -> f64 {
        self.layers
            .iter()
            .map(|layer| {
                layer.count as f64 * layer.shape.error_of_one() / layer.shape.buckets() as f64
            })
            .sum()
    }
}

/// Apart, so that the call for one layer stays short enough to overlap with the next.
#[inline(never)]
fn any_contains(layers: &[Layer<impl AsRef<[u8]>>], hash: u64) -> bool {
    layers.iter().fold(false, |found, layer| found | layer.contains(layer.place(hash)))
}

impl Insert for Cuckoo {
    #[inline(always)]
    fn insert_hash(&mut self, hash: u64) -> Result<()> {
        if self.layers.last_mut().is_some_and(|last| last.insert_if_room(hash)) {
            return Ok(());
        }
        self.make_room_for(hash)
    }
}

impl Remove for Cuckoo {
    #[inline(always)]
    fn remove_hash(&mut self, hash: u64) -> bool {
        // Newest first. If that takes another key's copy, this key's own, in a layer that tells
        // less apart, stands in for it.
        self.layers
            .split_last_mut()
            .is_some_and(|(last, earlier)| last.remove(hash) || remove_from_any(earlier, hash))
    }
}

#[inline(never)]
fn remove_from_any(layers: &mut [Layer<Buffer>], hash: u64) -> bool {
    layers.iter_mut().rev().any(|layer| layer.remove(hash))
}

impl<D: AsRef<[u8]>> Save for Cuckoo<D> {
    const FORMAT: Format = bitsift_envelope::formats::CUCKOO;

    fn write_to(&self, output: &mut dyn Write) -> io::Result<()> {
        let parts = self.layers.iter().map(|Layer { shape, count, bytes, .. }| {
            (
                [shape.first_buckets, shape.width.into(), *count, self.promise.to_bits(), 0],
                bytes.as_ref(),
            )
        });
        stored::write(Self::FORMAT, parts, output)
    }
}
