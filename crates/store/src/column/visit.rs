//! Hands the codes of some rows to a loop of the caller's, a cache-sized part at a time.

use bitsift_bitmap::kernel;
use bitsift_bitmap::sliced::Slicer;
use bitsift_value::Result;

use super::ColumnReader;

/// So many codes are listed at a time, and stay in cache.
const STRIP: usize = 4096;
/// If at least one row in so many is wanted, vectors unpack them all sooner.
const DENSE_ONE_IN: usize = 8;

impl ColumnReader {
    /// Calls `visit` with each of the ascending `rows` of `block` and its code, or `most` if that is less.
    /// A NULL row's is arbitrary. `slicer` and `codes` are buffers.
    #[inline(always)]
    pub fn for_each_code(
        &self,
        (block, rows): (usize, &[u16]),
        most: u64,
        (slicer, codes): (&mut Slicer, &mut Vec<u64>),
        visit: impl FnMut(u16, u64),
    ) -> Result<()> {
        let (all, width) = (self.block_rows(block), self.width() as usize);
        let is_dense = rows.len() * DENSE_ONE_IN >= all && self.is_tested_in_vectors();
        if let Some(packed) = self.packed().filter(|_| is_dense) {
            let (bytes, most) = (packed.through(block, all - 1)?, most.min(u32::MAX.into()) as u32);
            kernel::vectorized(
                #[inline(always)]
                move || {
                    let mut visit = visit;
                    kernel::for_each_packed(
                        bytes,
                        width,
                        most,
                        rows,
                        #[inline(always)]
                        move |row, code| visit(row, code.into()),
                    )
                },
            );
            return Ok(());
        }
        kernel::vectorized(
            #[inline(always)]
            move || {
                let (mut visit, most) = (visit, most);
                for rows in rows.chunks(STRIP) {
                    self.gather_codes(block, rows, slicer, codes)?;
                    for (&row, &code) in rows.iter().zip(&codes[..]) {
                        visit(row, code.min(most));
                    }
                }
                Ok(())
            },
        )
    }
}
