//! The first chunk of a Bloom filter's dump, laid out as RedisBloom's.

use bitsift_sketch::filter::RedisBloom;

use super::redis_bloom::fields::{Source, take};
use crate::Result;
use crate::reply::{BAD_DATA, error};

/// Each is tested by every lookup.
pub const MOST_LAYERS: usize = 4096;

const UNROUNDED: u32 = 1;
const WIDE_HASH: u32 = 4;
const FIXED: u32 = 8;
/// The flags from this bit up are the version of bitsift's own scheme, and 0 for RedisBloom's.
const VERSION_SHIFT: u32 = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hashing {
    Bitsift,
    RedisBloom,
    /// Its 32-bit hash, in filters that its first releases made.
    EarlyRedisBloom,
}

pub struct Header {
    pub hashing: Hashing,
    /// Whether layers have a power of two of bits, as older releases of RedisBloom made them.
    pub is_rounded: bool,
    /// 0 for no growth.
    pub expansion: u32,
    pub layers: Vec<Layer>,
}

pub struct Layer {
    pub bytes: u64,
    pub items: u64,
    pub error: f64,
    pub probes: u32,
    pub capacity: u64,
}

impl Layer {
    /// Probes are taken modulo 2 to the `power`, or modulo `bits` if that is 0.
    pub fn checked(self, bits: u64, power: u64) -> Result<Layer> {
        let modulus = match power {
            0 => bits,
            1..64 if [0, 8 * self.bytes.min(1 << 48)].contains(&bits) => 1 << power,
            _ => 0,
        };
        let is_sound = (self.bytes | self.items | self.capacity) < 1 << 48
            && modulus > 0
            && modulus.div_ceil(64) == self.bytes.div_ceil(8)
            && self.capacity > 0
            && self.error > 0.0
            && self.error < 1.0;
        match is_sound {
            true if modulus == 8 * self.bytes && modulus.is_multiple_of(64) => Ok(self),
            true => {
                Err(error("ERR a Bloom filter whose bits are not whole words cannot be loaded"))
            }
            false => Err(BAD_DATA),
        }
    }
}

impl Header {
    pub fn items(&self) -> u64 {
        self.layers.iter().map(|layer| layer.items).sum()
    }

    pub fn bytes(&self) -> u64 {
        self.layers.iter().map(|layer| layer.bytes).sum()
    }

    /// Its flags, and the expansion as it is stored: RedisBloom keeps one even where it is unused.
    pub fn options(&self) -> (u32, u32) {
        let flag = |flag, is_set| if is_set { flag } else { 0 };
        let flags = flag(UNROUNDED, !self.is_rounded)
            | flag(WIDE_HASH, self.hashing != Hashing::EarlyRedisBloom)
            | flag(FIXED, self.expansion == 0)
            | flag(1 << VERSION_SHIFT, self.hashing == Hashing::Bitsift);
        (flags, if self.expansion == 0 { 2 } else { self.expansion })
    }

    /// As for [`Layer::checked`].
    pub fn power_of(&self, layer: &Layer) -> u8 {
        let bits = 8 * layer.bytes;
        if self.is_rounded && bits.is_power_of_two() { bits.ilog2() as u8 } else { 0 }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let (mut bytes, (flags, expansion)) = (self.items().to_le_bytes().to_vec(), self.options());
        bytes.extend([self.layers.len() as u32, flags, expansion].map(u32::to_le_bytes).concat());
        for layer in &self.layers {
            let rates = [layer.error, RedisBloom::bits_a_key(layer.error)];
            bytes
                .extend([layer.bytes, 8 * layer.bytes, layer.items].map(u64::to_le_bytes).concat());
            bytes.extend(rates.map(f64::to_le_bytes).concat());
            bytes.extend(layer.probes.to_le_bytes());
            bytes.extend(layer.capacity.to_le_bytes());
            bytes.push(self.power_of(layer));
        }
        bytes
    }

    pub fn checked(items: u64, flags: u32, expansion: u32, layers: Vec<Layer>) -> Result<Header> {
        let hashing = match (flags >> VERSION_SHIFT, flags & WIDE_HASH != 0) {
            (0, true) => Hashing::RedisBloom,
            (0, false) => Hashing::EarlyRedisBloom,
            (1, _) => Hashing::Bitsift,
            (version, _) => Err(format!(
                "ERR the dump has Bloom format version {version}, and this bitsift reads up to version 1"
            ))?,
        };
        let expansion = if flags & FIXED == 0 { expansion } else { 0 };
        let header = Header { hashing, is_rounded: flags & UNROUNDED == 0, expansion, layers };
        let is_sound = (1..=MOST_LAYERS).contains(&header.layers.len())
            && header.items() == items
            && flags % (1 << VERSION_SHIFT) < 2 * FIXED;
        is_sound.then_some(header).ok_or(BAD_DATA)
    }

    /// Also returns what follows it.
    pub fn parse(mut rest: &[u8]) -> Result<(Header, &[u8])> {
        let narrow = |bytes: &mut &[u8]| take(bytes).map(u32::from_le_bytes);
        let (items, count) = (rest.number()?, narrow(&mut rest)?);
        let (flags, expansion) = (narrow(&mut rest)?, narrow(&mut rest)?);
        let layer = |_| {
            let (bytes, bits, items) = (rest.number()?, rest.number()?, rest.number()?);
            let (error, _bits_a_key, probes) = (rest.double()?, rest.double()?, narrow(&mut rest)?);
            let (capacity, [power]) = (rest.number()?, take(&mut rest)?);
            Layer { bytes, items, error, probes, capacity }.checked(bits, power.into())
        };
        let layers = (0..count).take(MOST_LAYERS + 1).map(layer).collect::<Result<_>>()?;
        Ok((Header::checked(items, flags, expansion, layers)?, rest))
    }
}
