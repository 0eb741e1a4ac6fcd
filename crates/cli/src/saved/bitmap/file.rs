//! A bitmap's file, in each format.

use std::io::Write;

use anyhow::{Result, bail};
use bitsift_bitmap::{Bitset, Roaring64, Roaring64View};
use bitsift_io::{BitmapFile, BitmapFormat, KeyKind};

use crate::saved::{Format, SavedFile};

/// A bitmap file, every byte of which has been checked as far as its format allows.
pub struct Opened<'a> {
    pub format: Format,
    pub kind: KeyKind,
    pub members: Roaring64View<'a>,
}

impl<'a> Opened<'a> {
    /// A Redis string is converted; the other formats are read in place.
    pub fn new(file: &'a SavedFile) -> Result<Opened<'a>> {
        let opened = BitmapFile::open(&file.bytes, &file.name);
        // Any bytes are a Redis string, but by chance only zeros are also a sound Roaring bitmap.
        let is_bitmap = matches!(&opened, Ok(Some(bitmap)) if !bitmap.members.is_empty());
        if file.is_redis && !is_bitmap && !bitsift_envelope::is_sealed(&file.bytes) {
            let convert = || Roaring64::from(&Bitset::from_redis(&file.bytes)).to_bytes();
            let members = Roaring64View::open_unchecked(file.converted.get_or_init(convert))?;
            return Ok(Opened { format: Format::Redis, kind: KeyKind::Either, members });
        }
        let Some(BitmapFile { format, kind, members }) = opened? else {
            bail!(
                "{} is damaged, or no saved structure: `bitsift build` makes one from lines, and \
                 --from redis reads a Redis bitmap string",
                file.name.display()
            )
        };
        let format = match format {
            BitmapFormat::Native => Format::Native,
            BitmapFormat::Roaring => Format::Roaring,
            BitmapFormat::Roaring64 => Format::Roaring64,
        };
        Ok(Opened { format, kind, members })
    }
}

pub(super) fn too_high_for_redis(member: u64) -> anyhow::Error {
    anyhow::anyhow!("a Redis bitmap ends at bit {}, and {member} is a member", u32::MAX)
}

/// A Redis string gets at least `least_bytes`, since Redis never shortens one.
pub fn write(
    mut members: Roaring64,
    kind: KeyKind,
    format: Format,
    least_bytes: usize,
    output: &mut dyn Write,
) -> Result<()> {
    members.optimize();
    match format {
        Format::Native => BitmapFile::write(&members, kind, output)?,
        Format::Roaring => members.write_narrowest_to(output)?,
        Format::Roaring64 => members.write_to(output)?,
        Format::Parquet => bail!("a bitmap cannot have the parquet format"),
        Format::Redis => {
            if let Some(highest) = members.max().filter(|&highest| highest > u32::MAX.into()) {
                return Err(too_high_for_redis(highest));
            }
            let mut string = Bitset::from(&members).to_redis();
            string.resize(string.len().max(least_bytes), 0);
            output.write_all(&string)?;
        }
    }
    Ok(())
}
