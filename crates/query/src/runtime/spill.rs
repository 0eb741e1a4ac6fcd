//! The files for rows that do not fit the budget. They are private and have no names, so they are gone
//! however the process ends.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use bitsift_io::PathContext;
use bitsift_value::Result;

use super::{Stats, locked};

/// So many threads can write at once.
const MOST_FILES: usize = 8;

pub(crate) struct SpillFiles {
    directory: PathBuf,
    files: Vec<Mutex<File>>,
    stats: Arc<Stats>,
}

/// Where some bytes are in those files.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    file: usize,
    start: u64,
    length: usize,
}

impl SpillFiles {
    pub(super) fn create(directory: &Path, stats: Arc<Stats>) -> Result<SpillFiles> {
        let create = |_| {
            Ok(tempfile::tempfile_in(directory).at("make a temporary file in", directory)?.into())
        };
        let files = (0..MOST_FILES.min(rayon::current_num_threads())).map(create);
        Ok(SpillFiles { directory: directory.into(), files: files.collect::<Result<_>>()?, stats })
    }

    pub fn append(&self, bytes: &[u8]) -> Result<Extent> {
        let free =
            self.files.iter().enumerate().find_map(|(at, it)| Some((at, it.try_lock().ok()?)));
        let (number, mut file) = free.unwrap_or_else(|| {
            let any = fastrand::usize(..self.files.len());
            (any, locked(&self.files[any]))
        });
        let start =
            file.seek(SeekFrom::End(0)).and_then(|start| file.write_all(bytes).map(|()| start));
        let start = start.at("write a temporary file in", &self.directory)?;
        self.stats.add_spilled(bytes.len());
        Ok(Extent { file: number, start, length: bytes.len() })
    }

    /// Uses `buffer` for the bytes.
    pub fn read<'a>(&self, extent: Extent, buffer: &'a mut Vec<u8>) -> Result<&'a [u8]> {
        buffer.resize(buffer.len().max(extent.length), 0);
        let (bytes, mut file) = (&mut buffer[..extent.length], locked(&self.files[extent.file]));
        let read = file.seek(SeekFrom::Start(extent.start)).and_then(|_| file.read_exact(bytes));
        read.at("read a temporary file in", &self.directory)?;
        Ok(bytes)
    }
}
