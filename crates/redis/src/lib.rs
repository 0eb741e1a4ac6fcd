//! A module for Redis and Valkey. `docs/redis.md` describes its commands.
//!
//! The commands are plain Rust over a [`Keyspace`], so they also run without a server:
//!
//! ```
//! use bitsift_redis::{Memory, Reply};
//!
//! let mut keys = Memory::default();
//! keys.run(&["BF.ADD", "seen", "alice"]);
//! assert_eq!(keys.run(&["BF.EXISTS", "seen", "alice"]), Reply::Bool(true));
//! ```

mod call;
mod commands;
mod keyspace;
mod layout;
mod memory;
mod pace;
mod reply;
#[allow(unsafe_code)]
mod server;
mod values;

pub use keyspace::Keyspace;
pub use layout::Layout;
pub use memory::Memory;
pub use reply::{Error, Reply, Result};
pub use values::Value;
