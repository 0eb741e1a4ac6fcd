//! The files of a frozen table. Each is a series of frames: a length, and so many bytes of keys.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};

use rayon::prelude::*;

use super::Piece;
use crate::Result;
use crate::temporary::{Spool, Temporary};

pub struct Spill<'a> {
    temporary: &'a Temporary,
    /// Each is made when it is first needed, and has the number of keys that it may add.
    files: Vec<Option<(Spool<'a>, u64)>>,
}

impl<'a> Spill<'a> {
    pub fn new(fan_out: usize, temporary: &'a Temporary) -> Self {
        Spill { temporary, files: (0..fan_out).map(|_| None).collect() }
    }

    pub fn fan_out(&self) -> usize {
        self.files.len()
    }

    pub fn write(&mut self, pieces: &[Piece]) -> Result<()> {
        self.files.par_iter_mut().enumerate().try_for_each(|(number, file)| {
            for (frame, admitted) in pieces.iter().map(|piece| piece.frame(number)) {
                // Keys of later inputs matter only where the first input spilled some.
                if file.is_none() && admitted > 0 {
                    *file = Some((self.temporary.create()?, 0));
                }
                if let Some((spool, total)) = file.as_mut().filter(|_| !frame.is_empty()) {
                    spool.append(&(frame.len() as u32).to_le_bytes())?;
                    spool.append(frame)?;
                    *total += admitted;
                }
            }
            Ok(())
        })
    }

    pub fn finish(self) -> Result<Vec<Spilled>> {
        let finish = |(spool, admitted): (Spool, u64)| {
            Ok(Spilled { bytes: spool.length(), file: spool.finish()?, admitted })
        };
        self.files.into_iter().flatten().map(finish).collect()
    }
}

pub struct Spilled {
    file: File,
    /// It has at most so many distinct keys that matter.
    pub admitted: u64,
    pub bytes: u64,
}

impl Spilled {
    pub fn frames(self) -> Frames {
        Frames(BufReader::with_capacity(64 << 10, self.file))
    }
}

pub struct Frames(BufReader<File>);

impl Frames {
    /// Fills some of `texts` with about `chunk_bytes` of whole frames each, and returns how many.
    pub fn read_wave(&mut self, texts: &mut [Vec<u8>], chunk_bytes: usize) -> io::Result<usize> {
        let (mut count, mut room) = (0, texts.len() * chunk_bytes);
        for text in texts {
            text.clear();
            text.shrink_to(2 * chunk_bytes);
            while text.len() < chunk_bytes.min(room) && !self.0.fill_buf()?.is_empty() {
                let (start, mut length) = (text.len(), [0; 4]);
                self.0.read_exact(&mut length)?;
                text.resize(start + u32::from_le_bytes(length) as usize, 0);
                self.0.read_exact(&mut text[start..])?;
            }
            (count, room) =
                (count + usize::from(!text.is_empty()), room.saturating_sub(text.len()));
        }
        Ok(count)
    }
}
