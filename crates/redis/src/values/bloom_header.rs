//! The first chunk of a Bloom filter's dump, laid out as RedisBloom's.

use std::f64::consts::LN_2;

use crate::Result;
use crate::reply::{BAD_DATA, error};

/// Each is tested by every lookup.
pub const MOST_LAYERS: usize = 4096;

const UNROUNDED: u32 = 1;
const WIDE_HASH: u32 = 4;
const FIXED: u32 = 8;
/// The flags from this bit up are the version of bitsift's own scheme, and 0 for RedisBloom's.
const VERSION_SHIFT: u32 = 16;

pub struct Header {
    pub is_native: bool,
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

fn take<const N: usize>(bytes: &mut &[u8]) -> Result<[u8; N]> {
    let (&first, rest) = bytes.split_first_chunk().ok_or(BAD_DATA)?;
    *bytes = rest;
    Ok(first)
}

impl Header {
    pub fn items(&self) -> u64 {
        self.layers.iter().map(|layer| layer.items).sum()
    }

    pub fn bytes(&self) -> u64 {
        self.layers.iter().map(|layer| layer.bytes).sum()
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let flags = UNROUNDED
            | WIDE_HASH
            | if self.expansion == 0 { FIXED } else { 0 }
            | u32::from(self.is_native) << VERSION_SHIFT;
        let mut bytes = self.items().to_le_bytes().to_vec();
        let expansion = if self.expansion == 0 { 2 } else { self.expansion };
        bytes.extend([self.layers.len() as u32, flags, expansion].map(u32::to_le_bytes).concat());
        for layer in &self.layers {
            let bits_a_key = -layer.error.ln() / (LN_2 * LN_2);
            let numbers = [
                layer.bytes,
                8 * layer.bytes,
                layer.items,
                layer.error.to_bits(),
                bits_a_key.to_bits(),
            ];
            bytes.extend(numbers.map(u64::to_le_bytes).concat());
            bytes.extend(
                [&layer.probes.to_le_bytes()[..], &layer.capacity.to_le_bytes(), &[0]].concat(),
            );
        }
        bytes
    }

    /// Also returns what follows it.
    pub fn parse(mut bytes: &[u8]) -> Result<(Header, &[u8])> {
        let wide = |bytes: &mut &[u8]| take(bytes).map(u64::from_le_bytes);
        let narrow = |bytes: &mut &[u8]| take(bytes).map(u32::from_le_bytes);
        let rest = &mut bytes;
        let (items, count, flags, expansion) =
            (wide(rest)?, narrow(rest)?, narrow(rest)?, narrow(rest)?);
        if !(1..=MOST_LAYERS).contains(&(count as usize)) || expansion > 32768 {
            return Err(BAD_DATA);
        }
        let mut layers = Vec::new();
        for _ in 0..count {
            let (size, bits, items, error) =
                (wide(rest)?, wide(rest)?, wide(rest)?, f64::from_bits(wide(rest)?));
            let (_bits_a_key, probes, capacity, [power]) =
                (wide(rest)?, narrow(rest)?, wide(rest)?, take(rest)?);
            let is_sound = (size | items | capacity) < 1 << 48
                && bits == 8 * size
                && capacity > 0
                && error > 0.0
                && error < 1.0;
            if !is_sound || power > 0 && 1u64.checked_shl(power.into()) != Some(bits) {
                return Err(BAD_DATA);
            }
            layers.push(Layer { bytes: size, items, error, probes, capacity });
        }
        let version = flags >> VERSION_SHIFT;
        let header = Header {
            is_native: version > 0,
            expansion: if flags & FIXED == 0 { expansion } else { 0 },
            layers,
        };
        match version {
            _ if header.items() != items => Err(BAD_DATA),
            2.. => Err(format!("ERR the dump has Bloom format version {version}, and this bitsift reads up to version 1").into()),
            _ if flags & WIDE_HASH == 0 => Err(error("ERR filters with RedisBloom's early 32-bit hash cannot be loaded")),
            _ => Ok((header, bytes)),
        }
    }
}
