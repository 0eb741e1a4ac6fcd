//! What a command sees: its arguments, and the values of its keys by type.

use std::ops::RangeBounds;
use std::str::FromStr;

use crate::reply::{NOT_FOUND, WRONG_TYPE};
use crate::values::Kind;
use crate::{Error, Keyspace, Result};

pub struct Call<'a> {
    /// With the command's name first.
    pub arguments: &'a [&'a [u8]],
    pub keys: &'a mut dyn Keyspace,
    /// How many of the arguments replicas must repeat. A batch that stops early lowers it.
    pub applied: usize,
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
