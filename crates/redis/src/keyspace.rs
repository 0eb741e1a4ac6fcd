use crate::{Error, Layout, Result, Value};

/// The default limit of one allocation for a value.
pub(crate) const MOST_VALUE_BYTES: u64 = 2 << 30;

/// The keys that one command names. Each is known by its place among the arguments.
pub trait Keyspace {
    /// The value of a key; an error if it is of a type that is not this module's.
    fn get(&self, key: usize) -> Result<Option<&Value>>;
    /// The same, to change.
    fn get_mut(&mut self, key: usize) -> Result<Option<&mut Value>>;
    /// Replaces whatever the key has, its expiry included, or deletes it.
    fn set(&mut self, key: usize, value: Option<Value>);
    /// Replaces the key's value, and keeps its expiry.
    fn overwrite(&mut self, key: usize, value: Value);
    /// Fails if the commands for such a value are absent.
    fn admit(&self, value: &Value) -> Result<()>;
    /// Fails unless so many more bytes may be allocated.
    fn reserve(&self, bytes: u64) -> Result<()>;
    /// Whether the command has run before, and so must run whatever it takes: it comes from a primary,
    /// an AOF or a migrating slot.
    fn is_replayed(&self) -> bool;
    /// The layout for a new value of this family.
    fn layout(&self, family: &str) -> Layout;
}

pub(crate) fn past_limit(bytes: u64, limit: u64) -> Error {
    format!("ERR Insufficient memory: this needs {bytes} bytes, and max-value-bytes is {limit}")
        .into()
}
