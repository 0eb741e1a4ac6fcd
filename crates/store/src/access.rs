//! Who may read the files of an index.

use std::fs;
use std::path::{Path, PathBuf};

use bitsift_io::Access;
use bitsift_value::Result;

use super::MANIFEST_FILE;
use super::revision::is_numbered;

/// The manifest of `index`, and its files of segments and of deleted rows.
pub fn files_of_index(index: &Path) -> Vec<PathBuf> {
    numbered_files(index).chain([index.join(MANIFEST_FILE)]).collect()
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
