//! Serves a [`Database`](bitsift_table::Database) to other programs, over the Postgres protocol.
//!
//! SQL from a client reaches only the database's own tables, and never a path or a URL.

pub mod postgres;
mod secret;

pub use secret::random_secret;
