//! The stored form of every structure: in an envelope, one or more *parts*. A part is five numbers,
//! the length of its bytes, and those bytes, padded so that they start on a cache line of the file.

use std::io::{self, Write};

use bitsift_envelope::Format;

use crate::error::MALFORMED;
use crate::{Error, Result};

/// The envelope's header and a part's numbers make one cache line.
const LEAD: usize = 16;

/// A structure that can be saved. Each has an `open` that reads these bytes back.
pub trait Save {
    /// Its kind and version.
    const FORMAT: Format;

    /// Writes it with its version and checksum.
    fn write_to(&self, output: &mut dyn Write) -> io::Result<()>;

    /// The same as bytes.
    fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write_to(&mut bytes).expect("a vector takes any bytes");
        bytes
    }
}

pub(crate) type Part<'a> = ([u64; 5], &'a [u8]);

fn padding(length: usize) -> usize {
    length.next_multiple_of(64) - length + LEAD
}

pub(crate) fn write<'a>(
    format: Format,
    parts: impl IntoIterator<Item = Part<'a>>,
    output: &mut dyn Write,
) -> io::Result<()> {
    format.seal_to(output, |output| {
        let mut gap = 0;
        parts.into_iter().try_for_each(|(numbers, bytes)| {
            output
                .write_all(&[0; 64 + LEAD][..std::mem::replace(&mut gap, padding(bytes.len()))])?;
            output.write_all(bytemuck::bytes_of(&numbers))?;
            output.write_all(&(bytes.len() as u64).to_le_bytes())?;
            output.write_all(bytes)
        })
    })
}

/// There is at least one.
pub(crate) fn open_parts(format: Format, bytes: &[u8]) -> Result<Vec<Part<'_>>> {
    let (mut rest, mut parts) = (format.open(bytes).map_err(Error::Stored)?, Vec::new());
    loop {
        let [a, b, c, d, e, length]: [u64; 6] =
            bytemuck::pod_read_unaligned(rest.split_off(..48).ok_or(MALFORMED)?);
        let bytes = usize::try_from(length)
            .ok()
            .and_then(|length| rest.split_off(..length))
            .ok_or(MALFORMED)?;
        parts.push(([a, b, c, d, e], bytes));
        if rest.is_empty() {
            return Ok(parts);
        }
        rest.split_off(..padding(bytes.len())).ok_or(MALFORMED)?;
    }
}

pub(crate) fn open_part(format: Format, bytes: &[u8]) -> Result<Part<'_>> {
    <[Part; 1]>::try_from(open_parts(format, bytes)?).map(|[only]| only).map_err(|_| MALFORMED)
}

pub(crate) fn require(is_sound: bool) -> Result<()> {
    if is_sound { Ok(()) } else { Err(MALFORMED) }
}

/// Appends a key and two numbers.
pub(crate) fn push_entry(key: &[u8], numbers: [u64; 2], bytes: &mut Vec<u8>) {
    bytes.extend_from_slice(bytemuck::bytes_of(&[numbers[0], numbers[1], key.len() as u64]));
    bytes.extend_from_slice(key);
}

/// Takes the first of those off `bytes`.
pub(crate) fn take_entry<'a>(bytes: &mut &'a [u8]) -> Result<(&'a [u8], [u64; 2])> {
    let [a, b, length]: [u64; 3] =
        bytemuck::pod_read_unaligned(bytes.split_off(..24).ok_or(MALFORMED)?);
    Ok((
        usize::try_from(length)
            .ok()
            .and_then(|length| bytes.split_off(..length))
            .ok_or(MALFORMED)?,
        [a, b],
    ))
}
