//! Prints integers a batch at a time, with one in every lane of a vector.

use bitsift_bitmap::kernel::vectorized;

/// The numbers of a batch, and the fewest that are worth one.
pub const MOST: usize = 64;
pub const FEWEST: usize = 8;

/// The text of a number below 10,000, with leading zeros, the lowest byte being the first.
#[inline(always)]
fn text_of_number(number: u32) -> u32 {
    // Multiplying and shifting divides by 100, and then both halves by 10.
    let hundreds = (number * 5243) >> 19;
    let pairs = hundreds | (number - 100 * hundreds) << 16;
    let tens = (pairs * 103) >> 10 & 0x000f_000f;
    tens | (pairs - 10 * tens) << 8 | u32::from_ne_bytes([b'0'; 4])
}

/// Appends up to [`MOST`] `numbers`, each with a `line_end`.
pub fn integers(numbers: &[u32], line_end: u8, output: &mut Vec<u8>) {
    // Twelve digits and the line end for each. A copy of 16 bytes may reach into the next.
    let (mut padded, mut zeros) = ([[0u32; 4]; MOST + 1], [0u32; MOST]);
    vectorized(
        #[inline(always)]
        || {
            for ((&number, padded), zeros) in numbers.iter().zip(&mut padded).zip(&mut zeros) {
                let (high, upper) = (number / 100_000_000, number / 10_000);
                let [first, second, third] =
                    [high, upper - 10_000 * high, number - 10_000 * upper].map(text_of_number);
                *padded = [first, second, third, line_end.into()].map(u32::to_le);
                *zeros = 2;
                for power in 1..10 {
                    *zeros += u32::from(number < 10u32.pow(power));
                }
            }
        },
    );
    let (padded, mut end) = (bytemuck::bytes_of(&padded), output.len());
    output.resize(end + 11 * numbers.len() + 16, 0);
    let text = &mut output[..];
    for (at, &zeros) in zeros[..numbers.len()].iter().enumerate() {
        text[end..end + 16].copy_from_slice(&padded[16 * at + zeros as usize % 16..][..16]);
        end += 13 - zeros as usize;
    }
    output.truncate(end);
}

#[cfg(test)]
mod tests {
    use bitsift_bitmap::Level;

    use super::*;

    #[test]
    fn integers_print_as_the_standard_library_does() {
        let mut rng = fastrand::Rng::with_seed(1);
        let edges = (0..10).flat_map(|power| [10u32.pow(power) - 1, 10u32.pow(power)]);
        let mut numbers: Vec<u32> = edges.chain(0..10_000).chain([u32::MAX]).collect();
        numbers.extend((0..20_000).map(|_| rng.u32(..) >> rng.u32(..32)));
        let expected: String = numbers.iter().map(|number| format!("{number}\n")).collect();
        for level in Level::supported() {
            let mut text = Vec::new();
            level.run(|| numbers.chunks(MOST).for_each(|batch| integers(batch, b'\n', &mut text)));
            assert_eq!(String::from_utf8(text).unwrap(), expected);
        }
    }
}
