use super::{DEVIATIONS, least_size};
use crate::hash::{MOST_STEPS, murmur64, places, state_after};

/// Each bit of a little-endian word. Without BMI2, a load is quicker than a shift by a variable.
const MASKS: [u64; 64] = {
    let (mut masks, mut bit) = ([0; 64], 0);
    while bit < 64 {
        masks[bit] = (1u64 << bit).to_le();
        bit += 1;
    }
    masks
};

/// How a classic Bloom filter is sized, and how it turns a key into bits.
pub trait Scheme: Copy {
    /// What it makes of a key.
    type Hash: Copy;
    /// What tells it from other schemes in stored bytes.
    const ID: u64;

    /// Hashes `key`.
    fn hash(key: &[u8]) -> Self::Hash;
    /// A key's bits, without end, among so many.
    fn bits(hash: Self::Hash, count: u64) -> impl Iterator<Item = u64> + Clone;
    /// Sets the first `probes` of those among all the bits of little-endian `words`.
    #[inline]
    fn set_bits(hash: Self::Hash, probes: u32, words: &mut [u64]) {
        for bit in Self::bits(hash, 64 * words.len() as u64).take(probes as usize) {
            words[(bit / 64) as usize] |= MASKS[(bit % 64) as usize];
        }
    }
    /// The number of bits, a multiple of 64, and how many a key sets; `None` if too many.
    fn shape(capacity: u64, error: f64) -> Option<(u64, u32)>;
}

/// bitsift's own scheme, whose error holds at every size.
#[derive(Clone, Copy, Debug)]
pub struct Native;

impl Scheme for Native {
    type Hash = u64;
    const ID: u64 = 0;

    #[inline]
    fn hash(key: &[u8]) -> u64 {
        crate::hash(key)
    }

    #[inline]
    fn bits(hash: u64, count: u64) -> impl Iterator<Item = u64> + Clone {
        places(hash, count)
    }

    /// Several probes at a time, so that none waits for the one before.
    #[inline(always)]
    fn set_bits(hash: u64, probes: u32, words: &mut [u64]) {
        let (mut state, mut left) = (hash, probes as usize);
        loop {
            for probe in 0..MOST_STEPS {
                if probe == left {
                    return;
                }
                // The upper half of the product is the word, and its next six bits are the bit.
                let product = u128::from(state_after(state, probe)) * words.len() as u128;
                words[(product >> 64) as usize] |= MASKS[(product as u64 >> 58) as usize];
            }
            (state, left) = (state_after(state, MOST_STEPS), left - MOST_STEPS);
        }
    }

    fn shape(capacity: u64, error: f64) -> Option<(u64, u32)> {
        let shape = |probes: f64| {
            let suffices = |words: u64| {
                let (bits, throws) = (64.0 * words as f64, capacity as f64 * probes);
                let clear = (throws * (-1.0 / bits).ln_1p()).exp();
                let variance = clear * (1.0 - clear * (1.0 + throws / bits)).max(0.0) / bits;
                (1.0 - clear + DEVIATIONS * variance.sqrt()).powf(probes) <= error
            };
            Some((64 * least_size(1 << 56, suffices)?, probes as u32))
        };
        let best = (-error.log2()).max(1.0);
        [best.floor(), best.ceil()].into_iter().filter_map(shape).min()
    }
}

/// RedisBloom's scheme, for filters that it made or will read.
#[derive(Clone, Copy, Debug)]
pub struct RedisBloom;

impl RedisBloom {
    /// It has ln 2 and its square to 15 digits, which can mean one probe more than the exact ones do.
    #[allow(clippy::approx_constant)]
    const LN_2: [f64; 2] = [0.693_147_180_559_945, 0.480_453_013_918_201];

    /// The bits that it gives each key at this error.
    pub fn bits_a_key(error: f64) -> f64 {
        -error.ln() / Self::LN_2[1]
    }
}

impl Scheme for RedisBloom {
    type Hash = (u64, u64);
    const ID: u64 = 1;

    #[inline]
    fn hash(key: &[u8]) -> (u64, u64) {
        let first = murmur64(key, 0xc6a4_a793_5bd1_e995);
        (first, murmur64(key, first))
    }

    #[inline]
    fn bits((first, stride): (u64, u64), count: u64) -> impl Iterator<Item = u64> + Clone {
        (0..).map(move |probe| first.wrapping_add(stride.wrapping_mul(probe)) % count)
    }

    fn shape(capacity: u64, error: f64) -> Option<(u64, u32)> {
        let bits_a_key = Self::bits_a_key(error);
        let bits = ((capacity as f64 * bits_a_key) as u64).max(1).checked_next_multiple_of(64)?;
        Some((bits, (bits_a_key * Self::LN_2[0]).ceil() as u32))
    }
}
