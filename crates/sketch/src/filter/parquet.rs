//! A blocked filter as it stands in a Parquet file: a Thrift header, and then its buckets.

use std::io::{self, Write};

use bitsift_envelope::varint;

use super::blocked::buckets_for;
use super::{BUCKET_BYTES, BlockedBloom};
use crate::error::MALFORMED;
use crate::{Buffer, Error, Result};

/// Starts the header's first field, the size, as a zigzag varint.
const SIZE_FIELD: u8 = 0x15;
/// The others: split blocks, XXH64, and no compression, which are the only choices.
const OTHER_FIELDS: &[u8] = b"\x1c\x1c\0\0\x1c\x1c\0\0\x1c\x1c\0\0\0";
/// Parquet's readers take no more.
const MOST_BYTES: u64 = 128 << 20;

impl BlockedBloom {
    /// As [`new`](Self::new), with Parquet's hash and a size that is a power of two. A key is a
    /// value's plain encoding: the bytes of a text, or a number in little-endian order.
    pub fn for_parquet(capacity: u64, error: f64) -> Result<Self> {
        match BUCKET_BYTES as u64 * buckets_for(capacity, error)?.next_power_of_two() {
            bytes @ ..=MOST_BYTES => Self::from_raw(Buffer::zeroed(bytes)?, capacity, error, true),
            _ => {
                Err(Error::Size("a Parquet filter has at most 128 MiB, which is too few for this"))
            }
        }
    }
}

impl<'a> BlockedBloom<&'a [u8]> {
    /// Reads in place a filter that Parquet wrote.
    pub fn open_parquet(bytes: &'a [u8]) -> Result<Self> {
        let mut rest = bytes.strip_prefix(&[SIZE_FIELD]).ok_or(MALFORMED)?;
        let doubled = varint::read(&mut rest).ok_or(MALFORMED)?;
        let buckets = rest.strip_prefix(OTHER_FIELDS).filter(|it| 2 * it.len() as u64 == doubled);
        Self::from_raw(buckets.ok_or(MALFORMED)?, 0, super::NO_PROMISE, true)
    }
}

impl<D: AsRef<[u8]>> BlockedBloom<D> {
    /// Writes it as Parquet does. It must have [Parquet's hash](Self::is_parquet).
    pub fn write_parquet_to(&self, output: &mut dyn Write) -> io::Result<()> {
        if !self.is_parquet() {
            return Err(io::Error::new(
                io::ErrorKind::InvalidInput,
                "the filter does not hash as Parquet does",
            ));
        }
        let (buckets, mut header) = (self.buckets().as_flattened(), vec![SIZE_FIELD]);
        varint::write(2 * buckets.len() as u64, &mut header);
        [&header, OTHER_FIELDS, buckets].into_iter().try_for_each(|bytes| output.write_all(bytes))
    }
}
