//! A filter's or sketch's file, in each format.

use std::io::Write;

use anyhow::{Result, bail};
use bitsift_sketch::filter::{BlockedBloom, Bloom, CountingBloom, Cuckoo, Fuse, ScalableBloom};
use bitsift_sketch::{CountMin, Error, HyperLogLog, Save, TopK};

use super::Sketch;
use crate::saved::{Format, SavedFile};

/// A file, every byte of which has been checked as far as its format allows.
pub struct Opened<'a> {
    pub format: Format,
    pub sketch: Sketch<&'a [u8]>,
}

impl<'a> Opened<'a> {
    /// `None` if it is no filter or sketch.
    pub fn new(file: &'a SavedFile) -> Result<Option<Opened<'a>>> {
        fn read<'a, T: Save>(
            bytes: &'a [u8],
            open: fn(&'a [u8]) -> bitsift_sketch::Result<T>,
            wrap: fn(T) -> Sketch<&'a [u8]>,
        ) -> Option<bitsift_sketch::Result<Sketch<&'a [u8]>>> {
            T::FORMAT.recognises(bytes).then(|| open(bytes).map(wrap))
        }
        let bytes = &file.bytes[..];
        let native = read(bytes, Bloom::open, Sketch::Bloom)
            .or_else(|| read(bytes, BlockedBloom::open, Sketch::Blocked))
            .or_else(|| read(bytes, CountingBloom::open, Sketch::Counting))
            .or_else(|| read(bytes, ScalableBloom::open, Sketch::Scalable))
            .or_else(|| read(bytes, Cuckoo::open, Sketch::Cuckoo))
            .or_else(|| read(bytes, Fuse::open, Sketch::Fuse))
            .or_else(|| read(bytes, HyperLogLog::open, Sketch::Hll))
            .or_else(|| read(bytes, CountMin::open, Sketch::CountMin))
            .or_else(|| read(bytes, TopK::open, Sketch::TopK));
        let (format, sketch) = match (native, BlockedBloom::open_parquet(bytes)) {
            (Some(sketch), _) => (Format::Native, sketch),
            (None, Ok(filter)) => (Format::Parquet, Ok(Sketch::Blocked(filter))),
            _ if bytes.starts_with(b"HYLL") => {
                (Format::Redis, HyperLogLog::from_redis(bytes).map(Sketch::Hll))
            }
            _ => return Ok(None),
        };
        match sketch {
            Ok(sketch) => Ok(Some(Opened { format, sketch })),
            Err(Error::Stored(cause)) => Err(bitsift_io::Error::stored(&file.name, cause).into()),
            Err(error) => bail!("cannot read {}: {error}", file.name.display()),
        }
    }
}

impl Sketch {
    pub fn write(&self, format: Format, output: &mut dyn Write) -> Result<()> {
        match (self, format) {
            (Sketch::Blocked(filter), Format::Parquet) => filter.write_parquet_to(output)?,
            (Sketch::Hll(sketch), Format::Redis) => output.write_all(&sketch.to_redis()?)?,
            (_, other) if other != Format::Native => {
                bail!("this {} cannot have the {} format", self.kind(), other.name())
            }
            (Sketch::Bloom(it), _) => it.write_to(output)?,
            (Sketch::Blocked(it), _) => it.write_to(output)?,
            (Sketch::Counting(it), _) => it.write_to(output)?,
            (Sketch::Scalable(it), _) => it.write_to(output)?,
            (Sketch::Cuckoo(it), _) => it.write_to(output)?,
            (Sketch::Fuse(it), _) => it.write_to(output)?,
            (Sketch::Hll(it), _) => it.write_to(output)?,
            (Sketch::CountMin(it), _) => it.write_to(output)?,
            (Sketch::TopK(it), _) => it.write_to(output)?,
        }
        Ok(())
    }
}
