//! A transient table as one run of bytes, for a process that cannot open its nameless files.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use bitsift_io::{Mapped, PathContext};
use bitsift_value::{Error, Field, Result};

use crate::{Segment, SegmentEntry, Table};

/// The columns, and each segment with the length of its file. Those files follow it.
type Header = (Vec<Field>, Vec<(SegmentEntry, usize)>);

impl Table {
    /// For [`unpack`](Self::unpack) of the same release. It must never have been changed.
    pub fn pack(&self) -> Vec<u8> {
        let entries = self.segments.iter().map(|it| (it.entry.clone(), it.file().len()));
        let header: Header = (self.fields.to_vec(), entries.collect());
        let mut bytes = serde_json::to_vec(&header).expect("its keys are texts");
        bytes.push(b'\n');
        self.segments.iter().for_each(|it| bytes.extend_from_slice(it.file()));
        bytes
    }

    /// The same table, in nameless files of `directory`.
    pub fn unpack(bytes: &[u8], directory: &Path) -> Result<Table> {
        let malformed = || Error::query("a table was damaged on its way");
        let end = bytes.iter().position(|&it| it == b'\n').ok_or_else(malformed)?;
        let (fields, entries): Header =
            serde_json::from_slice(&bytes[..end]).map_err(|_| malformed())?;
        let (fields, mut rest) = (Arc::<[Field]>::from(fields), &bytes[end + 1..]);
        let mut segments = Vec::<Arc<Segment>>::new();
        for (entry, length) in entries {
            let mut file = tempfile::tempfile_in(directory).at("write", directory)?;
            file.write_all(rest.split_off(..length).ok_or_else(malformed)?)
                .at("write", directory)?;
            let (file, before) = (Mapped::new(&file, directory)?, segments.last().map(|it| &**it));
            segments.push(Segment::open(file, directory, entry, fields.clone(), before)?.into());
        }
        Ok(Table { fields, segments: segments.into() })
    }
}
