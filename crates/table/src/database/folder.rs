//! The tables of a folder.

use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bitsift_ingest::{has_data_ending, is_rotated, objects_in, table_name};
use bitsift_io::remote::Url;
use bitsift_io::{PathContext, is_hidden};
use bitsift_value::{Error, Result, excerpt, fold_case};

use crate::Index;

/// An index or a data file directly in the folder.
pub(super) struct Entry {
    pub name: String,
    folded: String,
    pub path: PathBuf,
    pub is_index: bool,
}

#[derive(Default)]
pub(super) struct Listing {
    pub entries: Vec<Entry>,
    /// The folders that are no indexes, and when each was last changed. One may yet become an index,
    /// if that is being copied.
    pub folders: Vec<(PathBuf, Option<SystemTime>)>,
}

impl Listing {
    /// Passes over the names that the readers of a folder's data files do.
    pub fn of(folder: &Path) -> Result<Listing> {
        let paths = match Url::parse(folder) {
            Some(url) => objects_in(url)?,
            None => {
                let entries = folder.read_dir().at("read", folder)?;
                entries
                    .map(|entry| Ok(entry?.path()))
                    .collect::<io::Result<_>>()
                    .at("read", folder)?
            }
        };
        let mut listing = Listing::default();
        for path in paths {
            let file = path.file_name().unwrap_or_default().to_string_lossy();
            if is_hidden(&file) {
                continue;
            }
            let folder = path.metadata().ok().filter(|it| it.is_dir());
            let is_folder = folder.is_some();
            let is_index = is_folder && Index::is_at(&path);
            if is_index || !is_folder && has_data_ending(&path) {
                // A rotated log leaves the short name to the live one.
                let name = if is_rotated(&path) { file.into_owned() } else { table_name(&path) };
                listing.entries.push(Entry { folded: fold_case(&name), name, path, is_index });
            } else if let Some(folder) = folder {
                listing.folders.push((path, folder.modified().ok()));
            }
        }
        listing.entries.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(listing)
    }

    pub fn has_folders(&self) -> bool {
        !self.folders.is_empty()
    }

    /// The table with this name, which is in lower case. An index wins over data files.
    pub fn find(&self, name: &str, has_paths: bool) -> Result<Option<&Entry>> {
        let mut found: Vec<&Entry> = self.entries.iter().filter(|it| it.folded == name).collect();
        if found.iter().any(|it| it.is_index) {
            found.retain(|it| it.is_index);
        }
        let [first, second, ..] = found[..] else { return Ok(found.pop()) };
        if !has_paths {
            return Err(Error::query(format!("two files are both called {}", excerpt(name))));
        }
        let (first, second) = (first.path.display(), second.path.display());
        let error = Error::query(format!("{first} and {second} are both called {}", excerpt(name)));
        Err(error.with_help(format!("name one by its path, as in FROM '{first}'")))
    }

    /// The index that `t` means, where no other data files have a claim to that name.
    pub fn main_index(&self) -> Option<&Entry> {
        let own = self.find("t", true).ok().flatten();
        let only = self.entries.first().filter(|_| self.entries.len() == 1);
        let is_rival = |it: &Entry| !it.is_index && it.folded != "t";
        let is_free = !self.has_folders() && !self.entries.iter().any(is_rival);
        own.or(only).filter(|it| it.is_index && is_free)
    }

    /// Whether it holds indexes, and nothing that may be or hold a data file.
    pub fn has_only_indexes(&self) -> bool {
        !self.has_folders() && !self.entries.is_empty() && self.entries.iter().all(|it| it.is_index)
    }
}
