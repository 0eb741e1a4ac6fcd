use std::collections::HashMap;

use crate::commands::{self, Command};
use crate::keyspace::{MOST_VALUE_BYTES, past_limit};
use crate::reply::error;
use crate::{Keyspace, Layout, Reply, Result, Value};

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
