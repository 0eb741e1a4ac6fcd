//! Roaring bitmaps of 32-bit numbers.

mod algebra;
mod change;
mod gathered;
pub(crate) mod header;
mod many;
mod portable;
mod read;
mod sieve;
mod store;

pub(crate) use self::change::{batches, put_in_order};
pub(crate) use self::gathered::{Gathered, Part};
pub use self::portable::Stored;
pub use self::store::{Owned, Store};

/// A compressed set of `u32`s.
///
/// Members that share their upper 16 bits share a container, which is a sorted array, a bitset or
/// runs, whichever suits them. `S` is where the containers are: on the heap, or in borrowed bytes
/// for a [`RoaringView`]. Both have every reading method, and they mix in any operation.
///
/// ```
/// use bitsift_bitmap::Roaring;
///
/// let mut evens: Roaring = (0..1_000_000).step_by(2).collect();
/// let threes: Roaring = (0..1_000_000).step_by(3).collect();
/// assert_eq!(evens.intersection_len(&threes), 166_667);
///
/// evens -= &threes;
/// evens.insert(u32::MAX);
/// assert_eq!(evens.iter().take(3).collect::<Vec<_>>(), [2, 4, 8]);
/// assert_eq!((evens.rank(8), evens.max()), (3, Some(u32::MAX)));
/// ```
#[derive(Clone, Copy)]
pub struct Roaring<S = Owned>(S);

/// A [`Roaring`] bitmap that is read in place from the portable format, at any alignment.
///
/// It allocates nothing, and opening a mapped file with [`open_unchecked`](Self::open_unchecked)
/// touches only the first and last page.
pub type RoaringView<'a> = Roaring<Stored<'a>>;

#[inline]
fn split(member: u32) -> (u16, u16) {
    ((member >> 16) as u16, member as u16)
}

#[inline]
fn join(key: u16, low: u16) -> u32 {
    u32::from(key) << 16 | u32::from(low)
}
