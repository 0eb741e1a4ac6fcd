//! A Bloom filter that may grow, in bitsift's scheme or, if it came from there, in RedisBloom's.

use std::io::{self, Write};

use bitsift_envelope::Format;
use bitsift_sketch::filter::{Bloom, Membership, Native, RedisBloom, ScalableBloom, Scheme};
use bitsift_sketch::{Buffer, Merge};

use super::bloom_header::{Hashing, Header, Layer, MOST_LAYERS};
use super::redis_bloom::bloom::{self, EarlyRedisBloom};
use super::{chunks, footprint};
use crate::reply::{BAD_DATA, error};
use crate::{Keyspace, Layout, Result, pace};

/// Each layer slows every lookup. So after these, bitsift's double even under an expansion of 1.
const MOST_EQUAL_LAYERS: usize = 64;
/// Clearing memory blocks the server. So beyond this capacity, bitsift's layers grow at most fourfold.
const LARGE_LAYER: u64 = 1 << 25;

pub struct BloomValue {
    layers: Layers,
    is_rounded: bool,
    /// 0 for no growth.
    expansion: u32,
}

enum Layers {
    Native(ScalableBloom),
    RedisBloom(ScalableBloom<Buffer, RedisBloom>),
    Early(ScalableBloom<Buffer, EarlyRedisBloom>),
}

macro_rules! either {
    ($layers:expr, $filter:ident => $body:expr) => {
        match $layers {
            Layers::Native($filter) => $body,
            Layers::RedisBloom($filter) => $body,
            Layers::Early($filter) => $body,
        }
    };
}

fn bytes_for(capacity: u64, error: f64) -> u64 {
    Native::shape(capacity, error).map_or(u64::MAX, |(bits, _)| bits / 8)
}

fn described<S: Scheme>((layer, items): &(Bloom<Buffer, S>, u64)) -> Layer {
    let (bytes, probes, capacity) = (layer.bit_count() / 8, layer.probes(), layer.capacity());
    Layer { bytes, items: *items, error: layer.promise(), probes, capacity }
}

/// The hash of `item`, with all its cache lines on their way, so that a call waits for memory once.
#[inline]
fn loading<F: Membership>(filter: &F, item: &[u8]) -> F::Hash {
    let hash = filter.hash(item);
    filter.prefetch(hash);
    hash
}

impl BloomValue {
    /// The payload is the header of its dump, and then the bits of its layers.
    pub const FORMAT: Format = Format { name: "Redis Bloom filter", tag: *b"RBLM", version: 1 };

    pub fn new(
        capacity: u64,
        error: f64,
        expansion: u32,
        layout: Layout,
        keys: &dyn Keyspace,
    ) -> Result<BloomValue> {
        let error = if expansion == 0 { error } else { error / 2.0 };
        let reserve = |bytes| {
            keys.reserve(bytes)
                .map_err(|cause| cause.0.replace("memory:", "memory to create filter:"))
        };
        if layout == Layout::RedisBloom {
            let layers = vec![bloom::layer_for(capacity, error, false)?];
            let header =
                Header { hashing: Hashing::RedisBloom, is_rounded: false, expansion, layers };
            reserve(header.bytes())?;
            return BloomValue::blank(&header);
        }
        reserve(bytes_for(capacity, error))?;
        let layers =
            ScalableBloom::from_layers(vec![(Bloom::new(capacity, error)?, 0)], expansion.max(1))?;
        Ok(BloomValue { layers: Layers::Native(layers), is_rounded: false, expansion })
    }

    /// One that `bitsift build bloom` made. It does not grow.
    pub fn of_plain(filter: &Bloom<&[u8]>) -> Result<BloomValue> {
        let count = (filter.estimated_count().round() as u64).min(filter.capacity());
        Self::of_layers(ScalableBloom::from_layers(vec![(filter.to_mutable()?, count)], 1)?, 0)
    }

    pub fn of_layers(layers: ScalableBloom, expansion: u32) -> Result<BloomValue> {
        let filter = BloomValue { layers: Layers::Native(layers), is_rounded: false, expansion };
        // What could not be loaded again is not taken in.
        let is_sane = either!(&filter.layers, it => it.count()) < 1 << 48;
        is_sane.then(|| Header::parse(&filter.header().to_bytes()).map(drop)).ok_or(BAD_DATA)??;
        Ok(filter)
    }

    /// With no bit set.
    pub fn blank(header: &Header) -> Result<BloomValue> {
        let arrays = header.layers.iter().map(|layer| Ok(Buffer::zeroed(layer.bytes)?));
        BloomValue::of_arrays(header, arrays.collect::<Result<_>>()?)
    }

