//! A blocked filter as it stands in a Parquet file: a Thrift header, and then its buckets.

use std::io::{self, Write};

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
        let size = bytes.strip_prefix(&[SIZE_FIELD]).ok_or(MALFORMED)?;
        let digits = 1 + size.iter().take(5).position(|&byte| byte < 0x80).ok_or(MALFORMED)?;
        let doubled = size[..digits]
            .iter()
            .rev()
            .fold(0, |number, &byte| number << 7 | u64::from(byte & 0x7f));
        let buckets = size[digits..]
            .strip_prefix(OTHER_FIELDS)
            .filter(|rest| 2 * rest.len() as u64 == doubled);
        Self::from_raw(buckets.ok_or(MALFORMED)?, 0, 1.0, true)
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
        let mut doubled = 2 * buckets.len();
        while doubled >= 0x80 {
            header.push(doubled as u8 | 0x80);
            doubled >>= 7;
        }
        header.push(doubled as u8);
        [&header, OTHER_FIELDS, buckets].into_iter().try_for_each(|bytes| output.write_all(bytes))
    }
}
