//! A Bloom filter that may grow, in bitsift's scheme or, if it came from there, in RedisBloom's.

use std::io::{self, Write};

use bitsift_envelope::Format;
use bitsift_sketch::filter::{Bloom, Membership, Native, RedisBloom, ScalableBloom, Scheme};
use bitsift_sketch::{Buffer, Merge};

use super::bloom_header::{Header, Layer, MOST_LAYERS};
use super::{CHUNK_BYTES, footprint};
use crate::reply::{BAD_DATA, error};
use crate::{Keyspace, Result};

pub struct BloomValue {
    layers: Layers,
    /// 0 for no growth.
    expansion: u32,
}

enum Layers {
    Native(ScalableBloom),
    Foreign(ScalableBloom<Buffer, RedisBloom>),
}

macro_rules! either {
    ($layers:expr, $filter:ident => $body:expr) => {
        match $layers {
            Layers::Native($filter) => $body,
            Layers::Foreign($filter) => $body,
        }
    };
}

fn bytes_for(capacity: u64, error: f64) -> u64 {
    Native::shape(capacity, error).map_or(u64::MAX, |(bits, _)| bits / 8)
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
        keys: &dyn Keyspace,
    ) -> Result<BloomValue> {
        let error = if expansion == 0 { error } else { error / 2.0 };
        keys.reserve(bytes_for(capacity, error))
            .map_err(|cause| cause.0.replace("memory:", "memory to create filter:"))?;
        let layers =
            ScalableBloom::from_layers(vec![(Bloom::new(capacity, error)?, 0)], expansion.max(1))?;
        Ok(BloomValue { layers: Layers::Native(layers), expansion })
    }

    /// One that `bitsift build bloom` made. It does not grow.
    pub fn of_plain(filter: &Bloom<&[u8]>) -> Result<BloomValue> {
        let count = (filter.estimated_count().round() as u64).min(filter.capacity());
        Self::of_layers(ScalableBloom::from_layers(vec![(filter.to_mutable()?, count)], 1)?, 0)
    }

    pub fn of_layers(layers: ScalableBloom, expansion: u32) -> Result<BloomValue> {
        let filter = BloomValue { layers: Layers::Native(layers), expansion };
        // What could not be loaded again is not taken in.
        let is_sane = either!(&filter.layers, it => it.count()) < 1 << 48;
        is_sane.then(|| Header::parse(&filter.header().to_bytes()).map(drop)).ok_or(BAD_DATA)??;
        Ok(filter)
    }

    /// With no bit set.
    pub fn blank(header: &Header) -> Result<BloomValue> {
        fn blank<S: Scheme>(header: &Header) -> bitsift_sketch::Result<ScalableBloom<Buffer, S>> {
            let layer = |it: &Layer| {
                Ok((
                    Bloom::from_raw(Buffer::zeroed(it.bytes)?, it.probes, it.capacity, it.error)?,
                    it.items,
                ))
            };
            ScalableBloom::from_layers(
                header.layers.iter().map(layer).collect::<bitsift_sketch::Result<_>>()?,
                header.expansion.max(1),
            )
        }
        let layers = if header.is_native {
            Layers::Native(blank(header)?)
        } else {
            Layers::Foreign(blank(header)?)
        };
        Ok(BloomValue { layers, expansion: header.expansion })
    }

    pub fn header(&self) -> Header {
        let layers = either!(&self.layers, filter => filter.layers().iter().map(|(it, items)| {
            Layer { bytes: it.bit_count() / 8, items: *items, error: it.promise(), probes: it.probes(), capacity: it.capacity() }
        }).collect());
        Header {
            is_native: matches!(self.layers, Layers::Native(_)),
            expansion: self.expansion,
            layers,
        }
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
            Some((capacity, error)) => Ok(Some(bytes_for(capacity, error))),
        }
    }

    /// Whether it was new. See [`growth_for`](Self::growth_for) first.
    #[inline]
    pub fn add(&mut self, item: &[u8]) -> Result<bool> {
        Ok(either!(&mut self.layers, filter => filter.insert_new(loading(filter, item)))?)
    }

    fn arrays(&self) -> Vec<&[u8]> {
        either!(&self.layers, filter => filter.layers().iter().map(|(layer, _)| layer.as_bytes()).collect())
    }

    /// The layer that holds this `offset` into the bits of all, and the offset there.
    fn locate(&self, mut offset: u64) -> Option<(usize, usize)> {
        let layer = self.arrays().iter().position(|bits| {
            offset.checked_sub(bits.len() as u64).map(|rest| offset = rest).is_none()
        })?;
        Some((layer, offset as usize))
    }

    /// Empty at the end.
    pub fn chunk_at(&self, offset: u64) -> &[u8] {
        let rest =
            self.locate(offset).map_or(&[][..], |(layer, start)| &self.arrays()[layer][start..]);
        &rest[..rest.len().min(CHUNK_BYTES)]
    }

    pub fn load_chunk(&mut self, offset: u64, chunk: &[u8]) -> Result<()> {
        let (layer, start) =
            self.locate(offset).ok_or(error("ERR invalid offset - no link found"))?;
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
        let (mut native, mut foreign, expansion) = (Vec::new(), Vec::new(), sources[0].expansion);
        sources.iter().for_each(|source| match &source.layers {
            Layers::Native(filter) => native.push(filter),
            Layers::Foreign(filter) => foreign.push(filter),
        });
        let layers = match (&native[..], &foreign[..]) {
            (all, []) => Layers::Native(union(all, expansion)?),
            ([], all) => Layers::Foreign(union(all, expansion)?),
            _ => return Err(bitsift_sketch::Error::Unlike.into()),
        };
        Ok(BloomValue { layers, expansion })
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
