use fearless_simd::prelude::*;
use fearless_simd::u8x64;

use super::{Stripe, dispatch};

/// Replaces the contents of `marks` with a bitmap of the places where `text` has one of `needles`.
pub fn mark_bytes(text: &[u8], needles: [u8; 3], marks: &mut Vec<u64>) {
    marks.resize(text.len().div_ceil(64), 0);
    dispatch!(simd => mark_with(simd, text, needles, marks));
}

#[inline(always)]
fn mark_with<S: Simd>(simd: S, text: &[u8], needles: [u8; 3], marks: &mut [u64]) {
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
fn mark_stripe<S: Simd>(simd: S, stripe: &Stripe, [a, b, c]: [u8; 3]) -> u64 {
    let bytes = u8x64::load_array_ref(simd, stripe);
    (bytes.simd_eq(a) | bytes.simd_eq(b) | bytes.simd_eq(c)).to_bitmask()
}
