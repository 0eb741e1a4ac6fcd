//! A saved bitmap: bitsift's own file, or portable Roaring.

use std::io::{self, Write};
use std::path::Path;

use bitsift_bitmap::{Roaring64, Roaring64View, RoaringView};
use bitsift_envelope::formats::BITMAP;

use crate::lines::numeric;
use crate::{Error, Result};

/// A native payload is the place here of its keys' kind, as one byte, and then the 64-bit portable format.
pub(crate) const KINDS: [KeyKind; 3] = [KeyKind::Either, KeyKind::Integers, KeyKind::Addresses];

/// A bitmap's file, every byte of which has been checked as far as its format allows.
#[derive(Debug)]
pub struct BitmapFile<'a> {
    /// How it is saved.
    pub format: BitmapFormat,
    /// What its members stand for.
    pub kind: KeyKind,
    /// The members, read in place.
    pub members: Roaring64View<'a>,
}

/// The formats of a [`BitmapFile`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BitmapFormat {
    /// bitsift's own, with a checksum.
    Native,
    /// Portable Roaring of 32 bits.
    Roaring,
    /// Portable Roaring of 64 bits.
    Roaring64,
}

impl<'a> BitmapFile<'a> {
    /// `None` if `bytes`, which messages call `path`, have no bitmap's signature.
    pub fn open(bytes: &'a [u8], path: &Path) -> Result<Option<Self>> {
        let damaged = |reason: &dyn ToString| Error::damaged(path, reason.to_string());
        if bitsift_envelope::is_sealed(bytes) {
            let payload = BITMAP.open(bytes).map_err(|cause| Error::stored(path, cause))?;
            let kind = payload.first().and_then(|&kind| KINDS.get(usize::from(kind)));
            let kind = *kind.ok_or_else(|| damaged(&"its keys are of no known kind"))?;
            let members = Roaring64View::open(&payload[1..]).map_err(|error| damaged(&error))?;
            return Ok(Some(BitmapFile { format: BitmapFormat::Native, kind, members }));
        }
        match Roaring64View::open_either(bytes) {
            Ok(members) => {
                let is_narrow = RoaringView::open(bytes).is_ok();
                let format =
                    if is_narrow { BitmapFormat::Roaring } else { BitmapFormat::Roaring64 };
                Ok(Some(BitmapFile { format, kind: KeyKind::Either, members }))
            }
            Err(error) if error == bitsift_bitmap::Error::Signature || bytes.len() < 8 => Ok(None),
            Err(error) => Err(damaged(&error)),
        }
    }

    /// Writes `members` in the native format.
    pub fn write(members: &Roaring64, kind: KeyKind, output: &mut dyn Write) -> io::Result<()> {
        Self::write_around(kind, output, |payload| members.write_to(payload))
    }

    /// The same, where `portable` writes the members in Roaring's 64-bit format.
    pub fn write_around(
        kind: KeyKind,
        output: &mut dyn Write,
        portable: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        BITMAP.seal_to(output, |payload| {
            payload.write_all(&[KINDS.iter().take_while(|&&known| known != kind).count() as u8])?;
            portable(payload)
        })
    }
}

/// What a bitmap's members stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyKind {
    /// Nothing says: the bitmap never had a key, or its format has no place for this.
    Either,
    /// Unsigned integers.
    Integers,
    /// IPv4 addresses.
    Addresses,
}

impl KeyKind {
    /// What messages call them.
    pub fn name(self) -> &'static str {
        match self {
            KeyKind::Either => "integers or IPv4 addresses",
            KeyKind::Integers => "integers",
            KeyKind::Addresses => "IPv4 addresses",
        }
    }

    /// The member that `key` is, if it is of this kind. Blanks around a number do not change it.
    #[inline]
    pub fn member(self, key: &[u8]) -> Option<u64> {
        let key = key.trim_ascii();
        let address = || numeric::parse_address(key).map(u64::from);
        match self {
            KeyKind::Either => numeric::parse_integer(key).or_else(address),
            KeyKind::Integers => numeric::parse_integer(key),
            KeyKind::Addresses => address(),
        }
    }

    /// Appends the key that `member` is.
    #[inline]
    pub fn write(self, member: u64, output: &mut Vec<u8>) {
        match u32::try_from(member) {
            Ok(address) if self == KeyKind::Addresses => numeric::write_address(address, output),
            _ => numeric::write_integer(member, output),
        }
    }

    /// The kind of a bitmap that has members of both, unless they cannot mix.
    pub fn joined(self, other: KeyKind) -> Option<KeyKind> {
        if self == KeyKind::Either {
            Some(other)
        } else {
            (other == KeyKind::Either || other == self).then_some(self)
        }
    }
}
