//! Tables and listings that are kept from one statement to the next, while their files stay the same.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use bitsift_ingest::{StampedUrl, list_url};
use bitsift_io::remote::{Url, is_url};
use bitsift_io::{Kept, PathContext, Term};
use bitsift_query::Cancel;
use bitsift_value::{Error, Result};

use super::folder::Listing;
use crate::{Built, Index, data_files};

/// File systems tell the time in steps, so a file this new may change again and keep its time.
const SETTLING: Duration = Duration::from_millis(50);
/// The same where they tell only whole seconds.
const COARSE_SETTLING: Duration = Duration::from_secs(2);
/// How often the tables that no statement names are checked, so that their files are let go.
const SWEEP_EVERY: Duration = Duration::from_secs(1);
/// The first and the longest pause while another thread opens a table.
const PAUSES: [Duration; 2] = [Duration::from_micros(100), Duration::from_millis(10)];

/// A path, and how it is read.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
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
            Stamps::Files(files) => files.iter().all(|(_, stamp)| {
                stamp.map_or(keeps_pipe, |it| is_settled(it.1, SystemTime::now()))
            }),
            Stamps::Objects(objects) => objects.iter().all(|(_, stamp)| stamp.is_some()),
        }
    }

    /// The first of the files, if all are local and none is a pipe.
    fn first_file(&self) -> Option<&Path> {
        match self {
            Stamps::Files(files) if files.iter().all(|it| it.1.is_some()) => {
                Some(&files.first()?.0)
            }
            _ => None,
        }
    }
}

/// A table that was read from data files.
struct Read {
    stamps: Stamps,
    is_reliable: bool,
    began: Instant,
    index: Index,
    notices: Vec<String>,
}

#[derive(Default)]
pub(super) struct Cache(Kept<State>);

#[derive(Default)]
struct State {
    indexes: HashMap<PathBuf, Index>,
    read: HashMap<Key, Arc<Read>>,
    listing: Option<(SystemTime, Arc<Listing>)>,
    /// What a thread is opening, and its process, since a fork copies this.
    opening: HashSet<(u32, Key)>,
    swept: Option<Instant>,
}

/// One thread's turn to open a table.
struct Turn<'a>(&'a Cache, (u32, Key));

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.0.write(|state| state.opening.remove(&self.1));
    }
}

impl Cache {
    /// It may lack an index that was still being copied into `folder` when that last changed.
    pub fn listing(&self, folder: &Path) -> Result<Arc<Listing>> {
        self.listing_if(folder, |_| true)
    }

    /// It lacks none, at the cost of a look at each folder that is no index.
    pub fn whole_listing(&self, folder: &Path) -> Result<Arc<Listing>> {
        self.listing_if(folder, |kept| {
            kept.folders.iter().all(|(path, time)| modified(path).ok() == *time)
        })
    }

    fn listing_if(&self, folder: &Path, holds: impl Fn(&Listing) -> bool) -> Result<Arc<Listing>> {
        if is_url(folder) {
            return Listing::of(folder).map(Arc::new);
        }
        self.sweep();
        let time = modified(folder).at("read", folder)?;
        let kept = self.0.read(|state| state.listing.clone().filter(|it| it.0 == time));
        if let Some((_, kept)) = kept.filter(|it| holds(&it.1)) {
            return Ok(kept);
        }
        let (now, listing) = (SystemTime::now(), Arc::new(Listing::of(folder)?));
        let mut times = listing.folders.iter().filter_map(|it| it.1).chain([time]);
        let kept = times.all(|it| is_settled(it, now)).then(|| (time, listing.clone()));
        self.0.write(|state| std::mem::replace(&mut state.listing, kept));
        Ok(listing)
    }

    /// The latest version of the index at `path`, unless something else is there.
    pub fn index(&self, path: &Path, absolute: &Path, cancel: &Cancel) -> Result<Option<Built>> {
        self.sweep();
        let kept = || {
            let kept = self.0.read(|state| state.indexes.get(absolute).cloned());
            let index = kept.filter(|it| it.is_latest() == Some(true))?;
            Some(Built { index, notices: Vec::new() })
        };
        if let Some(kept) = kept() {
            return Ok(Some(kept));
        } else if !Index::is_at(path) {
            return Ok(None);
        }
        let open = || {
            let index = Index::open(path)?;
            self.0.write(|state| state.indexes.insert(absolute.into(), index.clone()));
            let notices = index.changed_sources().into_iter().take(1).map(|file| {
                let (file, index) = (file.display(), path.display());
                format!("{file} has changed since it was indexed in {index}; an append with {} takes new rows", Term::Resume)
            });
            Ok(Built { notices: notices.collect(), index })
        };
        let key = Key { absolute: absolute.into(), ..Key::default() };
        self.once(key, cancel, kept, open).map(Some)
    }

