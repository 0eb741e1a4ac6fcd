//! Who may read a table, and so what is made from it.

use std::fs;
use std::path::{Path, PathBuf};

use bitsift_io::{Access, Readers};

use super::revision::is_numbered;
use super::{MANIFEST_FILE, is_index};
use crate::{Result, data_files};

/// Those who may read all of `tables`, each an index, a data file or a folder of them.
pub fn readers_of(tables: &[impl AsRef<Path>]) -> Readers {
    let mut readers = Readers::default();
    for table in tables.iter().map(AsRef::as_ref) {
        let files = match is_index(table) {
            true => numbered_files(table).chain([table.join(MANIFEST_FILE)]).collect(),
            // What cannot be listed fails when it is read.
            false => data_files(&[table], &mut Vec::new()).unwrap_or_default(),
        };
        let with_folders = files.iter().flat_map(|file| file.ancestors());
        with_folders.filter(|path| path.starts_with(table)).for_each(|path| readers.add(path));
    }
    readers
}

/// What the new files of `index` get: the manifest's access, less what any other file withholds.
pub(super) fn access_of_files(index: &Path) -> Result<Access> {
    let mut access = Access::keeping(&index.join(MANIFEST_FILE))?;
    limit_like_files(&mut access, index);
    Ok(access)
}

/// What the files get of an index that replaces the one, or the empty folder, at `path`.
pub(super) fn access_in_place_of(path: &Path) -> Access {
    let mut files = [path.join(MANIFEST_FILE)].into_iter().chain(numbered_files(path));
    let model = files.find(|file| file.exists());
    let mut access = model.map_or_else(|| Access::inside(path), |file| Access::replacing(&file));
    limit_like_files(&mut access, path);
    access
}

fn limit_like_files(access: &mut Access, index: &Path) {
    numbered_files(index).flat_map(fs::metadata).for_each(|file| access.limit_like(&file));
}

fn numbered_files(index: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(index).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).filter(|file| is_numbered(file))
}
