//! How RedisBloom sizes and stores a Bloom filter's layers, and the hash that it had at first.

use std::io;

use bitsift_sketch::filter::{RedisBloom, Scheme};
use bitsift_sketch::{Buffer, Error, murmur32};

use super::fields::{Sink, Source};
use crate::Result;
use crate::reply::BAD_DATA;
use crate::values::bloom_header::{Hashing, Header, Layer, MOST_LAYERS};

#[derive(Clone, Copy, Debug)]
pub struct EarlyRedisBloom;

impl Scheme for EarlyRedisBloom {
    type Hash = (u64, u64);
    const ID: u64 = 2;

    fn hash(key: &[u8]) -> (u64, u64) {
        let first = murmur32(key, 0x9747_b28c);
        (first.into(), murmur32(key, first).into())
    }

    fn bits(hash: (u64, u64), count: u64) -> impl Iterator<Item = u64> + Clone {
        RedisBloom::bits(hash, count)
    }

    fn shape(capacity: u64, error: f64) -> Option<(u64, u32)> {
        RedisBloom::shape(capacity, error)
    }
}

/// An empty one. If it `is_rounded` up to a power of two, the spare bits raise its capacity.
pub fn layer_for(mut capacity: u64, error: f64, is_rounded: bool) -> Result<Layer> {
    let (mut bits, probes) = RedisBloom::shape(capacity, error).ok_or(Error::Memory)?;
    if is_rounded {
        let bits_a_key = RedisBloom::bits_a_key(error);
        let needed = capacity as f64 * bits_a_key;
        bits = (needed as u64)
            .saturating_add(1)
            .checked_next_power_of_two()
            .ok_or(Error::Memory)?
            .max(64);
        capacity += ((bits as f64 - needed).floor() / bits_a_key) as u64;
    }
    let layer = Layer { bytes: bits / 8, items: 0, error, probes, capacity };
    layer.checked(bits, 0).or(Err(Error::Memory.into()))
}

/// Encoding 1 added each layer's number of bits, 2 the flags, and 4 the expansion.
pub fn read(fields: &mut dyn Source, encoding: u64) -> Result<(Header, Vec<Buffer>)> {
    let (items, count) = (fields.number()?, fields.number()?);
    let flags = if encoding < 2 { 0 } else { fields.narrow()? };
    let expansion = if encoding < 4 { 2 } else { fields.narrow()? };
    let (mut layers, mut arrays) = (Vec::new(), Vec::new());
    for _ in (0..count).take(MOST_LAYERS + 1) {
        let (capacity, error) = (fields.number()?, fields.double()?);
        let (probes, bits_a_key) = (fields.narrow()?, fields.double()?);
        let (bits, power) = match encoding {
            0 => ((capacity as f64 * bits_a_key) as u64, 0),
            _ => (fields.number()?, fields.number()?),
        };
        let stored = fields.string()?;
        let bytes = stored.len() as u64;
        let mut array = Buffer::zeroed(bytes)?;
        array.as_mut().copy_from_slice(stored);
        arrays.push(array);
        let items = fields.number()?;
        layers.push(Layer { bytes, items, error, probes, capacity }.checked(bits, power)?);
    }
    let header = Header::checked(items, flags, expansion, layers)?;
    (header.hashing != Hashing::Bitsift).then_some((header, arrays)).ok_or(BAD_DATA)
}

pub fn write(header: &Header, arrays: &[&[u8]], fields: &mut dyn Sink) -> io::Result<()> {
    let (flags, expansion) = header.options();
    fields.numbers(&[header.items(), arrays.len() as u64, flags.into(), expansion.into()])?;
    header.layers.iter().zip(arrays).try_for_each(|(layer, bits)| {
        fields.numbers(&[layer.capacity])?;
        fields.double(layer.error)?;
        fields.numbers(&[layer.probes.into()])?;
        fields.double(RedisBloom::bits_a_key(layer.error))?;
        fields.numbers(&[8 * layer.bytes, header.power_of(layer).into()])?;
        fields.string(bits)?;
        fields.numbers(&[layer.items])
    })
}
