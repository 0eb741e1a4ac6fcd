//! Tables and listings that are kept from one statement to the next, while their files stay the same.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use bitsift_ingest::{StampedUrl, list_url};
use bitsift_io::remote::{Url, is_url};
use bitsift_io::{PathContext, Term};
use bitsift_store::manifest_stamp;
use bitsift_value::{Error, Result};

use super::folder::Listing;
use crate::{Built, Index, data_files};

/// File systems tell the time in steps, so a file this new may change again and keep its time.
const SETTLING: Duration = Duration::from_millis(50);

/// A path, and how it is read.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub absolute: PathBuf,
    /// If it is one, since paths are equal whatever their slashes, and URLs are not.
    pub url: Option<String>,
    /// Whether the statement spells the path. Such a pipe may give other rows the next time.
    pub is_quoted: bool,
    /// Whether it is a folder, of which only the files that are tables may be read.
    pub only_listed: bool,
    pub as_text: Vec<String>,
}

/// What tells one version of a table's files from another.
#[derive(Clone, PartialEq)]
enum Stamps {
    /// The size and time of each; a pipe has none.
    Files(Vec<(PathBuf, Option<(u64, SystemTime)>)>),
    Objects(Vec<StampedUrl>),
}

impl Stamps {
    fn of(paths: &[PathBuf]) -> Result<Stamps> {
        if let Some(url) = paths.first().and_then(|path| Url::parse(path)) {
            return Ok(Stamps::Objects(list_url(url, &mut Vec::new())?));
        }
        let stamp = |file: PathBuf| {
            let found = file.metadata().ok().filter(|it| it.is_file() && file != Path::new("-"));
            (file, found.and_then(|it| Some((it.len(), it.modified().ok()?))))
        };
        Ok(Stamps::Files(data_files(paths, &mut Vec::new())?.into_iter().map(stamp).collect()))
    }

    /// Whether a table may be kept for as long as they stay the same.
    fn are_reliable(&self, keeps_pipe: bool) -> bool {
        match self {
            Stamps::Files(files) => {
                files.iter().all(|(_, stamp)| stamp.map_or(keeps_pipe, |it| is_settled(it.1)))
            }
            Stamps::Objects(objects) => objects.iter().all(|(_, stamp)| stamp.is_some()),
        }
    }
}

#[derive(Default)]
pub(super) struct Cache(Mutex<Kept>);

#[derive(Default)]
struct Kept {
    indexes: HashMap<PathBuf, Index>,
    /// With the notices of their reading.
    read: HashMap<Key, (Stamps, Index, Vec<String>)>,
    listing: Option<(SystemTime, Arc<Listing>)>,
}

impl Cache {
    /// Never waits, since a forked process might find the lock held for ever.
    fn with<T>(&self, act: impl FnOnce(&mut Kept) -> Option<T>) -> Option<T> {
        act(&mut *self.0.try_lock().ok()?)
    }

    pub fn listing(&self, folder: &Path) -> Result<Arc<Listing>> {
        if is_url(folder) {
            return Listing::of(folder).map(Arc::new);
        }
        let time = folder.metadata().and_then(|it| it.modified()).at("read", folder)?;
        if let Some((_, kept)) = self.with(|it| it.listing.clone().filter(|it| it.0 == time)) {
            return Ok(kept);
        }
        let (may_keep, listing) = (is_settled(time), Arc::new(Listing::of(folder)?));
        if may_keep {
            self.with(|kept| kept.listing.replace((time, listing.clone())));
        }
        Ok(listing)
    }

    /// The latest version of the index at `path`, unless something else is there.
    pub fn index(&self, path: &Path, key: &Key) -> Result<Option<Built>> {
        let kept = self.with(|kept| kept.indexes.get(&key.absolute).cloned());
        if let Some(index) = kept.filter(|it| it.stamp == manifest_stamp(path)) {
            return Ok(Some(Built { index, notices: Vec::new() }));
        } else if !Index::is_at(path) {
            return Ok(None);
        }
        let index = Index::open(path)?;
        self.with(|kept| kept.indexes.insert(key.absolute.clone(), index.clone()));
        let notices = index.changed_sources().into_iter().take(1).map(|file| {
            let (file, index) = (file.display(), path.display());
            format!("{file} has changed since it was indexed in {index}; an append with {} takes new rows", Term::Resume)
        });
        Ok(Some(Built { notices: notices.collect(), index }))
    }

    /// Forgets the earlier versions of `index`, whose stamps may be the same as its own.
    pub fn forget(&self, index: &Index) {
        self.with(|kept| Some(kept.indexes.extract_if(|_, it| it.is_version_of(index)).count()));
    }

    /// What `read` makes of the data files at `path`.
    pub fn data(
        &self,
        path: &Path,
        key: &Key,
        read: impl FnOnce(&[PathBuf]) -> Result<Built>,
    ) -> Result<Built> {
        let paths = matching(path)?;
        let stamps = Stamps::of(&paths)?;
        let kept = self.with(|kept| kept.read.get(key).filter(|it| it.0 == stamps).cloned());
        if let Some((_, index, notices)) = kept {
            return Ok(Built { index, notices });
        }
        let may_keep = stamps.are_reliable(!key.is_quoted || path == "-");
        let built = read(&paths)?;
        if may_keep {
            let entry = (stamps, built.index.clone(), built.notices.clone());
            self.with(|kept| kept.read.insert(key.clone(), entry));
        }
        Ok(built)
    }
}

fn is_settled(time: SystemTime) -> bool {
    time.elapsed().unwrap_or_else(|ahead| ahead.duration()) > SETTLING
}

/// Whether `path` stands for the files that match it. A file that has this very name comes first.
pub(super) fn is_pattern(path: &Path) -> bool {
    path.to_str().is_some_and(|it| it.contains(['*', '?', '['])) && !path.exists()
}

/// `path` if something is there, or else the paths that match it, in their order. A URL is
/// looked up only when it is read.
pub(super) fn matching(path: &Path) -> Result<Vec<PathBuf>> {
    if is_url(path) {
        return Ok(vec![path.into()]);
    } else if !is_pattern(path) {
        if path != "-" {
            path.metadata().at("open", path)?;
        }
        return Ok(vec![path.into()]);
    }
    let options =
        glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let found = glob::glob_with(&path.to_string_lossy(), options);
    let found = found.map_err(|problem| Error::input(path, problem.msg))?;
    let found: Vec<PathBuf> = found
        .collect::<std::result::Result<_, _>>()
        .map_err(|it| Error::input(path, it.to_string()))?;
    // The files of a folder that matches are read with it, and must not be read twice.
    let folders: HashSet<PathBuf> = found.iter().filter(|it| it.is_dir()).cloned().collect();
    let is_inside = |it: &PathBuf| it.ancestors().skip(1).any(|above| folders.contains(above));
    match found.into_iter().filter(|it| !is_inside(it)).collect::<Vec<_>>() {
        none if none.is_empty() => Err(Error::input(path, "no file matches this pattern")),
        found => Ok(found),
    }
}
