//! The files of a version that no manifest names yet.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;

use bitsift_bitmap::Roaring;
use bitsift_io::{Access, Mapped, PathContext, whole_step};
use bitsift_value::Result;

use super::manifest::DeletedEntry;
use super::{Segment, SegmentEntry};
use crate::column::EncodedColumn;

pub(super) const UNFINISHED: &str = "unfinished";

/// The segments that a writer adds to an index.
pub struct NewFiles {
    directory: PathBuf,
    /// What messages call the place. Without it the files have no names, and vanish with the process.
    name: Option<PathBuf>,
    pub(super) access: Access,
    next_number: u64,
    /// The segments so far, each with its bytes if it has no name.
    segments: Vec<(SegmentEntry, Option<Mapped>)>,
    /// The last file's trip to the disk, which overlaps with making the next.
    syncing: Option<JoinHandle<io::Result<()>>>,
}

impl NewFiles {
    pub(super) fn new(
        directory: PathBuf,
        name: PathBuf,
        access: Access,
        next_number: u64,
    ) -> NewFiles {
        NewFiles { name: Some(name), access, next_number, ..NewFiles::nameless(directory) }
    }

    pub(super) fn nameless(directory: PathBuf) -> NewFiles {
        let (access, segments) = Default::default();
        NewFiles { directory, name: None, access, next_number: 0, segments, syncing: None }
    }

    /// Discards the segments that have not been taken.
    pub fn restart(&mut self) -> Result<()> {
        self.await_sync()?;
        self.next_number -= self.segments.len() as u64;
        for (entry, _) in self.segments.drain(..).filter(|(_, bytes)| bytes.is_none()) {
            let file = self.directory.join(entry.file_name());
            fs::remove_file(&file).at("remove", &file)?;
        }
        Ok(())
    }

    /// Writes a segment. It is `full` if it ended for want of room.
    pub fn add_segment(
        &mut self,
        rows: usize,
        columns: &[EncodedColumn],
        full: bool,
    ) -> Result<()> {
        let file = self.create()?;
        let entry = Segment::write(&file, self.next_number, rows, columns, full)
            .at("write", self.name())?;
        let bytes = match self.name {
            Some(_) => self.finish(file, &entry.file_name()).map(|()| None)?,
            None => Some(Mapped::new(&file, &self.directory)?),
        };
        self.next_number += 1;
        self.segments.push((entry, bytes));
        Ok(())
    }

    /// Takes over a segment of another index, which has no deleted rows and is on the disk already.
    pub fn adopt(&mut self, index: &Path, entry: SegmentEntry) -> Result<()> {
        let (file, entry) =
            (index.join(entry.file_name()), SegmentEntry { number: self.next_number, ..entry });
        let moved = self.directory.join(entry.file_name());
        whole_step(|| self.access.give_to(&file).and_then(|()| fs::rename(&file, moved)))
            .at("move", &file)?;
        self.next_number += 1;
        self.segments.push((entry, None));
        Ok(())
    }

    /// Makes `rows` the deleted ones of a segment.
    pub fn set_deleted(&mut self, segment: &mut SegmentEntry, mut rows: Roaring) -> Result<()> {
        rows.optimize();
        let (bytes, mut file) = (rows.to_bytes(), self.create()?);
        segment.deleted = Some(DeletedEntry {
            rows: rows.len() as u32,
            fingerprint: bitsift_sketch::hash(&bytes),
        });
        file.write_all(&bytes).at("write", self.name())?;
        self.finish(file, &segment.deleted_file_name().unwrap_or_default())
    }

    /// Lets `text` stand in place of a segment's own `column`.
    pub fn set_text(
        &mut self,
        segment: &mut SegmentEntry,
        column: usize,
        text: EncodedColumn,
    ) -> Result<()> {
        let file = self.create()?;
        let written = Segment::write(&file, segment.number, segment.rows as usize, &[text], false);
        let seal = written.at("write", self.name())?.seal;
        segment.texts.retain(|it| it.0 != column);
        segment.texts.push((column, seal));
        self.finish(file, &segment.text_file_name(seal))
    }

    /// The segments since the last call.
    pub fn take(&mut self) -> Vec<SegmentEntry> {
        self.segments.drain(..).map(|(entry, _)| entry).collect()
    }

    pub(super) fn take_nameless(&mut self) -> (Vec<SegmentEntry>, Vec<Mapped>) {
        self.segments.drain(..).filter_map(|(entry, bytes)| Some((entry, bytes?))).unzip()
    }

    fn create(&self) -> Result<File> {
        let file = match self.name {
            Some(_) => whole_step(|| self.access.create_file(&self.directory.join(UNFINISHED))),
            None => tempfile::tempfile_in(&self.directory),
        };
        Ok(file.at("write", self.name())?)
    }

    fn finish(&mut self, file: File, name: &str) -> Result<()> {
        whole_step(|| fs::rename(self.directory.join(UNFINISHED), self.directory.join(name)))
            .at("write", self.name())?;
        self.await_sync()?;
        let thread = std::thread::Builder::new().spawn(move || file.sync_all());
        self.syncing = Some(thread.at("write", self.name())?);
        Ok(())
    }

    /// Returns once the content of every file is on the disk.
    pub(super) fn await_sync(&mut self) -> Result<()> {
        let synced = self.syncing.take().map_or(Ok(()), |thread| {
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        Ok(synced.at("write", self.name())?)
    }

    fn name(&self) -> &Path {
        self.name.as_ref().unwrap_or(&self.directory)
    }
}
