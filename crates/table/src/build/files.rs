//! The files that a user's paths stand for, and who may read them.

use std::path::{Path, PathBuf};

use bitsift_io::Readers;
use bitsift_store::{files_of_index, is_index};
use bitsift_value::Result;

/// `paths`, with each folder replaced by the data files in it.
pub fn data_files(paths: &[impl AsRef<Path>], notices: &mut Vec<String>) -> Result<Vec<PathBuf>> {
    bitsift_ingest::data_files(paths, is_index, notices)
}

/// Those who may read all of `tables`, each an index, a data file or a folder of them.
pub fn readers_of(tables: &[impl AsRef<Path>]) -> Readers {
    let mut readers = Readers::default();
    for table in tables.iter().map(AsRef::as_ref) {
        let files = match is_index(table) {
            true => files_of_index(table),
            // What cannot be listed fails when it is read.
            false => data_files(&[table], &mut Vec::new()).unwrap_or_default(),
        };
        let with_folders = files.iter().flat_map(|file| file.ancestors());
        with_folders.filter(|path| path.starts_with(table)).for_each(|path| readers.add(path));
    }
    readers
}
