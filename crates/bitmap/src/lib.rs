//! Compressed bitmaps and the vector kernels under them.
//!
//! Everything works on 65,536 bits at a time. A [`Block`] holds them plainly, a [`Container`]
//! holds them compressed as Roaring does, and a [`ContainerView`] reads a container straight from
//! stored bytes. [`sliced`] treats one container per bit as a column of numbers.
//!
//! ```
//! use bitsift_bitmap::{Block, Container};
//!
//! let fives = Container::from_sorted(&[0, 5, 10, 15], Container::SMALLEST);
//! let mut rows = Block::boxed();
//! rows.insert_range(4..11);
//! assert_eq!(fives.view().count_in(&rows), 2);
//! ```

#[cfg(target_endian = "big")]
compile_error!("bitsift reads little-endian files in place, so it needs a little-endian CPU");

mod block;
mod container;
pub mod kernel;
mod level;
pub mod portable;
pub mod sliced;

pub use block::{BLOCK_BITS, BLOCK_BYTES, Block, BlockBytes};
pub use container::{Container, ContainerKind, ContainerView, Run};
pub use level::Level;
