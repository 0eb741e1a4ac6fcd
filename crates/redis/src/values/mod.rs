//! What keys hold, and the bytes that it is stored as.

mod bitmap;
mod bloom;
mod bloom_header;
pub mod chunks;
mod count_min;
mod cuckoo;
mod cuckoo_settings;
pub mod footprint;
mod own_cuckoo;
pub mod redis_bloom;
mod suggestions;
mod top_k;

use std::io::{self, Write};

use bitsift_bitmap::{Roaring, Roaring64};
use bitsift_envelope::Format;
use bitsift_sketch::filter::{Bloom, Cuckoo, ScalableBloom};
use bitsift_sketch::{CountMin, HeavyKeeper, Save};
use bitsift_tree::Dictionary;

pub use self::bitmap::Bitmap;
pub use self::bloom::BloomValue;
use self::bloom_header::Hashing;
pub use self::bloom_header::Header;
pub use self::count_min::{CountMinValue, MOST_COUNT};
pub use self::cuckoo::CuckooValue;
pub use self::cuckoo_settings::CuckooSettings;
pub use self::own_cuckoo::{Arriving, OwnCuckoo};
use self::redis_bloom::fields::{Sink, Source};
pub use self::suggestions::Suggestions;
pub use self::top_k::TopKValue;
use crate::reply::BAD_DATA;
use crate::{Layout, Result};

/// The payload is the number of RedisBloom's type, its encoding, and then its fields.
const REDIS_BLOOM: Format = Format { name: "RedisBloom value", tag: *b"RBLV", version: 1 };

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
    CountMin(CountMinValue) = 2,
    /// For `TOPK.*`.
    TopK(TopKValue) = 3,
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

    /// Whose hashes and stored form it has.
    pub fn layout(&self) -> Layout {
        match self {
            Value::Bloom(it) if it.hashing() != Hashing::Bitsift => Layout::RedisBloom,
            Value::Cuckoo(CuckooValue::RedisBloom(_))
            | Value::CountMin(CountMinValue::RedisBloom(_))
            | Value::TopK(TopKValue { heap: Some(_), .. }) => Layout::RedisBloom,
            _ => Layout::Bitsift,
        }
    }

    /// Reads what RedisBloom stores for the type of this number in [`redis_bloom::TYPES`].
    pub(crate) fn read_fields(
        number: usize,
        encoding: u64,
        fields: &mut dyn Source,
    ) -> Result<Value> {
        let redis_bloom::Type { name, newest, .. } =
            redis_bloom::TYPES.get(number).ok_or(BAD_DATA)?;
        Ok(match number {
            _ if encoding > *newest => Err(format!(
                "ERR the value has encoding {encoding} of RedisBloom's {name:?}, and this bitsift reads up to {newest}"
            ))?,
            0 => {
                let (header, arrays) = redis_bloom::bloom::read(fields, encoding)?;
                BloomValue::of_arrays(&header, arrays)?.into_value()
            }
            1 => CuckooValue::RedisBloom(redis_bloom::cuckoo::Cuckoo::read(fields, encoding)?)
                .into_value(),
            2 => {
                CountMinValue::RedisBloom(redis_bloom::count_min::CountMin::read(fields, encoding)?)
                    .into_value()
            }
            _ => TopKValue::read_fields(fields)?.into_value(),
        })
    }

    /// Writes a value in RedisBloom's layout as RedisBloom would.
    pub(crate) fn write_fields(&self, fields: &mut dyn Sink) -> io::Result<()> {
        match self {
            Value::Bloom(it) => redis_bloom::bloom::write(&it.header(), &it.arrays(), fields),
            Value::Cuckoo(CuckooValue::RedisBloom(it)) => it.write(fields),
            Value::CountMin(CountMinValue::RedisBloom(it)) => it.write(fields),
            Value::TopK(it @ TopKValue { heap: Some(heap), .. }) => it.write_fields(heap, fields),
            _ => Err(io::ErrorKind::Unsupported.into()),
        }
    }

    /// About the bytes that it takes of a server's memory.
    pub fn memory(&self) -> usize {
        footprint::of_bytes(size_of::<Value>())
            + match self {
                Value::Bloom(it) => it.memory(),
                Value::Cuckoo(it) => it.memory(),
                Value::Arriving(it) => footprint::of_bytes(it.bytes.capacity()),
                Value::CountMin(it) => it.memory(),
                Value::TopK(it) => it.memory(),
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
            Value::Cuckoo(CuckooValue::Own(it)) => it.repeated_items() > MANY_PARTS,
            Value::Cuckoo(it) => it.layers() > MANY_PARTS as u64,
            Value::TopK(it) => it.lists_over(MANY_PARTS),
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
            Value::Cuckoo(CuckooValue::Own(it)) => it.write_to(output),
            Value::Arriving(it) => it.write_to(output),
            Value::CountMin(CountMinValue::Own(it)) => it.write_to(output),
            Value::TopK(TopKValue { keeper, heap: None }) => keeper.write_to(output),
            Value::Cuckoo(_) | Value::CountMin(_) | Value::TopK(_) => {
                REDIS_BLOOM.seal_to(output, |mut output| {
                    let number = self.type_number();
                    output.numbers(&[number as u64, redis_bloom::TYPES[number].encoding])?;
                    self.write_fields(&mut output)
                })
            }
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

    /// Reads those bytes, or a file that `bitsift build` made. Every kind of value has such bytes, and
    /// RedisBloom's are read by the same code as in a server's files. `docs/redis.md` has the formats.
    pub fn from_bytes(bytes: &[u8]) -> Result<Value> {
        let is = |format: Format| format.recognises(bytes);
        Ok(match () {
            _ if is(BloomValue::FORMAT) => BloomValue::from_bytes(bytes)?.into_value(),
            _ if is(<Bloom>::FORMAT) => BloomValue::of_plain(&Bloom::open(bytes)?)?.into_value(),
            _ if is(<ScalableBloom>::FORMAT) => {
                let saved = ScalableBloom::open(bytes)?;
                BloomValue::of_layers(saved.to_mutable()?, saved.expansion())?.into_value()
            }
            _ if is(OwnCuckoo::FORMAT) => {
                CuckooValue::Own(OwnCuckoo::from_bytes(bytes)?).into_value()
            }
            _ if is(<Cuckoo>::FORMAT) => {
                CuckooValue::Own(OwnCuckoo::of_table(Cuckoo::open(bytes)?.to_mutable()?))
                    .into_value()
            }
            _ if is(Arriving::FORMAT) => Arriving::from_bytes(bytes)?.into_value(),
            _ if is(<CountMin>::FORMAT) => {
                CountMinValue::Own(CountMin::open(bytes)?.to_mutable()?).into_value()
            }
            _ if is(HeavyKeeper::FORMAT) => {
                TopKValue { keeper: HeavyKeeper::open(bytes)?, heap: None }.into_value()
            }
            _ if is(REDIS_BLOOM) => {
                let mut fields = REDIS_BLOOM.open(bytes)?;
                let (number, encoding) = (fields.narrow()? as usize, fields.number()?);
                let value = Value::read_fields(number, encoding, &mut fields)?;
                fields.is_empty().then_some(value).ok_or(BAD_DATA)?
            }
            _ if is(Suggestions::FORMAT) => Suggestions::from_bytes(bytes)?.into_value(),
            _ if is(Dictionary::FORMAT) => {
                Suggestions::of_dictionary(&Dictionary::open(bytes)?)?.into_value()
            }
            _ => bitmap::from_bytes(bytes)?,
        })
    }
}
