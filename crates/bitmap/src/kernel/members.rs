use super::{count, dispatch};
use crate::BlockBytes;

/// Members written per step whether or not the word has that many: a branch per member would be
/// mispredicted about once a word, which costs more than the wasted stores.
const STEP: usize = 4;

/// Replaces the contents of `members` with the positions of the set bits, ascending.
pub fn members(bits: &BlockBytes, members: &mut Vec<u16>) {
    let total = count(bits) as usize;
    members.resize(total + STEP, 0);
    dispatch!(_simd => write_members(bits, members));
    members.truncate(total);
}

#[inline(always)]
fn write_members(bits: &BlockBytes, members: &mut [u16]) {
    let mut written = 0;
    for (at, word) in bits.as_chunks().0.iter().enumerate() {
        let mut word = u64::from_le_bytes(*word);
        let base = (at * 64) as u16;
        let mut next = written;
        written += word.count_ones() as usize;
        loop {
            for slot in &mut members[next..next + STEP] {
                *slot = base.wrapping_add(word.trailing_zeros() as u16);
                word &= word.wrapping_sub(1);
            }
            next += STEP;
            if word == 0 {
                break;
            }
        }
    }
}
