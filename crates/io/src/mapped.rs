#![allow(unsafe_code)]

use std::fs::File;
use std::ops::Deref;
use std::path::Path;

use memmap2::MmapOptions;

use crate::{PathContext, Result};

/// The bytes of a file that bitsift stored, mapped into memory.
#[derive(Debug)]
pub struct Mapped(memmap2::Mmap);

impl Mapped {
    /// Maps `file`, which messages call `path`. The mapping outlives the file's name and handle.
    pub fn new(file: &File, path: &Path) -> Result<Self> {
        Mapped::with(&MmapOptions::new(), file, path)
    }

    /// Maps so many `bytes` of `file`, from `start` on.
    pub(crate) fn part(file: &File, start: u64, bytes: usize, path: &Path) -> Result<Self> {
        Mapped::with(MmapOptions::new().offset(start).len(bytes), file, path)
    }

    fn with(options: &MmapOptions, file: &File, path: &Path) -> Result<Self> {
        // SAFETY: a mapping is sound while nobody changes the file. bitsift never does: it writes
        // a new file and renames it into place, and the manual asks the same of other programs.
        unsafe { options.map(file) }.map(Mapped).at("map", path)
    }

    /// Stops counting the pages read so far as this process's memory. They stay readable.
    pub fn release(&self) {
        // SAFETY: the mapping is shared and read-only, so the next read finds the same bytes.
        #[cfg(unix)]
        let _ = unsafe { self.0.unchecked_advise(memmap2::UncheckedAdvice::DontNeed) };
    }
}

impl Deref for Mapped {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.0
    }
}
