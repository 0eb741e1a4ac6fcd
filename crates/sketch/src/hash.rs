/// The hash of a key in every stored structure: XXH3, 64 bits, seed 0. It never changes.
#[inline]
pub fn hash(key: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(key)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_hash_is_frozen() {
        assert_eq!(super::hash(b""), 0x2d06_8005_38d3_94c2);
        assert_eq!(super::hash(b"abc"), 0x78af_5f94_892f_3950);
    }
}
