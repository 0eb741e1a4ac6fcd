//! What a statement's meaning depends on beside its table: the time, and the files that it names.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use bitsift_store::MANIFEST_FILE;
use bitsift_value::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::{Clock, Index, data_files};

thread_local! {
    /// That of the statement which this thread is binding.
    static CURRENT: RefCell<Setting> = RefCell::new(Setting::now());
}

/// The size and time of each file that a path stands for.
type Stamps = Vec<(u64, u64)>;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Setting {
    clock: Clock,
    /// If other processes bind the statement too: each file's absolute path, by its name.
    files: Option<BTreeMap<String, (String, Stamps)>>,
    /// Whether binding failed at a file that only this process can read.
    pub is_local: bool,
}

impl Setting {
    /// For a statement that runs in this process.
    pub fn now() -> Setting {
        Setting { clock: Clock::current(), files: None, is_local: false }
    }

    /// Notes the files of its first statement, so that it means the same in other processes.
    pub fn shared() -> Setting {
        Setting { files: Some(BTreeMap::new()), ..Setting::now() }
    }

    /// Runs `bind` in this setting.
    pub fn apply<T>(&mut self, bind: impl FnOnce() -> T) -> T {
        let outer = CURRENT.replace(self.clone());
        let result = self.clock.apply(bind);
        *self = CURRENT.replace(outer);
        result
    }

    /// Where the file is that the statement calls `name`.
    pub fn locate(name: &str) -> Result<PathBuf> {
        CURRENT.with_borrow_mut(|Setting { files, is_local, .. }| {
            let Some(files) = files else { return Ok(name.into()) };
            if let Some((path, then)) = files.get(name) {
                let problem =
                    "this file changed while the query ran, or the workers do not share it";
                let is_same = stamps(path.as_ref()).as_ref() == Some(then);
                return is_same.then(|| path.into()).ok_or_else(|| Error::input(path, problem));
            }
            let found = shared_path(name).and_then(|it| Some((it.clone(), stamps(it.as_ref())?)));
            *is_local = found.is_none();
            let found =
                found.ok_or_else(|| Error::input(name, "other processes cannot read this"))?;
            Ok((&files.entry(name.into()).or_insert(found).0).into())
        })
    }
}

/// The path by which other processes read the same. Folders like `year=2025` would add columns.
fn shared_path(name: &str) -> Option<String> {
    let path = std::path::absolute(name).ok()?;
    let is_own = name == "-" || path.starts_with("/dev") || path.starts_with("/proc");
    let path = path.into_os_string().into_string().ok()?;
    (!is_own && path.matches('=').count() == name.matches('=').count()).then_some(path)
}

/// `None` for a pipe, and for what cannot be read.
fn stamps(path: &Path) -> Option<Stamps> {
    let files = match Index::is_at(path) {
        true => vec![path.join(MANIFEST_FILE)],
        false => data_files(&[path], &mut Vec::new()).ok()?,
    };
    files.iter().map(|file| bitsift_io::stamp(&file.metadata().ok()?)).collect()
}
