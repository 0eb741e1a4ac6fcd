//! Files as bitsift reads and writes them: inputs that may be pipes or compressed, lines and their
//! fields, outputs that appear whole or not at all, mapped bytes, and saved bitmaps.

mod access;
mod archive;
mod bitmap_file;
mod cleanup;
mod compression;
mod error;
mod expansion;
mod fork;
mod hidden;
mod input;
mod interrupt;
mod kept;
pub mod lines;
mod lock;
mod mapped;
mod memory;
mod output;
pub mod remote;
mod seekable;
mod spool;
mod stamp;
mod watch;
mod wording;

pub use access::{Access, Readers};
pub use archive::{Archive, Member};
pub use bitmap_file::{BitmapFile, BitmapFormat, KeyKind};
pub use cleanup::{Cleanup, clean_up_for_exit, ending_flag, whole_step};
pub use compression::{has_compressed_ending, is_compressed};
pub use error::{Error, PathContext, Result};
pub use expansion::Expansion;
pub use fork::pause_for_fork;
pub use hidden::is_hidden;
pub use input::{Input, Position};
pub use interrupt::{check_interrupt, interrupt_flag, set_interrupt_check};
pub use kept::Kept;
pub use lock::Lock;
pub use mapped::Mapped;
pub use memory::default_memory;
pub use output::{AtomicFile, parent_of, remove_drafts, sync_directory};
pub use seekable::Seekable;
pub use spool::Spool;
pub use stamp::stamp;
pub use wording::{Interface, Term, set_interface};
