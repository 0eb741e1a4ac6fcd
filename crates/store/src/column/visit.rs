//! Hands the codes of some rows to a loop of the caller's, with no list of them in between where that pays.

use bitsift_bitmap::kernel::{self, packed_at, prefetch};
use bitsift_bitmap::sliced::Slicer;
use bitsift_value::Result;

use super::ColumnReader;

/// So many codes are listed at a time, and stay in cache.
const STRIP: usize = 4096;
/// If at least one row in so many is wanted, nearly every cache line of packed codes is.
const DENSE_ONE_IN: usize = 16;
const BYTES_AHEAD: usize = 2048;

impl ColumnReader {
    /// Calls `visit` with each of the ascending `rows` of `block` and its code. None may be NULL. `slicer`
    /// and `codes` are buffers.
    #[inline(always)]
    pub fn for_each_code(
        &self,
        block: usize,
        rows: &[u16],
        (slicer, codes): (&mut Slicer, &mut Vec<u64>),
        mut visit: impl FnMut(u16, u64),
    ) -> Result<()> {
        let (all, width) = (self.block_rows(block), self.width() as usize);
        // Vectors unpack a whole block sooner.
        let is_dense = (all / DENSE_ONE_IN..all).contains(&rows.len());
        if let Some(packed) = self.packed().filter(|_| is_dense) {
            let bytes = packed.through(block, all - 1)?;
            kernel::vectorized(
                #[inline(always)]
                move || {
                    let (mut visit, (eights, rest)) = (visit, rows.as_chunks::<8>());
                    for eight in eights {
                        let ahead = usize::from(eight[0]) * width / 8 + BYTES_AHEAD;
                        prefetch(bytes, ahead);
                        prefetch(bytes, ahead + 64);
                        for &row in eight {
                            visit(row, packed_at(bytes, usize::from(row) * width, width));
                        }
                    }
                    for &row in rest {
                        visit(row, packed_at(bytes, usize::from(row) * width, width));
                    }
                },
            );
            return Ok(());
        }
        kernel::vectorized(
            #[inline(always)]
            move || {
                for rows in rows.chunks(STRIP) {
                    self.gather_codes(block, rows, slicer, codes)?;
                    for (&row, &code) in rows.iter().zip(&codes[..]) {
                        visit(row, code);
                    }
                }
                Ok(())
            },
        )
    }
}
