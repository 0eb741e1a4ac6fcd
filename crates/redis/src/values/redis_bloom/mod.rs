//! Values in RedisBloom's layout. Their items cannot be recovered, so they keep its hashes for life.
//! They also change as they would there, so that a replica of it gives its answers.
//!
//! A reader allocates only for strings that it has been given, whatever the numbers before them say.

pub mod bloom;
pub mod count_min;
pub mod cuckoo;
pub mod fields;
pub mod heap;

use std::ffi::CStr;

use crate::Result;

/// One of RedisBloom's types.
pub struct Type {
    pub name: &'static CStr,
    /// The encoding that is written: the one that most of its releases read.
    pub encoding: u64,
    /// The newest that is read.
    pub newest: u64,
}

/// Numbered as the first of [`TYPES`](super::TYPES) are.
pub const TYPES: [Type; 4] = [
    Type { name: c"MBbloom--", encoding: 4, newest: 4 },
    Type { name: c"MBbloomCF", encoding: 4, newest: 4 },
    Type { name: c"CMSk-TYPE", encoding: 0, newest: 1 },
    Type { name: c"TopK-TYPE", encoding: 0, newest: 0 },
];

/// So many of the default, or an error if the memory is refused.
fn blank<T: Clone + Default>(count: Option<u64>) -> Result<Vec<T>> {
    let (count, mut all) = (count.map_or(usize::MAX, |it| it as usize), Vec::new());
    all.try_reserve_exact(count).or(Err(bitsift_sketch::Error::Memory))?;
    all.resize(count, T::default());
    Ok(all)
}
