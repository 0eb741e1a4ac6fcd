//! The numbers and strings that RedisBloom stores a value as, in a server's stream or in plain bytes.

use std::io::{self, Write};

use crate::Result;
use crate::reply::BAD_DATA;

pub trait Source {
    fn number(&mut self) -> Result<u64>;
    fn double(&mut self) -> Result<f64>;
    fn string(&mut self) -> Result<&[u8]>;

    fn narrow(&mut self) -> Result<u32> {
        self.number()?.try_into().or(Err(BAD_DATA))
    }

    /// One that must have so many bytes.
    fn string_of(&mut self, length: Option<u64>) -> Result<&[u8]> {
        Some(self.string()?).filter(|it| Some(it.len() as u64) == length).ok_or(BAD_DATA)
    }
}

pub trait Sink {
    fn numbers(&mut self, numbers: &[u64]) -> io::Result<()>;
    fn double(&mut self, double: f64) -> io::Result<()>;
    fn string(&mut self, string: &[u8]) -> io::Result<()>;
}

/// Each number has eight bytes, and a string follows its length.
impl Source for &[u8] {
    fn number(&mut self) -> Result<u64> {
        take(self).map(u64::from_le_bytes)
    }

    fn double(&mut self) -> Result<f64> {
        self.number().map(f64::from_bits)
    }

    fn string(&mut self) -> Result<&[u8]> {
        let length: usize = self.number()?.try_into().or(Err(BAD_DATA))?;
        self.split_off(..length).ok_or(BAD_DATA)
    }
}

impl Sink for &mut dyn Write {
    fn numbers(&mut self, numbers: &[u64]) -> io::Result<()> {
        numbers.iter().try_for_each(|number| self.write_all(&number.to_le_bytes()))
    }

    fn double(&mut self, double: f64) -> io::Result<()> {
        self.numbers(&[double.to_bits()])
    }

    fn string(&mut self, string: &[u8]) -> io::Result<()> {
        self.numbers(&[string.len() as u64]).and_then(|()| self.write_all(string))
    }
}

/// Takes the first bytes off `bytes`.
pub fn take<const N: usize>(bytes: &mut &[u8]) -> Result<[u8; N]> {
    let (&first, rest) = bytes.split_first_chunk().ok_or(BAD_DATA)?;
    *bytes = rest;
    Ok(first)
}
