//! What the clients of PostgreSQL look for in a database.

mod types;

pub use types::PostgresType;
