use std::collections::HashMap;

use crate::commands::{self, Command};
use crate::reply::error;
use crate::{Error, Layout, Reply, Result, Value};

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

/// Keys without a server. See the [crate's example](crate).
#[derive(Default)]
pub struct Memory {
    /// The values, by key.
    pub values: HashMap<Vec<u8>, Value>,
    /// That of the filters and sketches that commands make.
    pub layout: Layout,
}

struct Named<'a>(&'a mut Memory, &'a [&'a [u8]]);

impl Memory {
    /// Runs a command, whose name is the first argument.
    pub fn run(&mut self, arguments: &[impl AsRef<[u8]>]) -> Reply {
        let arguments: Vec<&[u8]> = arguments.iter().map(AsRef::as_ref).collect();
        let is_named = |it: &Command| {
            arguments.first().is_some_and(|name| name.eq_ignore_ascii_case(it.name.as_bytes()))
        };
        match commands::all().find(is_named) {
            Some(command) => command.call(&arguments, &mut Named(self, &arguments)).0,
            None => Reply::Error(error("ERR unknown command")),
        }
    }

    /// The name of every command.
    pub fn commands() -> impl Iterator<Item = String> {
        commands::all().map(|command| command.name)
    }
}

impl Keyspace for Named<'_> {
    fn get(&self, key: usize) -> Result<Option<&Value>> {
        Ok(self.0.values.get(self.1[key]))
    }

    fn get_mut(&mut self, key: usize) -> Result<Option<&mut Value>> {
        Ok(self.0.values.get_mut(self.1[key]))
    }

    fn set(&mut self, key: usize, value: Option<Value>) {
        match value {
            Some(value) => self.0.values.insert(self.1[key].to_vec(), value),
            None => self.0.values.remove(self.1[key]),
        };
    }

    fn overwrite(&mut self, key: usize, value: Value) {
        self.set(key, Some(value));
    }

    fn admit(&self, _value: &Value) -> Result<()> {
        Ok(())
    }

    fn reserve(&self, bytes: u64) -> Result<()> {
        if bytes > MOST_VALUE_BYTES { Err(past_limit(bytes, MOST_VALUE_BYTES)) } else { Ok(()) }
    }

    fn is_replayed(&self) -> bool {
        false
    }

    fn layout(&self, _family: &str) -> Layout {
        self.0.layout
    }
}