    /// With the bits of each layer.
    pub fn of_arrays(header: &Header, arrays: Vec<Buffer>) -> Result<BloomValue> {
        fn filter<S: Scheme>(
            header: &Header,
            arrays: Vec<Buffer>,
        ) -> Result<ScalableBloom<Buffer, S>> {
            let layers = header.layers.iter().zip(arrays).map(|(it, bits)| {
                Ok((Bloom::from_raw(bits, it.probes, it.capacity, it.error)?, it.items))
            });
            Ok(ScalableBloom::from_layers(layers.collect::<Result<_>>()?, header.expansion.max(1))?)
        }
        let layers = match header.hashing {
            Hashing::Bitsift => Layers::Native(filter(header, arrays)?),
            Hashing::RedisBloom => Layers::RedisBloom(filter(header, arrays)?),
            Hashing::EarlyRedisBloom => Layers::Early(filter(header, arrays)?),
        };
        Ok(BloomValue { layers, is_rounded: header.is_rounded, expansion: header.expansion })
    }

    pub fn hashing(&self) -> Hashing {
        match self.layers {
            Layers::Native(_) => Hashing::Bitsift,
            Layers::RedisBloom(_) => Hashing::RedisBloom,
            Layers::Early(_) => Hashing::EarlyRedisBloom,
        }
    }

    /// The number of layers, and the last of them.
    fn last_layer(&self) -> (usize, Layer) {
        either!(&self.layers, filter => {
            let count = filter.layers().len();
            (count, described(&filter.layers()[count - 1]))
        })
    }

    /// The most nanoseconds for one item: a few probes in each layer, and all of them in one.
    pub fn pace(&self) -> u64 {
        let (count, last) = self.last_layer();
        let probes = 3 * count as u64 + u64::from(last.probes);
        probes * pace::of_access(count as u64 * last.bytes).min(10)
    }

    pub fn header(&self) -> Header {
        let layers =
            either!(&self.layers, filter => filter.layers().iter().map(described).collect());
        let BloomValue { is_rounded, expansion, .. } = *self;
        Header { hashing: self.hashing(), is_rounded, expansion, layers }
    }

    /// In bytes, and the same on every replica.
    pub fn size(&self) -> usize {
        self.arrays().iter().map(|bits| bits.len() + size_of::<Bloom>()).sum()
    }

    pub fn memory(&self) -> usize {
        self.arrays().iter().map(|bits| footprint::of_buffer(bits.len()) + size_of::<Bloom>()).sum()
    }

    #[inline]
    pub fn contains(&self, item: &[u8]) -> bool {
        either!(&self.layers, filter => filter.contains_hash(loading(filter, item)))
    }

    pub fn contains_each(&self, items: &[&[u8]]) -> Vec<bool> {
        let mut found = Vec::with_capacity(items.len());
        either!(&self.layers, filter => {
            filter.contains_hashes(&items.iter().map(|item| filter.hash(item)).collect::<Vec<_>>(), &mut found)
        });
        found
    }

    /// About how many bytes adding `item` would allocate, if any; an error if it may not.
    #[inline]
    pub fn growth_for(&self, item: &[u8]) -> Result<Option<u64>> {
        let (next, layers) =
            either!(&self.layers, filter => (filter.next_layer(), filter.layers().len()));
        match next {
            None => Ok(None),
            Some(_) if self.contains(item) => Ok(None),
            Some(_) if self.expansion == 0 => Err(error("ERR non scaling filter is full")),
            Some(_) if layers == MOST_LAYERS => {
                Err(error("ERR the filter has 4096 layers; reserve one with a larger EXPANSION"))
            }
            Some((capacity, error)) => Ok(Some(
                self.special_layer()?.map_or_else(|| bytes_for(capacity, error), |it| it.bytes),
            )),
        }
    }

    /// The next layer, where it is not the one that a [`ScalableBloom`] would add.
    fn special_layer(&self) -> Result<Option<Layer>> {
        let (count, last) = self.last_layer();
        let planned = last.capacity.saturating_mul(self.expansion.into());
        if self.hashing() != Hashing::Bitsift {
            return bloom::layer_for(planned, last.error / 2.0, self.is_rounded).map(Some);
        }
        let (capacity, error) = match self.expansion {
            // By now a layer's error is no part of the whole, and need not halve.
            1 if count >= MOST_EQUAL_LAYERS => (2 * last.capacity, last.error),
            5.. if planned > LARGE_LAYER => (LARGE_LAYER.max(4 * last.capacity), last.error / 2.0),
            _ => return Ok(None),
        };
        let (bits, probes) = Native::shape(capacity, error).ok_or(bitsift_sketch::Error::Memory)?;
        Ok(Some(Layer { bytes: bits / 8, items: 0, error, probes, capacity }))
    }

