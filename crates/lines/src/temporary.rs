use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::{Error, Result};

const BUFFER: usize = 32 << 10;

/// Makes private files that have no name, so they are gone however the process ends.
pub struct Temporary {
    directory: PathBuf,
    written: AtomicU64,
}

impl Temporary {
    pub fn new(directory: PathBuf) -> Temporary {
        Temporary { directory, written: AtomicU64::new(0) }
    }

    pub fn create(&self) -> Result<Spool<'_>> {
        let file = self.check(tempfile::tempfile_in(&self.directory))?;
        Ok(Spool { temporary: self, file: BufWriter::with_capacity(BUFFER, file), length: 0 })
    }

    /// Blames a failure on the temporary directory.
    pub fn check<T>(&self, result: io::Result<T>) -> Result<T> {
        result.map_err(|cause| Error::Temporary { directory: self.directory.clone(), cause })
    }

    /// The size of all finished files.
    pub fn written(&self) -> u64 {
        self.written.load(Ordering::Relaxed)
    }
}

/// A temporary file while it is written.
pub struct Spool<'a> {
    temporary: &'a Temporary,
    file: BufWriter<File>,
    length: u64,
}

impl Spool<'_> {
    /// Returns where the bytes start.
    pub fn append(&mut self, bytes: &[u8]) -> Result<u64> {
        self.temporary.check(self.file.write_all(bytes))?;
        self.length += bytes.len() as u64;
        Ok(self.length - bytes.len() as u64)
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    /// The file, to be read from its start.
    pub fn finish(self) -> Result<File> {
        self.temporary.written.fetch_add(self.length, Ordering::Relaxed);
        let mut file =
            self.temporary.check(self.file.into_inner().map_err(io::IntoInnerError::into_error))?;
        self.temporary.check(file.rewind())?;
        Ok(file)
    }
}
