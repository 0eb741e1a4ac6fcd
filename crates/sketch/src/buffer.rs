use bytemuck::{Pod, Zeroable};

use crate::{Error, Result};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([u8; 64]);

/// The bytes of a structure that owns them, aligned to a cache line.
#[derive(Clone)]
pub struct Buffer {
    lines: Vec<Line>,
    length: usize,
}

impl Buffer {
    /// So many zeros, or an error if the memory is refused.
    pub fn zeroed(length: u64) -> Result<Buffer> {
        let length = usize::try_from(length).map_err(|_| Error::Memory)?;
        Ok(Buffer { lines: zeroed(length.div_ceil(64))?, length })
    }

    /// Its whole 64-bit words.
    #[inline]
    pub(crate) fn words_mut(&mut self) -> &mut [u64] {
        &mut bytemuck::must_cast_slice_mut(&mut self.lines)[..self.length / 8]
    }

    pub(crate) fn copy_of(bytes: &[u8]) -> Result<Buffer> {
        let mut buffer = Buffer::zeroed(bytes.len() as u64)?;
        buffer.as_mut().copy_from_slice(bytes);
        Ok(buffer)
    }
}

/// `count` zeros, or an error if the memory is refused.
pub(crate) fn zeroed<T: Zeroable>(count: usize) -> Result<Vec<T>> {
    let mut zeros = Vec::new();
    zeros.try_reserve_exact(count).map_err(|_| Error::Memory)?;
    bitsift_bitmap::kernel::prefer_huge_pages(zeros.spare_capacity_mut());
    zeros.resize_with(count, T::zeroed);
    Ok(zeros)
}

/// The same for plain numbers, whose pages the system clears when they are first used.
pub(crate) fn untouched<T: Zeroable>(count: usize) -> Result<Vec<T>> {
    let mut zeros = bytemuck::try_zeroed_vec(count).map_err(|()| Error::Memory)?;
    bitsift_bitmap::kernel::prefer_huge_pages(&mut zeros);
    Ok(zeros)
}

impl AsRef<[u8]> for Buffer {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        &bytemuck::must_cast_slice(&self.lines)[..self.length]
    }
}

impl AsMut<[u8]> for Buffer {
    #[inline]
    fn as_mut(&mut self) -> &mut [u8] {
        &mut bytemuck::must_cast_slice_mut(&mut self.lines)[..self.length]
    }
}

impl std::fmt::Debug for Buffer {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{} bytes", self.length)
    }
}