    /// Adds an item that has a [`growth_for`](Self::growth_for) it.
    pub fn add_growing(&mut self, item: &[u8]) -> Result<bool> {
        if let Some(Layer { bytes, probes, capacity, error, .. }) = self.special_layer()? {
            let bits = Buffer::zeroed(bytes)?;
            either!(&mut self.layers, it => it.push_layer(Bloom::from_raw(bits, probes, capacity, error)?));
        }
        self.add(item)
    }

    /// Whether it was new. See [`growth_for`](Self::growth_for) first.
    #[inline]
    pub fn add(&mut self, item: &[u8]) -> Result<bool> {
        Ok(either!(&mut self.layers, filter => filter.insert_new(loading(filter, item)))?)
    }

    pub fn arrays(&self) -> Vec<&[u8]> {
        either!(&self.layers, filter => filter.layers().iter().map(|(layer, _)| layer.as_bytes()).collect())
    }

    /// Empty at the end.
    pub fn chunk_at(&self, offset: u64) -> &[u8] {
        chunks::at(self.arrays().into_iter(), offset)
    }

    pub fn load_chunk(&mut self, offset: u64, chunk: &[u8]) -> Result<()> {
        let (layer, start) = chunks::locate(self.arrays().into_iter().map(<[u8]>::len), offset)
            .ok_or(error("ERR invalid offset - no link found"))?;
        let bits = either!(&mut self.layers, filter => filter.layer_bytes_mut(layer));
        let place = bits
            .get_mut(start..start + chunk.len())
            .ok_or(error("ERR invalid chunk - Too big for current filter"))?;
        place.copy_from_slice(chunk);
        Ok(())
    }

    /// Of at least one. It grows as the first does.
    pub fn union(sources: &[&BloomValue], keys: &dyn Keyspace) -> Result<BloomValue> {
        keys.reserve(sources.iter().map(|it| it.size() as u64).max().unwrap_or(0))?;
        let (mut native, mut theirs, mut early) = (Vec::new(), Vec::new(), Vec::new());
        sources.iter().for_each(|source| match &source.layers {
            Layers::Native(filter) => native.push(filter),
            Layers::RedisBloom(filter) => theirs.push(filter),
            Layers::Early(filter) => early.push(filter),
        });
        let BloomValue { is_rounded, expansion, .. } = *sources[0];
        let layers = match (&native[..], &theirs[..], &early[..]) {
            (all, [], []) => Layers::Native(union(all, expansion)?),
            ([], all, []) => Layers::RedisBloom(union(all, expansion)?),
            ([], [], all) => Layers::Early(union(all, expansion)?),
            _ => return Err(bitsift_sketch::Error::Unlike.into()),
        };
        Ok(BloomValue { layers, is_rounded, expansion })
    }

    pub fn write_to(&self, output: &mut dyn Write) -> io::Result<()> {
        Self::FORMAT.seal_to(output, |output| {
            output.write_all(&self.header().to_bytes())?;
            self.arrays().iter().try_for_each(|bits| output.write_all(bits))
        })
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<BloomValue> {
        let (header, mut bits) = Header::parse(Self::FORMAT.open(bytes)?)?;
        if header.bytes() != bits.len() as u64 {
            return Err(BAD_DATA);
        }
        let mut value = BloomValue::blank(&header)?;
        for (at, layer) in header.layers.iter().enumerate() {
            let own = bits.split_off(..layer.bytes as usize).ok_or(BAD_DATA)?;
            either!(&mut value.layers, filter => filter.layer_bytes_mut(at)).copy_from_slice(own);
        }
        Ok(value)
    }
}

/// Layer by layer. A layer that takes in another must still keep its own promise.
fn union<S: Scheme>(
    sources: &[&ScalableBloom<Buffer, S>],
    expansion: u32,
) -> Result<ScalableBloom<Buffer, S>> {
    let mut layers: Vec<(Bloom<Buffer, S>, u64)> = Vec::new();
    for (at, (other, added)) in sources.iter().flat_map(|source| source.layers().iter().enumerate())
    {
        let Some((layer, count)) = layers.get_mut(at) else {
            layers.push((other.to_mutable()?, *added));
            continue;
        };
        layer.merge(other)?;
        if layer.error() > layer.promise() {
            return Err(error(
                "ERR the union would pass the filters' error rate; reserve them with the capacity of all",
            ));
        }
        *count = (layer.estimated_count().round() as u64)
            .clamp(*added.max(count), *count + added)
            .min(layer.capacity());
    }
    Ok(ScalableBloom::from_layers(layers, expansion.max(1))?)
}
