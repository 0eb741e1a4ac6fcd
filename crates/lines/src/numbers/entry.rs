//! A number in a [ledger](super::ledger): its top 24 bits, under its position or its count.
//!
//! Its bucket is the XOR of its four bytes. That spreads dense numbers and round ones alike, and gives
//! the lowest byte back.

pub const INDEX_BITS: u32 = 24;
pub const INDEX: u64 = (1 << INDEX_BITS) - 1;
/// Positions and counts stay below this.
pub const MOST_LINES: u64 = 1 << (64 - INDEX_BITS);

#[inline(always)]
pub fn bucket(number: u32) -> u8 {
    let half = number ^ number >> 16;
    (half ^ half >> 8) as u8
}

#[inline(always)]
pub fn new(number: u32, value: u64) -> u64 {
    value << INDEX_BITS | u64::from(number >> 8)
}

/// The position or the count.
#[inline(always)]
pub fn value(entry: u64) -> u64 {
    entry >> INDEX_BITS
}

#[inline(always)]
pub fn number(entry: u64, own_bucket: usize) -> u32 {
    let top = (entry as u32) << 8;
    top | u32::from(bucket(top) ^ own_bucket as u8)
}
