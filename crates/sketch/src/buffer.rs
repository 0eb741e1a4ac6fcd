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
    #[cfg(target_os = "linux")]
    prefer_huge_pages(zeros.spare_capacity_mut());
    zeros.resize_with(count, T::zeroed);
    Ok(zeros)
}

/// As [`Vec::with_capacity`]. Where the system has huge pages a large one gets them, and fills sooner.
pub fn vec_in_huge_pages<T>(capacity: usize) -> Vec<T> {
    #[allow(unused_mut, reason = "only Linux takes the advice")]
    let mut empty = Vec::with_capacity(capacity);
    #[cfg(target_os = "linux")]
    prefer_huge_pages(empty.spare_capacity_mut());
    empty
}

/// As [`Vec::resize`], for a table that is read at random: where the system has huge pages, a large
/// one gets them.
pub fn resize_in_huge_pages<T: Clone>(table: &mut Vec<T>, length: usize, value: T) {
    if length > table.capacity() {
        let mut larger = vec_in_huge_pages(length.max(2 * table.capacity()));
        larger.append(table);
        *table = larger;
    }
    table.resize(length, value);
}

/// On small pages, each random access to a large structure would also miss in the page tables.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn prefer_huge_pages<T>(memory: &mut [T]) {
    use rustix::mm::{Advice, madvise};
    const HUGE: usize = 2 << 20;
    let start = memory.as_mut_ptr().cast::<std::ffi::c_void>();
    let skipped = start.addr().next_multiple_of(HUGE) - start.addr();
    if let length @ 1.. = size_of_val(memory).saturating_sub(skipped) / HUGE * HUGE {
        // SAFETY: the range is within `memory`, and this advice changes no content.
        let _ = unsafe { madvise(start.wrapping_byte_add(skipped), length, Advice::LinuxHugepage) };
    }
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