    /// Moves `index` on to its latest version, which all clones of the database then share.
    pub fn refresh(&self, index: &mut Index, cancel: &Cancel) -> Result<()> {
        let Some(path) = index.path.clone().filter(|_| index.is_latest() == Some(false)) else {
            return Ok(());
        };
        match self.index(&path, &path, cancel)? {
            Some(latest) => index.move_to(latest.index),
            None => index.refresh()?,
        }
        Ok(())
    }

    /// Lets go of the earlier versions of `index`.
    pub fn forget(&self, index: &Index) {
        self.0.write(|state| {
            Vec::from_iter(state.indexes.extract_if(|_, it| it.is_version_of(index)))
        });
    }

    /// What `read` makes of the data files at `path`.
    pub fn data(
        &self,
        path: &Path,
        key: &Key,
        cancel: &Cancel,
        read: impl FnOnce(&[PathBuf]) -> Result<Built>,
    ) -> Result<Built> {
        let stamped = || matching(path).and_then(|paths| Ok((Stamps::of(&paths)?, paths)));
        let (asked, (stamps, paths)) = (Instant::now(), stamped()?);
        let kept = || {
            let kept = self.0.read(|state| state.read.get(key).cloned())?;
            // Even if the files keep changing, a reading that began after the statement is new enough.
            let is_new = kept.began > asked || kept.is_reliable && kept.stamps == stamps;
            is_new.then(|| Built { index: kept.index.clone(), notices: kept.notices.clone() })
        };
        self.once(key.clone(), cancel, kept, || {
            let began = Instant::now();
            let (stamps, paths) = match stamps {
                Stamps::Files(_) => stamped()?,
                Stamps::Objects(_) => (stamps.clone(), paths),
            };
            let is_reliable = stamps.are_reliable(!key.is_quoted || path == "-");
            self.0.write(|state| state.read.remove(key));
            let built = read(&paths)?;
            if is_reliable || stamps.first_file().is_some() {
                let (index, notices) = (built.index.clone(), built.notices.clone());
                let read = Arc::new(Read { stamps, is_reliable, began, index, notices });
                self.0.write(|state| state.read.insert(key.clone(), read));
            }
            Ok(built)
        })
    }

    /// A table that was read from the data files at `absolute`, whether or not they have changed.
    pub fn last_read(&self, absolute: &Path) -> Option<Index> {
        self.0.read(|state| {
            Some(state.read.iter().find(|it| it.0.absolute == absolute)?.1.index.clone())
        })
    }

    /// What is `kept`, or else what `open` makes and keeps. One thread opens a table, and others wait.
    fn once(
        &self,
        key: Key,
        cancel: &Cancel,
        kept: impl Fn() -> Option<Built>,
        open: impl FnOnce() -> Result<Built>,
    ) -> Result<Built> {
        let mut pause = PAUSES[0];
        loop {
            if let Some(kept) = kept() {
                return Ok(kept);
            }
            let claim = (std::process::id(), key.clone());
            if self.0.write(|state| state.opening.insert(claim.clone())) != Some(false) {
                let _turn = Turn(self, claim);
                return kept().map_or_else(open, Ok);
            }
            cancel.check()?;
            std::thread::sleep(pause);
            pause = PAUSES[1].min(pause * 3 / 2);
        }
    }

    /// Now and then drops the indexes that have a later version, and the tables whose files are gone.
    fn sweep(&self) {
        let is_due = |state: &State| state.swept.is_none_or(|it| it.elapsed() > SWEEP_EVERY);
        let take_turn = |state: &mut State| {
            is_due(state).then(|| {
                state.swept = Some(Instant::now());
                (state.indexes.clone(), state.read.clone())
            })
        };
        let all = self.0.read(|state| is_due(state).then_some(()));
        let Some((indexes, read)) = all.and_then(|()| self.0.write(take_turn)?) else { return };
        for (path, index) in indexes.iter().filter(|it| it.1.is_latest() != Some(true)) {
            let is_same = |it: &Index| Arc::ptr_eq(&it.manifest, &index.manifest);
            self.0.write(|it| {
                it.indexes.get(path).is_some_and(is_same).then(|| it.indexes.remove(path))
            });
        }
        for (key, _) in
            read.iter().filter(|it| it.1.stamps.first_file().is_some_and(|it| !it.exists()))
        {
            self.0.write(|state| state.read.remove(key));
        }
    }
}

fn modified(path: &Path) -> std::io::Result<SystemTime> {
    path.metadata()?.modified()
}

fn is_settled(time: SystemTime, now: SystemTime) -> bool {
    let is_coarse =
        time.duration_since(SystemTime::UNIX_EPOCH).is_ok_and(|it| it.subsec_nanos() == 0);
    let age = now.duration_since(time).unwrap_or_else(|ahead| ahead.duration());
    age > if is_coarse { COARSE_SETTLING } else { SETTLING }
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
