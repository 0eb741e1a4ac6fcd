use fearless_simd::prelude::*;
use fearless_simd::u8x64;

use super::{Stripe, dispatch};

/// Sets a bit of `marks` for each byte of `text` that is one of `needles`. Words beyond the text
/// are left as they are.
///
/// # Panics
/// If `marks` is too short.
pub fn mark_bytes<const N: usize>(text: &[u8], needles: [u8; N], marks: &mut [u64]) {
    dispatch!(simd => mark_with(simd, text, needles, &mut marks[..text.len().div_ceil(64)]));
}

#[inline(always)]
fn mark_with<S: Simd, const N: usize>(simd: S, text: &[u8], needles: [u8; N], marks: &mut [u64]) {
    let (stripes, tail) = text.as_chunks();
    for (stripe, mark) in stripes.iter().zip(&mut *marks) {
        *mark = mark_stripe(simd, stripe, needles);
    }
    if let Some(mark) = marks.get_mut(stripes.len()) {
        let mut padded = [0; 64];
        padded[..tail.len()].copy_from_slice(tail);
        *mark = mark_stripe(simd, &padded, needles) & ((1 << tail.len()) - 1);
    }
}

#[inline(always)]
fn mark_stripe<S: Simd, const N: usize>(simd: S, stripe: &Stripe, needles: [u8; N]) -> u64 {
    let bytes = u8x64::load_array_ref(simd, stripe);
    let mut found = bytes.simd_eq(needles[0]);
    for &needle in &needles[1..] {
        found |= bytes.simd_eq(needle);
    }
    found.to_bitmask()
}
