use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::{Input, PathContext, Result};

/// One private file with no name, for any number of downloads. So they take one descriptor, and
/// nothing is left behind however the process ends.
#[derive(Debug)]
pub struct DownloadFile {
    file: Arc<File>,
    folder: PathBuf,
    end: AtomicU64,
}

impl DownloadFile {
    /// Makes it in the folder `temporary`.
    pub fn create(temporary: &Path) -> Result<DownloadFile> {
        let file = tempfile::tempfile_in(temporary).at("create a file in", temporary)?;
        Ok(DownloadFile { file: file.into(), folder: temporary.into(), end: 0.into() })
    }

    /// Sets so many bytes aside, and returns where they start.
    pub fn reserve(&self, size: u64) -> Result<u64> {
        let grown = |end: u64| end.checked_add(size);
        let start = self.end.try_update(Ordering::Relaxed, Ordering::Relaxed, grown);
        start.map_err(|_| io::ErrorKind::FileTooLarge.into()).at("download into", &self.folder)
    }

    /// Writes all of `bytes` from `offset` on.
    pub fn write_at(&self, bytes: &[u8], offset: u64) -> Result<()> {
        #[cfg(unix)]
        let written = std::os::unix::fs::FileExt::write_all_at(&*self.file, bytes, offset);
        #[cfg(not(unix))]
        let written = io::Seek::seek(&mut &*self.file, io::SeekFrom::Start(offset))
            .and_then(|_| io::Write::write_all(&mut &*self.file, bytes));
        written.at("download into", &self.folder)
    }

    /// What has been written at `bytes`, as the input `name`.
    pub fn input(&self, name: &Path, bytes: Range<u64>) -> Input {
        Input::part_of(self.file.clone(), bytes, name.into())
    }

    /// A copy of `input` in this file.
    pub fn copy(&self, input: &Input) -> Result<Input> {
        let (start, mut reader) = (self.reserve(input.size())?, input.stored(0)?);
        let (mut buffer, mut end) = (vec![0; input.size().min(1 << 20) as usize], start);
        while let read @ 1.. = reader.read(&mut buffer).at("read", input.name())? {
            crate::check_interrupt()?;
            self.write_at(&buffer[..read], end)?;
            end += read as u64;
        }
        Ok(self.input(input.name(), start..end))
    }
}
