//! The 64-bit extension of the portable format: a count, then each upper half and its bitmap.

use std::io::{self, Write};

use super::read::copy_with;
use super::{Roaring64, Roaring64View};
use crate::{BucketWriter, Error, RoaringView, Store};

impl<'a> Roaring64View<'a> {
    /// Whether `bytes`, which are all or at least the first 16, begin as this format does.
    pub fn recognises(bytes: &[u8]) -> bool {
        bytes == [0; 8]
            || bytes.get(4..8) == Some(&[0; 4])
                && bytes.get(12..).is_some_and(RoaringView::recognises)
    }

    /// Views `bytes`, which must be exactly one sound bitmap. All of them are checked.
    pub fn open(bytes: &'a [u8]) -> Result<Self, Error> {
        Self::parse(bytes, true)
    }

    /// Checks only the headers; see [`RoaringView::open_unchecked`].
    pub fn open_unchecked(bytes: &'a [u8]) -> Result<Self, Error> {
        Self::parse(bytes, false)
    }

    /// Views a bitmap in the 32-bit or the 64-bit format, with all checks.
    pub fn open_either(bytes: &'a [u8]) -> Result<Self, Error> {
        // A count of upper halves can look like the 32-bit format's first bytes.
        RoaringView::open(bytes).map(Self::from).or_else(|narrow| {
            Self::open(bytes).map_err(|wide| if narrow == Error::Signature { wide } else { narrow })
        })
    }

    fn parse(bytes: &'a [u8], check: bool) -> Result<Self, Error> {
        let (&count, mut rest) = bytes.split_first_chunk().ok_or(Error::Truncated)?;
        let count = u32::try_from(u64::from_le_bytes(count)).map_err(|_| Error::Signature)?;
        let mut before = None;
        let mut next = || {
            let (&high, after) = rest.split_first_chunk().ok_or(Error::Truncated)?;
            let high = u32::from_le_bytes(high);
            rest = after;
            if before.replace(high) >= Some(high) {
                return Err(Error::Order);
            }
            Ok((high, RoaringView::open_prefix(&mut rest, check)?))
        };
        let mut fault = None;
        let buckets = (0..count).map_while(|_| next().map_err(|error| fault = Some(error)).ok());
        let view = Roaring64::from_buckets(buckets);
        match fault {
            Some(error) => Err(error),
            None if check && !rest.is_empty() => Err(Error::Trailing),
            None => Ok(view),
        }
    }
}

impl From<Roaring64View<'_>> for Roaring64 {
    fn from(view: Roaring64View) -> Roaring64 {
        copy_with(&view.buckets, view.loose)
    }
}

impl Roaring64 {
    /// Reads the portable format, with the checks of [`Roaring64View::open`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Roaring64, Error> {
        Roaring64View::open(bytes).map(Roaring64::from)
    }
}

impl<S: Store> Roaring64<S> {
    /// The number of bytes in the portable format.
    pub fn serialized_size(&self) -> usize {
        let mut size = 8;
        self.for_each_bucket(|_, bucket| size += 4 + bucket.serialized_size());
        size
    }

    /// The portable format. See [`optimize`](Roaring64::optimize) for the smallest.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.serialized_size());
        self.write_to(&mut bytes).expect("a vector takes any bytes");
        bytes
    }

    /// Writes the portable format, in many small pieces: buffer a file.
    pub fn write_to(&self, output: impl Write) -> io::Result<()> {
        let mut writer = BucketWriter::new(output, self.bucket_count())?;
        self.try_for_each_bucket(|high, bucket| writer.write(high, bucket))?;
        writer.finish()
    }

    /// Writes the 32-bit format, which more libraries read, if every member fits it, and
    /// otherwise the 64-bit one. [`Roaring64View::open_either`] reads both.
    pub fn write_narrowest_to(&self, mut output: impl Write) -> io::Result<()> {
        match self.max().map(|max| max >> 32) {
            None => crate::Roaring::new().write_to(output),
            Some(0) => self.try_for_each_bucket(|_, only| only.write_to(&mut output)),
            Some(_) => self.write_to(output),
        }
    }
}
