//! How fast memory delivers, to all cores and in four streams each, as the kernels read it.

use std::hint::black_box;
use std::time::Instant;

use crate::race::print;

const WORDS_A_THREAD: usize = 64 << 20;

pub fn run() {
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let mut memory = Vec::new();
    let words = WORDS_A_THREAD.min((512 << 20) / threads);
    bitsift_bitmap::kernel::resize_in_huge_pages(&mut memory, threads * words, 1u64);
    let gigabytes_a_second = |_| {
        let start = Instant::now();
        std::thread::scope(|scope| {
            for own in memory.chunks(words) {
                scope.spawn(|| black_box(fold(own.as_chunks().0)));
            }
        });
        size_of_val(&memory[..]) as f64 / start.elapsed().as_secs_f64() / 1e9
    };
    let best = (0..15).map(gigabytes_a_second).fold(0.0, f64::max);
    print("memory", "read", "GB/s", [("all cores", best)].into_iter());
}

/// Reads each of `sets` with the next and writes a result as large, as a set operation must, on one
/// core. It allocates and counts nothing, so only memory sets the pace.
pub fn pass_over_pairs(sets: &[Vec<u64>], result: &mut [u64]) {
    for pair in sets.windows(2) {
        bitsift_bitmap::kernel::vectorized(
            #[inline(always)]
            || {
                for ((word, left), right) in result.iter_mut().zip(&pair[0]).zip(&pair[1]) {
                    *word = left & right;
                }
            },
        );
        black_box(&mut *result);
    }
}

/// One word of each cache line, so that only memory sets the pace.
fn fold(lines: &[[u64; 8]]) -> u64 {
    // Streams a power of two apart would share cache sets.
    let length = lines.len() / 4 - 5;
    let line = |at: usize| (0..4).fold(0, |all, stream| all ^ lines[stream * length + at][0]);
    (0..length).fold(0, |all, at| all ^ line(at))
}
