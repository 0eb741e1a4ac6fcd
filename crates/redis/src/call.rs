//! What a command sees: its arguments, and the values of its keys by type.

use std::ops::RangeBounds;
use std::str::FromStr;

use crate::reply::{NOT_FOUND, WRONG_TYPE, error};
use crate::values::Kind;
use crate::{Error, Keyspace, Layout, Result, Value, pace};

pub struct Call<'a> {
    /// With the command's name first.
    pub arguments: &'a [&'a [u8]],
    pub keys: &'a mut dyn Keyspace,
    pub replay: Replay,
    /// About how many nanoseconds its items have taken.
    pub spent: u64,
}

/// What replicas must repeat of a command.
#[derive(Default)]
pub struct Replay {
    /// How many of its arguments. A batch that stops early lowers it.
    pub applied: usize,
    /// Except those at these places, which ascend.
    pub skipped: Vec<usize>,
    /// That of a value which it made.
    pub layout: Option<Layout>,
}

impl Call<'_> {
    pub fn get<T: Kind>(&self, key: usize) -> Result<Option<&T>> {
        self.keys.get(key)?.map(|value| T::of(value).ok_or(WRONG_TYPE)).transpose()
    }

    pub fn get_mut<T: Kind>(&mut self, key: usize) -> Result<Option<&mut T>> {
        self.keys.get_mut(key)?.map(|value| T::of_mut(value).ok_or(WRONG_TYPE)).transpose()
    }

    /// The first key's value, which an earlier step has found or made.
    pub fn subject<T: Kind>(&mut self) -> Result<&mut T> {
        self.get_mut(1)?.ok_or(NOT_FOUND)
    }

    pub fn set(&mut self, key: usize, value: impl Kind) {
        self.keys.set(key, Some(value.into_value()));
    }

    /// Gives a key a value of the kind that it has, if it has any, and keeps its expiry.
    pub fn replace(&mut self, key: usize, value: Value) -> Result<()> {
        match self.keys.get_mut(key)? {
            Some(old) if old.layout() == value.layout() => *old = value,
            // The layout decides the key's type.
            _ => self.keys.overwrite(key, value),
        }
        Ok(())
    }

    /// Runs `change` on the first key's value, which is made if there is none.
    pub fn update<T: Kind + Default, R>(&mut self, change: impl FnOnce(&mut T) -> R) -> Result<R> {
        if let Some(value) = self.get_mut(1)? {
            return Ok(change(value));
        }
        let mut value = T::default();
        let result = change(&mut value);
        self.set(1, value);
        Ok(result)
    }

    /// The layout for a value of `family` that is about to be made, here and on replicas.
    pub fn choose_layout(&mut self, family: &str) -> Layout {
        let spelled = Layout::spelled(self.arguments[0]).filter(|_| self.keys.is_replayed());
        *self.replay.layout.insert(spelled.unwrap_or_else(|| self.keys.layout(family)))
    }

    /// Refuses a batch of so many `items` if it would block the server at this [`pace`].
    pub fn afford(&self, items: usize, pace: u64) -> Result<()> {
        let is_quick = pace.saturating_mul(items as u64) <= pace::allowance(items);
        if is_quick || items == 1 || self.keys.is_replayed() {
            return Ok(());
        }
        let most = (pace::allowance(1) / pace).max(1);
        Err(format!("ERR this batch would block the server; send at most {most} at once").into())
    }

    /// The same for the sources of a merge, which take `total` nanoseconds. A few may take any time.
    pub fn afford_sources(&self, sources: usize, total: impl FnOnce() -> u64) -> Result<()> {
        const FEW: usize = 1000;
        if sources <= FEW { Ok(()) } else { self.afford(sources, total() / sources as u64) }
    }

    /// Ends a batch whose pace changes on the way, once it has `spent` its share of time.
    pub fn keep_pace(&self) -> Result<()> {
        if self.spent <= pace::allowance(self.arguments.len()) || self.keys.is_replayed() {
            return Ok(());
        }
        Err(error("ERR this batch would block the server; send its other items again"))
    }

    /// Whether there is an argument `at`, and it is this word in any letter case.
    pub fn is(&self, at: usize, word: &str) -> bool {
        self.arguments.get(at).is_some_and(|it| it.eq_ignore_ascii_case(word.as_bytes()))
    }

    pub fn number<T: FromStr>(&self, at: usize) -> Option<T> {
        parse(self.arguments.get(at)?)
    }

    pub fn within<T: FromStr + PartialOrd>(
        &self,
        at: usize,
        range: impl RangeBounds<T>,
    ) -> Option<T> {
        self.number(at).filter(|number| range.contains(number))
    }

    pub fn wrong_arity(&self) -> Error {
        let name = self.arguments[0].to_ascii_lowercase();
        format!("ERR wrong number of arguments for '{}' command", name.escape_ascii()).into()
    }
}

pub fn parse<T: FromStr>(text: &[u8]) -> Option<T> {
    str::from_utf8(text).ok()?.parse().ok()
}
