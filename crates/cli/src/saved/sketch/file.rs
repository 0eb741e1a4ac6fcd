//! A filter's or sketch's file, in each format.

use std::io::Write;

use anyhow::{Result, bail};
use bitsift_sketch::Error;
use bitsift_sketch::filter::BlockedBloom;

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
        let bytes = &file.bytes[..];
        let (format, sketch) =
            match (Sketch::open(bytes).transpose(), BlockedBloom::open_parquet(bytes)) {
                (Some(sketch), _) if bytes.starts_with(b"HYLL") => (Format::Redis, sketch),
                (Some(sketch), _) => (Format::Native, sketch),
                (None, Ok(filter)) => (Format::Parquet, Ok(Sketch::Blocked(filter))),
                _ => return Ok(None),
            };
        match sketch {
            Ok(sketch) => Ok(Some(Opened { format, sketch })),
            Err(Error::Stored(cause)) => Err(bitsift_io::Error::stored(&file.name, cause).into()),
            Err(error) => bail!("cannot read {}: {error}", file.name.display()),
        }
    }
}

pub fn write(sketch: &Sketch, format: Format, output: &mut dyn Write) -> Result<()> {
    match (sketch, format) {
        (Sketch::Blocked(filter), Format::Parquet) => filter.write_parquet_to(output)?,
        (Sketch::Hll(sketch), Format::Redis) => output.write_all(&sketch.to_redis()?)?,
        (_, Format::Native) => sketch.write_to(output)?,
        (_, other) => bail!("this {} cannot have the {} format", sketch.kind(), other.name()),
    }
    Ok(())
}
