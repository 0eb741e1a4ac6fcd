//! The header of the portable format: a cookie, and then run flags, keys and counts, and offsets.

use crate::kernel::MOST_MEMBERS;
use crate::{BLOCK_BYTES, ContainerKind, Error};

const COOKIE_WITHOUT_RUNS: u32 = 12346;
const COOKIE_WITH_RUNS: u32 = 12347;
/// Under the second cookie, a bitmap has no offsets below this many containers.
pub const OFFSETS_FROM: usize = 4;

pub fn has_cookie(bytes: &[u8]) -> bool {
    bytes.starts_with(&COOKIE_WITHOUT_RUNS.to_le_bytes())
        || bytes.starts_with(&COOKIE_WITH_RUNS.to_le_bytes()[..2])
}

/// What the cookie says, which gives the size of all else in the header.
#[derive(Clone, Copy, Default)]
pub struct Layout {
    /// Of containers.
    pub count: usize,
    pub has_flags: bool,
}

impl Layout {
    /// `number` gives the next four bytes.
    #[inline]
    pub fn read<E: From<Error>>(mut number: impl FnMut() -> Result<u32, E>) -> Result<Layout, E> {
        let (count, has_flags) = match number()? {
            COOKIE_WITHOUT_RUNS => (number()? as usize, false),
            cookie if cookie & 0xffff == COOKIE_WITH_RUNS => ((cookie >> 16) as usize + 1, true),
            _ => return Err(Error::Signature.into()),
        };
        if count > 1 << 16 { Err(Error::Count.into()) } else { Ok(Layout { count, has_flags }) }
    }

    pub fn write(self, header: &mut Vec<u8>) {
        let count = self.count as u32;
        if self.has_flags {
            header.extend((COOKIE_WITH_RUNS | (count - 1) << 16).to_le_bytes());
        } else {
            header.extend([COOKIE_WITHOUT_RUNS, count].map(u32::to_le_bytes).as_flattened());
        }
    }

    #[inline]
    pub fn flag_bytes(self) -> usize {
        if self.has_flags { self.count.div_ceil(8) } else { 0 }
    }

    #[inline]
    pub fn has_offsets(self) -> bool {
        !self.has_flags || self.count >= OFFSETS_FROM
    }

    /// The size of what follows the cookie and the count.
    #[inline]
    pub fn table_bytes(self) -> usize {
        self.flag_bytes() + self.count * if self.has_offsets() { 8 } else { 4 }
    }

    /// The size of the whole header.
    #[inline]
    pub fn size(self) -> usize {
        self.table_bytes() + if self.has_flags { 4 } else { 8 }
    }

    /// `bytes` are as many as [`table_bytes`](Self::table_bytes) says.
    #[inline]
    pub fn tables(self, bytes: &[u8]) -> Tables<'_> {
        let (run_flags, rest) = bytes.split_at(self.flag_bytes());
        let (heads, offsets) = rest.as_chunks().0.split_at(self.count);
        Tables { run_flags, heads, offsets }
    }
}

/// What a header says of each container.
#[derive(Clone, Copy)]
pub struct Tables<'a> {
    /// A bit for each container; empty if none is runs.
    run_flags: &'a [u8],
    /// Each container's key, and its count less one.
    pub heads: &'a [[u8; 4]],
    offsets: &'a [[u8; 4]],
}

#[inline]
pub fn key_of(head: [u8; 4]) -> u16 {
    u32::from_le_bytes(head) as u16
}

impl Tables<'_> {
    #[inline]
    pub fn count(&self, at: usize) -> u32 {
        (u32::from_le_bytes(self.heads[at]) >> 16) + 1
    }

    #[inline]
    pub fn offset(&self, at: usize) -> Option<u32> {
        self.offsets.get(at).copied().map(u32::from_le_bytes)
    }

    /// A container's kind, and the size of its members. Runs start with two bytes that count
    /// them, which `runs` reads.
    #[inline]
    pub fn extent<E>(
        &self,
        at: usize,
        runs: impl FnOnce() -> Result<[u8; 2], E>,
    ) -> Result<(ContainerKind, usize), E> {
        let count = self.count(at) as usize;
        Ok(if self.run_flags.get(at / 8).is_some_and(|flags| flags >> (at % 8) & 1 != 0) {
            (ContainerKind::Runs, 4 * usize::from(u16::from_le_bytes(runs()?)))
        } else if count <= MOST_MEMBERS {
            (ContainerKind::Array, 2 * count)
        } else {
            (ContainerKind::Bitset, BLOCK_BYTES)
        })
    }
}
