//! Sets of integers as bitmaps, on vector kernels that are picked for the CPU at run time.
//!
//! | Type | Members | Memory | Suits |
//! |---|---|---|---|
//! | [`Roaring`] | `u32` | at most about 2 bytes a member or 1 bit a possible member, less for runs | most sets |
//! | [`Roaring64`] | `u64` | the same where members lie close together, and 8 to 12 bytes for each scattered one | large ids |
//! | [`RoaringView`], [`Roaring64View`] | | they read stored bytes in place; the second takes about 100 bytes for each upper half, or 8 a member if that is less | mapped files |
//! | [`Bitset`] | `u64` | 1 bit a possible member | dense sets, id allocators, Redis's bitmaps |
//! | [`Wah`] | `u64` | a word for each run or mixed group of bits | long runs, read in order |
//!
//! ```
//! use bitsift_bitmap::{Roaring, RoaringView};
//!
//! let buyers = Roaring::from([3, 70_000, 4_000_000_000]);
//! let mut active = Roaring::new();
//! active.insert_range(0..100_000);
//! assert_eq!((&buyers & &active).to_vec(), [3, 70_000]);
//!
//! // The bytes are Roaring's portable format. A view answers from them without a copy.
//! let bytes = buyers.to_bytes();
//! let stored = RoaringView::open(&bytes)?;
//! assert_eq!(stored.difference_len(&active), 1);
//! assert_eq!(stored.select(1), Some(70_000));
//! # Ok::<(), bitsift_bitmap::Error>(())
//! ```
//!
//! The `serde` feature stores each of the owned Roaring types as those bytes. [`ContainerReader`]
//! and [`BucketWriter`] stream bitmaps that are larger than memory.
//!
//! Engines that work 65,536 rows at a time can use the parts directly: a [`Block`] holds those
//! bits plainly, a [`Container`] compresses them, and [`sliced`] treats one container per bit as a
//! column of numbers.

#[cfg(target_endian = "big")]
compile_error!("bitsift reads little-endian files in place, so it needs a little-endian CPU");

mod bitset;
mod block;
mod container;
mod error;
mod formula;
mod iter;
pub mod kernel;
mod level;
mod operators;
mod roaring;
mod roaring64;
mod run;
#[cfg(feature = "serde")]
mod serde;
pub mod sliced;
mod stream;
mod wah;
mod words;

pub use bitset::Bitset;
pub use block::{BLOCK_BITS, BLOCK_BYTES, Block, BlockBytes};
pub use container::{Container, ContainerKind, ContainerView};
pub use error::Error;
pub use formula::Formula;
pub use iter::{Iter, Members};
pub use kernel::Member;
pub use level::Level;
pub use roaring::{Owned, Roaring, RoaringView, Store, Stored};
pub use roaring64::{Roaring64, Roaring64View};
pub use run::Run;
pub use stream::{BucketWriter, ContainerReader};
pub use wah::{Wah, Word};
