//! One temporary file for all that is unpacked, so that a thousand inputs take one descriptor.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::{Error, Expansion, Input, PathContext, Result, check_interrupt};

/// Makes inputs of what is written to it. Its file has no name, and goes with the last of them.
pub struct Spool {
    folder: PathBuf,
    file: Option<Arc<File>>,
    /// The size of the file that is being unpacked, and of all that has come of it.
    stored: u64,
    written: u64,
}

impl Spool {
    /// One in `folder`, for the content of a file of so many `stored` bytes.
    pub fn new(folder: &Path, stored: u64) -> Spool {
        Spool { folder: folder.to_owned(), file: None, stored, written: 0 }
    }

    /// Goes on to the content of another file.
    pub fn next_file(&mut self, stored: u64) {
        (self.stored, self.written) = (stored, 0);
    }

    /// Another one in the same folder and for the same file, for what is needed only for a while.
    pub fn scratch(&self) -> Spool {
        Spool::new(&self.folder, self.stored)
    }

    /// The input, called `name`, of what `write` writes. Writing fails past the `limit`, which
    /// counts all that has come of the same file.
    pub fn add<E: From<Error>>(
        &mut self,
        name: &Path,
        limit: Expansion,
        write: impl FnOnce(&mut (dyn Write + Send)) -> std::result::Result<(), E>,
    ) -> std::result::Result<Input, E> {
        let file = match self.file.clone() {
            Some(file) => file,
            None => {
                let file = tempfile::tempfile_in(&self.folder).at("create a file in", &self.folder);
                self.file.insert(Arc::new(file?)).clone()
            }
        };
        let end = || (&*file).seek(io::SeekFrom::End(0)).at("unpack", name);
        let start = end()?;
        let limited = Limited { file: &file, spool: self, limit };
        let mut output = BufWriter::with_capacity(256 << 10, limited);
        let written = write(&mut output);
        // A writer may have wrapped the interruption in an error of its own.
        check_interrupt()?;
        written?;
        output.flush().at("unpack", name)?;
        Ok(Input::part_of(file.clone(), start..end()?, name.to_owned()))
    }

    /// The input, called `name`, of all that `content` gives.
    pub fn copy(&mut self, name: &Path, mut content: impl Read) -> Result<Input> {
        self.add(name, Expansion::ANY, |output| {
            io::copy(&mut content, output).map(drop).at("unpack", name)
        })
    }
}

struct Limited<'a> {
    file: &'a File,
    spool: &'a mut Spool,
    limit: Expansion,
}

impl Write for Limited<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        check_interrupt().map_err(io::Error::other)?;
        self.limit.check(self.spool.stored, self.spool.written + bytes.len() as u64)?;
        // On Windows, reading an earlier input moves the position.
        self.file.seek(io::SeekFrom::End(0))?;
        self.file.write(bytes).inspect(|&written| self.spool.written += written as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
