//! What keys hold, and the bytes that it is stored as.

mod bitmap;
mod bloom;
mod bloom_header;
mod cuckoo;
pub mod footprint;
mod suggestions;

use std::io::{self, Write};

use bitsift_bitmap::{Roaring, Roaring64};
use bitsift_sketch::filter::{Bloom, Cuckoo, ScalableBloom};
use bitsift_sketch::{CountMin, HeavyKeeper, Save};
use bitsift_tree::Dictionary;

pub use self::bitmap::Bitmap;
pub use self::bloom::BloomValue;
pub use self::bloom_header::Header;
pub use self::cuckoo::{Arriving, CuckooSettings, CuckooValue};
pub use self::suggestions::Suggestions;
use crate::Result;

/// The most that `SCANDUMP` returns at once.
pub const CHUNK_BYTES: usize = 16 << 20;

/// What `TYPE` says, and the family of the type's commands. The names are stored in RDB files, and so
/// never change.
pub const TYPES: [(&std::ffi::CStr, &str); 7] = [
    (c"bitsiftBF", "bloom"),
    (c"bitsiftCF", "cuckoo"),
    (c"bitsiftCM", "cms"),
    (c"bitsiftTK", "topk"),
    (c"bitsiftRB", "roaring"),
    (c"bitsift64", "roaring"),
    (c"bitsiftSG", "suggest"),
];

/// The content of one variant of [`Value`].
pub trait Kind: Sized {
    fn of(value: &Value) -> Option<&Self>;
    fn of_mut(value: &mut Value) -> Option<&mut Self>;
    fn into_value(self) -> Value;
}

macro_rules! values {
    ($($(#[$doc:meta])* $variant:ident($content:ty) = $type_number:literal,)*) => {
        /// What a key of this module holds.
        pub enum Value {
            $($(#[$doc])* $variant($content),)*
        }

        impl Value {
            /// Its place in [`TYPES`].
            pub(crate) fn type_number(&self) -> usize {
                match self { $(Value::$variant(_) => $type_number,)* }
            }
        }

        $(impl Kind for $content {
            fn of(value: &Value) -> Option<&Self> {
                if let Value::$variant(content) = value { Some(content) } else { None }
            }
            fn of_mut(value: &mut Value) -> Option<&mut Self> {
                if let Value::$variant(content) = value { Some(content) } else { None }
            }
            fn into_value(self) -> Value {
                Value::$variant(self)
            }
        })*
    };
}

values! {
    /// For `BF.*`.
    Bloom(BloomValue) = 0,
    /// For `CF.*`.
    Cuckoo(CuckooValue) = 1,
    /// A cuckoo filter that is still being loaded.
    Arriving(Arriving) = 1,
    /// For `CMS.*`.
    CountMin(CountMin) = 2,
    /// For `TOPK.*`.
    TopK(HeavyKeeper) = 3,
    /// For `R.*` and `RB.*`.
    Bitmap(Roaring) = 4,
    /// For `R64.*`.
    Bitmap64(Roaring64) = 5,
    /// For `FT.SUG*`.
    Suggestions(Suggestions) = 6,
}

impl Value {
    pub(crate) fn family(&self) -> &'static str {
        TYPES[self.type_number()].1
    }

    /// About the bytes that it takes of a server's memory.
    pub fn memory(&self) -> usize {
        footprint::of_bytes(size_of::<Value>())
            + match self {
                Value::Bloom(it) => it.memory(),
                Value::Cuckoo(it) => it.memory(),
                Value::Arriving(it) => footprint::of_bytes(it.bytes.capacity()),
                Value::CountMin(it) => footprint::of_buffer((8 * it.width() * it.depth()) as usize),
                Value::TopK(it) => footprint::of_top_k(it),
                Value::Bitmap(it) => it.memory(),
                Value::Bitmap64(it) => it.memory(),
                Value::Suggestions(it) => it.memory(),
            }
    }

    /// Whether it has so many parts or pages that freeing it would hold a server up. The answer is
    /// quick for any value.
    pub(crate) fn is_slow_to_free(&self) -> bool {
        const MANY_PARTS: usize = 1024;
        const MANY_BYTES: usize = 32 << 20;
        let has_many_parts = match self {
            Value::Bloom(_) | Value::Arriving(_) | Value::CountMin(_) => false,
            Value::Cuckoo(it) => it.repeated_items() > MANY_PARTS,
            Value::TopK(it) => it.leaders().nth(MANY_PARTS).is_some(),
            Value::Bitmap(it) => it.kinds().nth(MANY_PARTS).is_some(),
            Value::Bitmap64(it) => it.kinds().nth(MANY_PARTS).is_some(),
            Value::Suggestions(it) => it.len() > MANY_PARTS,
        };
        has_many_parts || self.memory() > MANY_BYTES
    }

    /// As [`write_to`](Self::write_to), but bitmaps with the same members give the same bytes,
    /// whatever kinds of container they have.
    pub(crate) fn write_canonical_to(&self, output: &mut dyn Write) -> io::Result<()> {
        match self {
            Value::Bitmap(it) => it.shrunk().write_sealed(output),
            Value::Bitmap64(it) => it.shrunk().write_sealed(output),
            _ => self.write_to(output),
        }
    }

    /// Writes it with its kind, its version and a checksum.
    pub fn write_to(&self, output: &mut dyn Write) -> io::Result<()> {
        match self {
            Value::Bloom(it) => it.write_to(output),
            Value::Cuckoo(it) => it.write_to(output),
            Value::Arriving(it) => it.write_to(output),
            Value::CountMin(it) => it.write_to(output),
            Value::TopK(it) => it.write_to(output),
            Value::Bitmap(it) => it.write_sealed(output),
            Value::Bitmap64(it) => it.write_sealed(output),
            Value::Suggestions(it) => it.write_to(output),
        }
    }

    /// The same as bytes.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write_to(&mut bytes).expect("a vector takes any bytes");
        bytes
    }

    /// Reads those bytes, or a file that `bitsift build` made.
    pub fn from_bytes(bytes: &[u8]) -> Result<Value> {
        let is = |format: bitsift_envelope::Format| format.recognises(bytes);
        Ok(match () {
            _ if is(BloomValue::FORMAT) => BloomValue::from_bytes(bytes)?.into_value(),
            _ if is(<Bloom>::FORMAT) => BloomValue::of_plain(&Bloom::open(bytes)?)?.into_value(),
            _ if is(<ScalableBloom>::FORMAT) => {
                let saved = ScalableBloom::open(bytes)?;
                BloomValue::of_layers(saved.to_mutable()?, saved.expansion())?.into_value()
            }
            _ if is(CuckooValue::FORMAT) => CuckooValue::from_bytes(bytes)?.into_value(),
            _ if is(<Cuckoo>::FORMAT) => {
                CuckooValue::of_table(Cuckoo::open(bytes)?.to_mutable()?).into_value()
            }
            _ if is(Arriving::FORMAT) => Arriving::from_bytes(bytes)?.into_value(),
            _ if is(<CountMin>::FORMAT) => CountMin::open(bytes)?.to_mutable()?.into_value(),
            _ if is(HeavyKeeper::FORMAT) => HeavyKeeper::open(bytes)?.into_value(),
            _ if is(Suggestions::FORMAT) => Suggestions::from_bytes(bytes)?.into_value(),
            _ if is(Dictionary::FORMAT) => {
                Suggestions::of_dictionary(&Dictionary::open(bytes)?)?.into_value()
            }
            _ => bitmap::from_bytes(bytes)?,
        })
    }
}
