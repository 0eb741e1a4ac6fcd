//! A bitmap's file, in each format.

use std::io::Write;

use anyhow::{Result, bail};
use bitsift_bitmap::{Bitset, Error, Roaring64, Roaring64View, RoaringView};
use bitsift_envelope as envelope;

use super::KeyKind;
use crate::saved::{Format, SavedFile};

/// The payload is the kind of the keys as one byte, and then the 64-bit portable format.
const NATIVE: envelope::Format = envelope::Format { name: "bitmap", tag: *b"BMAP", version: 1 };
const KINDS: [KeyKind; 3] = [KeyKind::Either, KeyKind::Integers, KeyKind::Addresses];

/// A bitmap file, every byte of which has been checked as far as its format allows.
pub struct Opened<'a> {
    pub format: Format,
    pub kind: KeyKind,
    pub members: Roaring64View<'a>,
}

impl<'a> Opened<'a> {
    /// A Redis string is converted into `spare`; the other formats are read in place.
    pub fn new(file: &'a SavedFile, spare: &'a mut Vec<u8>) -> Result<Opened<'a>> {
        let damaged =
            |reason: &dyn ToString| bitsift_io::Error::damaged(&file.name, reason.to_string());
        if envelope::is_sealed(&file.bytes) {
            let (kind, portable) = NATIVE
                .open(&file.bytes)
                .map_err(|cause| bitsift_io::Error::stored(&file.name, cause))?
                .split_first()
                .ok_or_else(|| damaged(&Error::Truncated))?;
            let kind = *KINDS
                .get(usize::from(*kind))
                .ok_or_else(|| damaged(&"its keys are of no known kind"))?;
            let members = Roaring64View::open(portable).map_err(|error| damaged(&error))?;
            return Ok(Opened { format: Format::Native, kind, members });
        }
        // Any bytes are a Redis string, but by chance only zeros are also a sound Roaring bitmap.
        let portable = &file.bytes[..];
        match Roaring64View::open_either(portable) {
            opened if file.is_redis && opened.as_ref().ok().is_none_or(Roaring64View::is_empty) => {
                *spare = Roaring64::from(&Bitset::from_redis(portable)).to_bytes();
                let members = Roaring64View::open_unchecked(spare)?;
                Ok(Opened { format: Format::Redis, kind: KeyKind::Either, members })
            }
            Ok(members) => {
                let is_narrow = RoaringView::open(portable).is_ok();
                let format = if is_narrow { Format::Roaring } else { Format::Roaring64 };
                Ok(Opened { format, kind: KeyKind::Either, members })
            }
            Err(error) if error == Error::Signature || portable.len() < 8 => bail!(
                "{} is damaged, or no saved structure: `bitsift build` makes one from lines, and \
                 --from redis reads a Redis bitmap string",
                file.name.display()
            ),
            Err(error) => Err(damaged(&error).into()),
        }
    }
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
        Format::Native => NATIVE.seal_to(output, |payload| {
            payload.write_all(&[KINDS.iter().take_while(|&&known| known != kind).count() as u8])?;
            members.write_to(payload)
        })?,
        Format::Roaring => members.write_narrowest_to(output)?,
        Format::Roaring64 => members.write_to(output)?,
        Format::Parquet => bail!("a bitmap cannot have the parquet format"),
        Format::Redis => {
            if let Some(highest) = members.max().filter(|&highest| highest > u32::MAX.into()) {
                bail!("a Redis bitmap ends at bit {}, and {highest} is a member", u32::MAX);
            }
            let mut string = Bitset::from(&members).to_redis();
            string.resize(string.len().max(least_bytes), 0);
            output.write_all(&string)?;
        }
    }
    Ok(())
}
