//! Every format that a file can have, so that a reader can name one that it does not take.

use crate::Format;

macro_rules! formats {
    ($($(#[$doc:meta])* $constant:ident = $name:literal, $tag:literal, $version:literal;)*) => {
        $($(#[$doc])* pub const $constant: Format = Format { name: $name, tag: *$tag, version: $version };)*

        /// All of them.
        pub const ALL: &[Format] = &[$($constant),*];
    };
}

formats! {
    /// A set of integers or addresses.
    BITMAP = "bitmap", b"BMAP", 1;
    /// The manifest of an index.
    INDEX = "index", b"INDX", 2;
    /// A classic Bloom filter.
    BLOOM = "bloom", b"BLOM", 1;
    /// A blocked Bloom filter.
    BLOCKED_BLOOM = "bloom", b"BLOK", 1;
    /// A counting Bloom filter.
    COUNTING = "counting", b"CNTB", 1;
    /// A scalable Bloom filter.
    SCALABLE = "scalable", b"SCAL", 1;
    /// A cuckoo filter.
    CUCKOO = "cuckoo", b"CUCK", 1;
    /// A binary fuse filter.
    FUSE = "fuse", b"FUSE", 1;
    /// A HyperLogLog.
    HLL = "hll", b"HYLL", 1;
    /// A Count-Min sketch.
    COUNT_MIN = "count-min", b"CMIN", 1;
    /// A sketch of the most frequent keys.
    TOP_K = "top-k", b"TOPK", 1;
    /// A HeavyKeeper sketch.
    HEAVY_KEEPER = "heavy-keeper", b"HEVY", 1;
    /// A dictionary of words.
    WORDS = "words", b"WORD", 1;
    /// A set of networks.
    NETWORKS = "networks", b"NETS", 1;
}
