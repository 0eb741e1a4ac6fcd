//! A file for each family of commands.

mod bitmap;
mod bitmap_algebra;
mod bloom;
mod count_min;
mod cuckoo;
mod suggest;
mod top_k;

use std::ops::{Range, RangeInclusive};

use bitsift_bitmap::{Roaring, Roaring64};

use crate::call::{Call, Replay, parse};
use crate::reply::error;
use crate::{Keyspace, Reply, Result, Value};

/// What the load argument `families` picks from.
pub const FAMILIES: [&str; 6] = ["bloom", "cuckoo", "cms", "topk", "roaring", "suggest"];
/// It is always there, since a rewritten AOF consists of it.
pub const LOAD: &str = "bitsift.load";
/// For a number of arguments with no upper limit.
const MANY: usize = usize::MAX;

/// What a command does to its first key. It only reads any others.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Insert,
    Update,
    /// It updates the value, and replies with some of its content.
    Exchange,
    Overwrite,
    Delete,
    Compact,
}

/// Which arguments are keys.
#[derive(Clone, Copy)]
pub enum Keys {
    /// So many, from the first argument on.
    First(usize),
    All,
    /// `dest numkeys src...`.
    Counted,
    /// `operation dest src...`, where the arguments decide how many sources there are.
    AfterOperation(fn(&[&[u8]]) -> Range<usize>),
}

impl Keys {
    /// The place of the first key.
    pub fn first(self) -> usize {
        if let Keys::AfterOperation(_) = self { 2 } else { 1 }
    }

    /// The places of the other keys.
    pub fn others(self, arguments: &[&[u8]]) -> Range<usize> {
        let Range { start, end } = match self {
            Keys::First(count) => 2..1 + count,
            Keys::All => 2..MANY,
            Keys::Counted => {
                let count = arguments.get(2).and_then(|count| parse::<usize>(count));
                3..count.unwrap_or(0).saturating_add(3)
            }
            Keys::AfterOperation(sources) => sources(arguments),
        };
        start..end.min(arguments.len())
    }
}

pub struct Command {
    pub name: String,
    pub family: &'static str,
    pub access: Access,
    pub keys: Keys,
    /// Without the name.
    pub arity: RangeInclusive<usize>,
    run: fn(&mut Call) -> Result,
}

fn command(
    name: &str,
    access: Access,
    arity: RangeInclusive<usize>,
    run: fn(&mut Call) -> Result,
) -> Command {
    Command { name: name.into(), family: "", access, keys: Keys::First(1), arity, run }
}

pub fn all() -> impl Iterator<Item = Command> {
    let bitmaps = [
        bitmap::commands::<Roaring>("r"),
        bitmap::commands::<Roaring64>("r64"),
        bitmap::short_forms(),
    ];
    let families = [
        bloom::commands(),
        cuckoo::commands(),
        count_min::commands(),
        top_k::commands(),
        bitmaps.into_iter().flatten().collect(),
        suggest::commands(),
    ];
    let named = FAMILIES.into_iter().zip(families).flat_map(|(family, commands)| {
        commands.into_iter().map(move |it| Command { family, ..it })
    });
    named.chain([command(LOAD, Access::Overwrite, 2..=3, load)])
}

impl Command {
    fn with_keys(self, keys: Keys) -> Command {
        Command { keys, ..self }
    }

    /// The reply, and what replicas must repeat: nothing after an error.
    #[inline]
    pub fn call(&self, arguments: &[&[u8]], keys: &mut dyn Keyspace) -> (Reply, Replay) {
        let applied = if self.access == Access::Read { 0 } else { arguments.len() };
        let replay = Replay { applied, ..Replay::default() };
        let mut call = Call { arguments, keys, replay, spent: 0 };
        let result = if self.arity.contains(&(arguments.len() - 1)) {
            (self.run)(&mut call)
        } else {
            Err(call.wrong_arity())
        };
        match result {
            Ok(reply) => (reply, call.replay),
            Err(error) => (Reply::Error(error), Replay::default()),
        }
    }
}

/// `BITSIFT.LOAD key bytes [REPLACE]`.
fn load(call: &mut Call) -> Result {
    if call.arguments.len() == 4 && !call.is(3, "REPLACE") {
        return Err(crate::reply::SYNTAX);
    } else if call.arguments.len() == 3 && !matches!(call.keys.get(1), Ok(None)) {
        return Err(error("BUSYKEY Target key name already exists."));
    }
    call.keys.reserve(call.arguments[2].len() as u64)?;
    let value = Value::from_bytes(call.arguments[2])?;
    call.keys.admit(&value)?;
    call.keys.set(1, Some(value));
    Ok(Reply::OK)
}

/// Of a new filter. Older releases of RedisBloom had no limit, and what they did must be repeated.
fn most_capacity(call: &Call) -> u64 {
    if call.keys.is_replayed() { 1 << 40 } else { 1 << 30 }
}

/// Adds the argument at each place from `first` on, up to an error that ends the batch. `add` may fail
/// for want of memory or time, which a replica would not, so only what went before is replicated.
fn add_each(
    call: &mut Call,
    first: usize,
    mut add: impl FnMut(&mut Call, usize) -> Result,
) -> Result {
    let mut replies = Vec::with_capacity(call.arguments.len() - first);
    for at in first..call.arguments.len() {
        let reply = add(call, at);
        let has_failed = reply.is_err();
        replies.push(reply.unwrap_or_else(Reply::Error));
        if has_failed {
            call.replay.applied = if at > first { at } else { 0 };
            break;
        }
    }
    Ok(Reply::Array(replies))
}
