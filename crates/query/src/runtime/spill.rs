//! Rows that do not fit the budget, in a private file. It has no name, so it is gone however the
//! process ends.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use bitsift_io::PathContext;
use bitsift_value::{Batch, Column, DataType, Result, Strings, Values};

use super::locked;

pub(crate) struct SpillFile {
    directory: PathBuf,
    file: Mutex<File>,
}

impl SpillFile {
    pub fn create(directory: &Path) -> Result<SpillFile> {
        let file = tempfile::tempfile_in(directory).at("make a temporary file in", directory)?;
        Ok(SpillFile { directory: directory.into(), file: file.into() })
    }

    /// Returns where the bytes are.
    pub fn append(&self, bytes: &[u8]) -> Result<Range<u64>> {
        let mut file = locked(&self.file);
        let start =
            file.seek(SeekFrom::End(0)).and_then(|start| file.write_all(bytes).map(|()| start));
        let start = start.at("write a temporary file in", &self.directory)?;
        Ok(start..start + bytes.len() as u64)
    }

    pub fn read(&self, place: Range<u64>) -> Result<Vec<u8>> {
        let (mut bytes, mut file) =
            (vec![0; (place.end - place.start) as usize], locked(&self.file));
        let read =
            file.seek(SeekFrom::Start(place.start)).and_then(|_| file.read_exact(&mut bytes));
        read.at("read a temporary file in", &self.directory)?;
        Ok(bytes)
    }
}

fn write_list<T: bytemuck::NoUninit>(list: &[T], output: &mut Vec<u8>) {
    output.extend(size_of_val(list).to_ne_bytes());
    output.extend_from_slice(bytemuck::cast_slice(list));
}

fn read_bytes<'a>(bytes: &mut &'a [u8]) -> &'a [u8] {
    let (length, rest) = bytes.split_at(size_of::<usize>());
    let list;
    (list, *bytes) = rest.split_at(bytemuck::pod_read_unaligned(length));
    list
}

fn read_list<T: bytemuck::Pod>(bytes: &mut &[u8]) -> Vec<T> {
    bytemuck::pod_collect_to_vec(read_bytes(bytes))
}

/// Appends `batch`, and a `tag` of the caller's.
pub(crate) fn write_batch(tag: u64, batch: &Batch, output: &mut Vec<u8>) {
    write_list(&[tag, batch.rows as u64], output);
    for column in &batch.columns {
        write_list(column.nulls(), output);
        match &column.values {
            Values::Narrow(keys) => write_list(keys, output),
            Values::Wide(keys) => write_list(keys, output),
            Values::Text { .. } => column.cells().for_each(|cell| write_list(cell.bytes(), output)),
        }
    }
}

/// Takes the next batch, whose columns have these `types`, and its tag.
pub(crate) fn read_batch(bytes: &mut &[u8], types: &[DataType]) -> (u64, Batch) {
    let head = read_list::<u64>(bytes);
    let rows = head[1] as usize;
    let column = |&data_type: &DataType| {
        let nulls = read_bytes(bytes).iter().map(|&it| it != 0).collect();
        if data_type.has_bytes() {
            let mut strings = Strings::default();
            let ids = (0..rows).map(|_| strings.push(read_bytes(bytes))).collect();
            return Column::from_texts(data_type, strings, ids, nulls);
        }
        let (keys, mut column) =
            (read_bytes(bytes), Column::from_keys(data_type, Vec::new(), nulls));
        column.values = match keys.len() == rows * size_of::<i64>() {
            true => Values::Narrow(bytemuck::pod_collect_to_vec(keys)),
            false => Values::Wide(bytemuck::pod_collect_to_vec(keys)),
        };
        column
    };
    (head[0], Batch { columns: types.iter().map(column).collect(), rows })
}
