//! The hashes of stored structures. None of them ever changes.

/// The hash of a key, unless a foreign format needs its own: XXH3, 64 bits, seed 0.
#[inline]
pub fn hash(key: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(key)
}

/// The hash of a value in a Parquet filter: XXH64, seed 0.
#[inline]
pub fn parquet_hash(key: &[u8]) -> u64 {
    xxhash_rust::xxh64::xxh64(key, 0)
}

/// The hash of a key in Redis's HyperLogLog.
#[inline]
pub fn redis_hash(key: &[u8]) -> u64 {
    murmur64(key, 0xadc8_3b19)
}

/// Scales `hash` to a number below `count`, by its top bits.
#[inline]
pub(crate) fn reduce(hash: u64, count: u64) -> u64 {
    ((u128::from(hash) * u128::from(count)) >> 64) as u64
}

/// Another hash from this one, and a different one for each.
#[inline]
pub(crate) fn remix(hash: u64) -> u64 {
    let once = (hash ^ hash >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (once ^ once >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9)
}

/// The multiplier of the linear congruential generator behind [`places`].
const STEP: u64 = 0xd134_2543_de82_ef95;
/// More would need more constants than there are registers.
pub(crate) const MOST_STEPS: usize = 4;

/// That generator's state after up to [`MOST_STEPS`] steps, by a single product.
#[inline(always)]
pub(crate) fn state_after(state: u64, steps: usize) -> u64 {
    const JUMPS: [(u64, u64); MOST_STEPS + 1] = {
        let (mut jumps, mut steps) = ([(1u64, 0u64); MOST_STEPS + 1], 1);
        while steps < jumps.len() {
            let (factor, term) = jumps[steps - 1];
            jumps[steps] = (factor.wrapping_mul(STEP), term.wrapping_mul(STEP).wrapping_add(1));
            steps += 1;
        }
        jumps
    };
    state.wrapping_mul(JUMPS[steps].0).wrapping_add(JUMPS[steps].1)
}

/// Places below `count` that all depend on the whole hash. Adding a stride, as double hashing
/// does, gives so few patterns that a small filter misses its error by orders of magnitude.
#[inline]
pub(crate) fn places(hash: u64, count: u64) -> impl Iterator<Item = u64> + Clone {
    let mut state = hash;
    std::iter::repeat_with(move || {
        let place = reduce(state, count);
        state = state.wrapping_mul(STEP).wrapping_add(1);
        place
    })
}

/// The last bytes of a key as a little-endian number.
fn tail(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |tail, &byte| tail << 8 | u64::from(byte))
}

/// MurmurHash64A, as Redis uses it.
pub fn murmur64(key: &[u8], seed: u64) -> u64 {
    const M: u64 = 0xc6a4_a793_5bd1_e995;
    let stir = |word: u64| word ^ word >> 47;
    let (words, rest) = key.as_chunks();
    let mut state = words.iter().fold(seed ^ M.wrapping_mul(key.len() as u64), |state, &word| {
        (state ^ stir(u64::from_le_bytes(word).wrapping_mul(M)).wrapping_mul(M)).wrapping_mul(M)
    });
    if !rest.is_empty() {
        state = (state ^ tail(rest)).wrapping_mul(M);
    }
    stir(stir(state).wrapping_mul(M))
}

/// The 32-bit MurmurHash2.
pub fn murmur32(key: &[u8], seed: u32) -> u32 {
    const M: u32 = 0x5bd1_e995;
    let (words, rest) = key.as_chunks();
    let mut state = words.iter().fold(seed ^ key.len() as u32, |state, &word| {
        let word = u32::from_le_bytes(word).wrapping_mul(M);
        state.wrapping_mul(M) ^ (word ^ word >> 24).wrapping_mul(M)
    });
    if !rest.is_empty() {
        state = (state ^ tail(rest) as u32).wrapping_mul(M);
    }
    state = (state ^ state >> 13).wrapping_mul(M);
    state ^ state >> 15
}

#[cfg(test)]
mod tests {
    use super::*;

    /// SMHasher's check value: the hash of the hashes of 256 keys under 256 seeds.
    fn check_value<const N: usize>(hash: impl Fn(&[u8], u32) -> [u8; N]) -> u32 {
        let key: Vec<u8> = (0..=255).collect();
        let all: Vec<u8> =
            (0..256).flat_map(|length| hash(&key[..length], 256 - length as u32)).collect();
        tail(&hash(&all, 0)[..4]) as u32
    }

    #[test]
    fn the_hashes_are_the_published_ones() {
        assert_eq!((hash(b""), hash(b"abc")), (0x2d06_8005_38d3_94c2, 0x78af_5f94_892f_3950));
        assert_eq!(check_value(|key, seed| murmur32(key, seed).to_le_bytes()), 0x2786_4c1e);
        assert_eq!(check_value(|key, seed| murmur64(key, seed.into()).to_le_bytes()), 0x1f0d_3804);
    }
}
