use std::io::{self, Write};

use bitsift_envelope::Format;

use super::{Bloom, Insert, Membership, Native, Scheme};
use crate::stored::{self, require};
use crate::{Buffer, Error, Result, Save};

/// A Bloom filter that grows by layers. The first takes half of the error and each later one half
/// of the one before, so together they keep the promise however many there are.
///
/// ```
/// use bitsift_sketch::filter::{Insert, Membership, ScalableBloom};
///
/// let mut seen = ScalableBloom::new(10, 0.01)?;
/// (0..10_000u32).try_for_each(|key| seen.insert(&key.to_le_bytes()))?;
/// assert!(seen.layers().len() == 10 && seen.error() < 0.01);
/// # Ok::<(), bitsift_sketch::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ScalableBloom<D = Buffer, S = Native> {
    /// With how many keys each has taken.
    layers: Vec<(Bloom<D, S>, u64)>,
    expansion: u32,
}

impl ScalableBloom {
    /// Starts with room for `capacity` keys, and doubles.
    pub fn new(capacity: u64, error: f64) -> Result<Self> {
        Self::with_scheme(capacity, error, 2)
    }
}

impl<S: Scheme> ScalableBloom<Buffer, S> {
    /// Under any scheme, with each layer `expansion` times as large as the one before.
    pub fn with_scheme(capacity: u64, error: f64, expansion: u32) -> Result<Self> {
        crate::error::check_rate(error)?;
        Self::from_layers(vec![(Bloom::with_scheme(capacity.max(1), error / 2.0)?, 0)], expansion)
    }

    /// The bits of one layer, for loading a filter piece by piece.
    pub fn layer_bytes_mut(&mut self, layer: usize) -> &mut [u8] {
        self.layers[layer].0.as_bytes_mut()
    }

    /// Adds an empty layer of the caller's making, in place of the [next](Self::next_layer).
    pub fn push_layer(&mut self, layer: Bloom<Buffer, S>) {
        self.layers.push((layer, 0));
    }

    /// Adds a key unless it seems to be there, and says whether it did.
    #[inline]
    pub fn insert_new(&mut self, hash: S::Hash) -> Result<bool> {
        if self.contains_hash(hash) {
            return Ok(false);
        }
        if let Some((capacity, error)) = self.next_layer() {
            self.layers.push((Bloom::with_scheme(capacity, error)?, 0));
        }
        let last = self.layers.len() - 1;
        self.layers[last].1 += 1;
        self.layers[last].0.insert_hash(hash).map(|()| true)
    }
}

impl<'a, S: Scheme> ScalableBloom<&'a [u8], S> {
    /// Reads in place what [`Save`] wrote under the same scheme.
    pub fn open(bytes: &'a [u8]) -> Result<Self> {
        let parts = stored::open_parts(Self::FORMAT, bytes)?;
        let layers = parts[1..].iter().map(|&part| Ok((Bloom::from_part(part)?, part.0[4])));
        require(parts.len() > 1 && (1..=u32::MAX.into()).contains(&parts[0].0[0]))?;
        Self::from_layers(layers.collect::<Result<_>>()?, parts[0].0[0] as u32)
    }
}

impl<D: AsRef<[u8]>, S: Scheme> ScalableBloom<D, S> {
    /// Takes layers, oldest first, each with its number of keys.
    pub fn from_layers(layers: Vec<(Bloom<D, S>, u64)>, expansion: u32) -> Result<Self> {
        if layers.is_empty() || expansion == 0 {
            return Err(Error::Size(
                "a scalable filter has at least one layer, and an expansion of at least 1",
            ));
        }
        Ok(ScalableBloom { layers, expansion })
    }

    /// A copy that can be changed.
    pub fn to_mutable(&self) -> Result<ScalableBloom<Buffer, S>> {
        let layers = self.layers.iter().map(|(layer, count)| Ok((layer.to_mutable()?, *count)));
        ScalableBloom::from_layers(layers.collect::<Result<_>>()?, self.expansion)
    }

    /// The layers, oldest first, each with its number of keys.
    pub fn layers(&self) -> &[(Bloom<D, S>, u64)] {
        &self.layers
    }

    /// How many times as large as the one before each layer is.
    pub fn expansion(&self) -> u32 {
        self.expansion
    }

    /// If the last layer is full, the capacity and the error of the one that a new key would add.
    #[inline]
    pub fn next_layer(&self) -> Option<(u64, f64)> {
        let (full, _) = self.layers.last().filter(|(layer, count)| *count >= layer.capacity())?;
        let capacity = full.capacity().max(1).saturating_mul(self.expansion.into());
        // Halving stops where hashes would collide more often, if that is no part of the whole error.
        let floor = crate::error::lowest_rate(capacity).min(self.promise() / 1e9);
        Some((capacity, (full.promise() / 2.0).max(floor)))
    }

    /// The number of distinct keys, less those that were taken for false positives.
    pub fn count(&self) -> u64 {
        self.layers.iter().fold(0, |total, &(_, count)| total.saturating_add(count))
    }

    /// The error that it never passes.
    pub fn promise(&self) -> f64 {
        2.0 * self.layers[0].0.promise()
    }
}

impl<D: AsRef<[u8]>, S: Scheme> Membership for ScalableBloom<D, S> {
    type Hash = S::Hash;

    #[inline]
    fn hash(&self, key: &[u8]) -> S::Hash {
        S::hash(key)
    }

    #[inline]
    fn contains_hash(&self, hash: S::Hash) -> bool {
        self.layers.iter().rev().any(|(layer, _)| layer.contains_unlikely(hash))
    }

    fn contains_hashes(&self, hashes: &[S::Hash], found: &mut Vec<bool>) {
        let (start, mut more) = (found.len(), Vec::new());
        self.layers[0].0.contains_hashes(hashes, found);
        for (layer, _) in &self.layers[1..] {
            layer.contains_hashes(hashes, &mut more);
            found[start..].iter_mut().zip(more.drain(..)).for_each(|(found, more)| *found |= more);
        }
    }

    #[inline]
    fn prefetch(&self, hash: S::Hash) {
        // The newest layer is half of the whole, and the one that takes the key.
        self.layers[self.layers.len() - 1].0.prefetch(hash);
    }

    fn error(&self) -> f64 {
        self.layers
            .iter()
            .map(|(layer, _)| layer.error())
            .fold(0.0, |any, own| any + own * (1.0 - any))
    }
}

impl<S: Scheme> Insert for ScalableBloom<Buffer, S> {
    #[inline]
    fn insert_hash(&mut self, hash: S::Hash) -> Result<()> {
        self.insert_new(hash).map(drop)
    }
}

impl<D: AsRef<[u8]>, S: Scheme> Save for ScalableBloom<D, S> {
    const FORMAT: Format = bitsift_envelope::formats::SCALABLE;

    fn write_to(&self, output: &mut dyn Write) -> io::Result<()> {
        let layers = self.layers.iter().map(|(layer, count)| layer.part(*count));
        stored::write(
            Self::FORMAT,
            std::iter::once(([self.expansion.into(), 0, 0, 0, 0], &[][..])).chain(layers),
            output,
        )
    }
}
