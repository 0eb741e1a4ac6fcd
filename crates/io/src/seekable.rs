//! An input for the libraries that seek.

use std::io::{self, BufReader, ErrorKind, Read, Seek, SeekFrom};

use crate::Input;

/// The stored bytes of an [`Input`], as a file that can be read anywhere.
pub struct Seekable {
    input: Input,
    position: u64,
    /// From `position` on.
    rest: Option<BufReader<Box<dyn Read + Send>>>,
}

impl Seekable {
    /// Starts at the first byte.
    pub fn new(input: &Input) -> Seekable {
        Seekable { input: input.clone(), position: 0, rest: None }
    }
}

impl Read for Seekable {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let rest = match &mut self.rest {
            _ if self.position >= self.input.size() => return Ok(0),
            Some(rest) => rest,
            None => {
                let rest = self.input.stored(self.position).map_err(io::Error::other)?;
                self.rest.insert(BufReader::new(Box::new(rest)))
            }
        };
        rest.read(buffer).inspect(|&read| self.position += read as u64)
    }
}

impl Seek for Seekable {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.input.size().checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        let position = position.ok_or(ErrorKind::InvalidInput)?;
        if position != self.position {
            (self.position, self.rest) = (position, None);
        }
        Ok(position)
    }
}
