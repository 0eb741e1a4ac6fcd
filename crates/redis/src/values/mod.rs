//! What keys hold, and the bytes that it is stored as.

mod bitmap;
mod bloom;
mod bloom_header;
mod cuckoo;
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

/// What `TYPE` says. The names are stored in RDB files, and so never change.
pub const TYPE_NAMES: [&std::ffi::CStr; 7] = [
    c"bitsiftBF",
    c"bitsiftCF",
    c"bitsiftCM",
    c"bitsiftTK",
    c"bitsiftRB",
    c"bitsift64",
    c"bitsiftSG",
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
            /// Its place in [`TYPE_NAMES`].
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
    /// About the bytes that it takes.
    pub fn memory(&self) -> usize {
        size_of::<Value>()
            + match self {
                Value::Bloom(it) => it.memory(),
                Value::Cuckoo(it) => it.memory(),
                Value::Arriving(it) => it.bytes.capacity(),
                Value::CountMin(it) => (8 * it.width() * it.depth()) as usize,
                Value::TopK(it) => {
                    let (_, width, depth, _) = it.shape();
                    8 * width as usize * depth as usize
                        + it.leaders().map(|(key, _)| 2 * key.len() + 64).sum::<usize>()
                }
                Value::Bitmap(it) => it.memory(),
                Value::Bitmap64(it) => it.memory(),
                Value::Suggestions(it) => it.memory(),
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
