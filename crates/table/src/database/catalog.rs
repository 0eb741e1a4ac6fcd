//! From the names in one statement to tables.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bitsift_ingest::{has_schema, table_name};
use bitsift_io::remote::Url;
use bitsift_io::{Input, PathContext};
use bitsift_query::{Answer, Catalog, CatalogTable, TableName, quote_name};
use bitsift_store::Table;
use bitsift_value::{DataType, Error, Fault, Field, Result, Strings, excerpt, fold_case};
use tempfile::TempPath;

use super::cache::{Key, is_pattern};
use super::{Database, Source};
use crate::session::Session;
use crate::{Builder, Built, Index, data_files};

/// The most names that an error lists.
const MOST_LISTED: usize = 20;
/// A data file of this size is indexed without waiting for larger ones.
const SMALL_FILE_BYTES: u64 = 256 << 10;
/// One of this size is indexed only to learn its columns.
const QUICK_FILE_BYTES: u64 = 32 << 20;

/// The tables of a database as one statement sees them.
pub(crate) struct Tables<'a> {
    database: &'a Database,
    /// Whether the statement may run more than once, which a pipe of keys would not last for.
    pub(super) repeats: bool,
    seen: RefCell<Seen>,
}

#[derive(Default)]
struct Seen {
    /// The one version of each index.
    indexes: Vec<Index>,
    read: Vec<(Key, Index)>,
    /// What each pipe of keys has given.
    copies: Vec<(String, TempPath)>,
    notices: Vec<String>,
    files: Vec<PathBuf>,
}

/// What a name stands for.
struct Found {
    source: Source,
    /// None for `t`, which also answers to the names that it has by itself.
    name: Option<String>,
    is_quoted: bool,
}

impl<'a> Tables<'a> {
    pub fn new(database: &'a Database) -> Self {
        Tables { database, repeats: false, seen: RefCell::default() }
    }

    pub(super) fn session(&self) -> &'a Session {
        &self.database.session
    }

    /// From now on, every name of this index means this version.
    pub(super) fn replace(&mut self, index: Index) {
        self.seen.get_mut().indexes.insert(0, index);
    }

    /// Adds to `answer` the files that were read, and the notices of that.
    pub fn finish(self, answer: Answer) -> Answer {
        let (notices, files) = self.take_notes();
        answer.with(notices, files)
    }

    /// The notices and the files since this was last called.
    pub fn take_notes(&self) -> (Vec<String>, Vec<PathBuf>) {
        let Seen { notices, files, .. } = &mut *self.seen.borrow_mut();
        (std::mem::take(notices), std::mem::take(files))
    }

    /// The directory of a `table` that it has given, unless that is transient.
    pub fn path_of(&self, table: &Table) -> Option<PathBuf> {
        let seen = self.seen.borrow();
        let index = seen.indexes.iter().find(|it| Arc::ptr_eq(&it.table.segments, &table.segments));
        index?.path.as_deref().map(Path::to_owned)
    }

    pub(super) fn index(&self, name: &TableName) -> Result<Index> {
        self.open(&self.find(name)?, &[])
    }

    pub(super) fn known_fields(&self, name: &str) -> Option<Vec<Field>> {
        let found = self.find_name(name).ok()??;
        let is_known = !matches!(&found.source, Source::Path(path) if !Index::is_at(path));
        is_known.then(|| Some(self.open(&found, &[]).ok()?.fields().to_vec()))?
    }

    pub(super) fn fields_at_hand(&self, name: &str) -> Option<Vec<Field>> {
        let named = self.find_name(name).ok()?;
        let found = named.or_else(|| self.find(&TableName::Path(name.into())).ok())?;
        let is_quick = |path: &Path| {
            Index::is_at(path)
                || path.metadata().is_ok_and(|it| it.is_file() && it.len() <= QUICK_FILE_BYTES)
        };
        let index = match &found.source {
            Source::Path(path) if !is_quick(path) => {
                self.database.cache.last_read(&std::path::absolute(path).ok()?)?
            }
            _ => self.open(&found, &[]).ok()?,
        };
        Some(index.fields().to_vec())
    }

    pub(super) fn names(&self) -> Result<Vec<String>> {
        let Database { main, folder, named, cache, .. } = self.database;
        let mut names: Vec<String> = named.iter().map(|(name, _)| name.clone()).collect();
        names.extend(main.as_ref().map(|main| own_names(main).swap_remove(0)));
        if let Some(folder) = folder {
            names.extend(cache.whole_listing(folder)?.entries.iter().map(|it| it.name.clone()));
        }
        names.sort_by_cached_key(|name| fold_case(name));
        names.dedup_by_key(|name| fold_case(name));
        Ok(names)
    }

    fn find(&self, name: &TableName) -> Result<Found> {
        match name {
            TableName::Plain(name) => self.find_name(name)?.ok_or_else(|| self.no_such_table(name)),
            TableName::Path(path) if !self.has_paths() => {
                self.find_name(path)?.ok_or_else(|| forbidden(path))
            }
            TableName::Path(path) => {
                self.url_in_statement(path)?;
                if !Path::new(path).exists()
                    && let Some(found) = self.find_name(path)?
                {
                    return Ok(found);
                }
                let name = Some(table_name(path.as_ref()));
                Ok(Found { source: Source::Path(path.into()), name, is_quoted: true })
            }
        }
    }

    /// Every path that a statement spells comes through here, so this alone decides on URLs.
    fn url_in_statement<'p>(&self, path: &'p str) -> Result<Option<Url<'p>>> {
        match Url::parse(path.as_ref()) {
            Some(url) if self.database.refuses_urls => {
                Err(Error::Forbidden(format!("a statement here may not read a URL such as {url}")))
            }
            url => Ok(url),
        }
    }

    fn find_name(&self, name: &str) -> Result<Option<Found>> {
        let (Database { main, folder, named, cache, .. }, name) = (self.database, fold_case(name));
        let found = |source, name| Ok(Some(Found { source, name, is_quoted: false }));
        let is_main =
            |it: &Source| name == "t" || own_names(it).iter().any(|it| fold_case(it) == name);
        if let Some((name, source)) = named.iter().find(|it| fold_case(&it.0) == name) {
            return found(source.clone(), Some(name.clone()));
        } else if let Some(main) = main.as_ref().filter(|it| is_main(it)) {
            return found(main.clone(), None);
        }
        let Some(folder) = folder else { return Ok(None) };
        let (mut listing, whole) = (cache.listing(folder)?, Source::Path(folder.clone()));
        if listing.has_folders() && !listing.find(&name, true).is_ok_and(|it| it.is_some()) {
            listing = cache.whole_listing(folder)?;
        }
        let entry = match name.as_str() {
            "t" if self.has_paths() => listing.main_index(),
            "t" => listing.find("t", false)?.or(listing.main_index()),
            name => listing.find(name, self.has_paths())?,
        };
        match entry {
            Some(entry) => found(Source::Path(entry.path.clone()), Some(entry.name.clone())),
            None if listing.has_only_indexes() || !is_main(&whole) => Ok(None),
            None if !self.has_paths() && listing.entries.is_empty() => Ok(None),
            None if !self.has_paths() && listing.has_folders() => Err(unlisted_files()),
            None => {
                if let Ok(Some(hidden)) = listing.find(&name, true)
                    && listing.entries.len() > 1
                {
                    let (folder, hidden) = (folder.display(), hidden.path.display());
                    self.tell([format!("t is all the data files of {folder}; FROM '{hidden}' reads that table alone")]);
                }
                found(whole, None)
            }
        }
    }

    fn no_such_table(&self, name: &str) -> Error {
        let error = Error::query(format!("there is no table {}", excerpt(name)))
            .because(Fault::UnknownTable);
        let names = self.names().unwrap_or_default();
        let shown = |name: &String| excerpt(&quote_name(name));
        let likeness = |other: &String| {
            strsim::normalized_damerau_levenshtein(&fold_case(&excerpt(name)), &fold_case(other))
        };
        let nearest = names.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        let guess = nearest.filter(|it| likeness(it) >= 0.5);
        let guess = guess.map_or(String::new(), |it| format!("did you mean {}? ", shown(it)));
        let mut listed: Vec<String> = names.iter().take(MOST_LISTED).map(shown).collect();
        listed.extend((names.len() > MOST_LISTED).then(|| "...".into()));
        error.with_help(match &listed[..] {
            [] if !self.has_paths() => "there are no tables".into(),
            [] => "a path goes in single quotes, as in FROM 'flights.csv'".into(),
            [only] if only == "t" => "this one is called t".into(),
            [only] if self.database.main.is_some() => format!("this one is called t or {only}"),
            _ if guess.is_empty() => format!("the tables are {}", listed.join(", ")),
            _ => format!("{guess}The tables are {}", listed.join(", ")),
        })
    }

    fn tell(&self, notices: impl IntoIterator<Item = String>) {
        let told = &mut self.seen.borrow_mut().notices;
        for notice in notices {
            if !told.contains(&notice) {
                told.push(notice);
            }
        }
    }

    fn note_files(&self, files: &[PathBuf]) {
        let noted = &mut self.seen.borrow_mut().files;
        let new: Vec<PathBuf> = files.iter().filter(|it| !noted.contains(it)).cloned().collect();
        noted.extend(new);
    }

    fn open(&self, found: &Found, as_text: &[String]) -> Result<Index> {
        let index = match &found.source {
            Source::Open(index) => index.clone(),
            Source::Path(path) => {
                let absolute = std::path::absolute(path).at("open", path)?;
                let url = Url::parse(path).map(|url| url.with_secrets());
                let (is_quoted, as_text) = (found.is_quoted, as_text.into());
                let only_listed = !self.has_paths()
                    && found.name.is_none()
                    && self.database.folder.as_ref() == Some(path);
                self.open_path(path, Key { absolute, url, is_quoted, only_listed, as_text })?
            }
        };
        self.note_files(&index.files);
        let indexes = &mut self.seen.borrow_mut().indexes;
        Ok(match indexes.iter().find(|it| it.is_version_of(&index)) {
            Some(first) => first.clone(),
            None => indexes.push_mut(index).clone(),
        })
    }

    fn open_path(&self, path: &Path, key: Key) -> Result<Index> {
        if let Some((_, index)) = self.seen.borrow().read.iter().find(|it| it.0 == key) {
            return Ok(index.clone());
        }
        let (cache, cancel) = (&self.database.cache, &self.session().cancel);
        let Built { index, notices } = match cache.index(path, &key.absolute, cancel)? {
            Some(opened) => opened,
            None if key.only_listed => {
                cache.data(path, &key, cancel, |_| self.read(&self.listed_files(path)?, &key))?
            }
            None => cache.data(path, &key, cancel, |files| self.read(files, &key))?,
        };
        // An index's notice is of the files that it was made from, which are no tables here.
        if self.has_paths() || index.path.is_none() {
            self.tell(notices);
        }
        self.seen.borrow_mut().read.push((key, index.clone()));
        Ok(index)
    }

    /// All the data files of `folder`, if each is also a table by itself.
    fn listed_files(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        let listing = self.database.cache.listing(folder)?;
        let files = data_files(&[folder], &mut Vec::new())?;
        let is_listed = |file: &PathBuf| listing.entries.binary_search_by(|it| it.path.cmp(file));
        files.iter().all(|it| is_listed(it).is_ok()).then_some(files).ok_or_else(unlisted_files)
    }

    fn read(&self, files: &[PathBuf], key: &Key) -> Result<Built> {
        let Database { main, folder, named, .. } = self.database;
        let has_own_tables = main.is_some() || folder.is_some() || !named.is_empty();
        let read = |mut builder: Builder| {
            if key.is_quoted && has_own_tables {
                (builder.read, builder.layouts, builder.sort_by) = Default::default();
            }
            let texts = key.as_text.iter().map(|name| (name.clone(), DataType::Text));
            builder.read.types.splice(..0, texts);
            let is_small = |file: &Path| {
                file.metadata().is_ok_and(|it| it.is_file() && it.len() <= SMALL_FILE_BYTES)
            };
            let is_small = matches!(files, [only] if is_small(only));
            self.session().build(builder, is_small, |builder| builder.build_transient(files))
        };
        match &self.database.reader {
            Some(reader) => reader(&read),
            None => read(Builder::default()),
        }
    }

    /// A file with all that the pipe at `path` gives.
    fn copy_of(&self, path: &str) -> Result<PathBuf> {
        let copies = &mut self.seen.borrow_mut().copies;
        if let Some((_, copy)) = copies.iter().find(|it| it.0 == path) {
            return Ok(copy.to_path_buf());
        }
        let (pipe, folder) = (Path::new(path), std::env::temp_dir());
        // The ending says how keys are quoted.
        let ending = format!("-{}", pipe.file_name().unwrap_or_default().display());
        let copy =
            tempfile::NamedTempFile::with_suffix(ending).at("write", &folder)?.into_temp_path();
        std::fs::write(&copy, &*Input::open(pipe, &folder)?.map()?).at("write", &copy)?;
        Ok(copies.push_mut((path.into(), copy)).1.to_path_buf())
    }
}

/// It depends on nothing but the text, and so tells nothing of what is there.
fn forbidden(path: &str) -> Error {
    let path = excerpt(path);
    Error::Forbidden(format!("a statement here may read only its tables, and '{path}' is none"))
}

fn unlisted_files() -> Error {
    let problem = "the whole folder is no table here, since it holds more than SHOW TABLES lists";
    Error::Forbidden(problem.into())
}

/// The names that `t` has by itself; there is at least one.
fn own_names(main: &Source) -> Vec<String> {
    match main {
        Source::Open(index) => index.names.to_vec(),
        Source::Path(path) => vec![table_name(path)],
    }
}

impl Catalog for Tables<'_> {
    fn table(&self, name: &TableName, as_text: &[String]) -> Result<CatalogTable> {
        let found = self.find(name)?;
        let index = self.open(&found, as_text)?;
        let is_read_now = matches!(found.source, Source::Path(_)) && index.path.is_none();
        let is_from_text = is_read_now && found.name.is_some();
        let names = match found.name {
            Some(name) => vec![name],
            None => index.names.iter().cloned().chain(["t".into()]).collect(),
        };
        let has_verbatim_fields = !index.manifest.settings.conventions.has_respelled_fields;
        let arrays = index.manifest.settings.conventions.arrays.clone().into();
        Ok(CatalogTable { table: index.table, names, is_from_text, has_verbatim_fields, arrays })
    }

    fn type_of_json(&self, values: &mut dyn Iterator<Item = Strings>) -> Option<DataType> {
        bitsift_ingest::type_of_json(values)
    }

    fn has_paths(&self) -> bool {
        !self.database.session.is_confined
    }

    fn table_names(&self) -> Result<Vec<String>> {
        self.names()
    }

    fn table_bytes(&self, name: &str) -> Option<u64> {
        let found = self.find_name(name).ok()??;
        match &found.source {
            Source::Path(path) if !Index::is_at(path) => {
                path.metadata().ok().filter(|it| it.is_file()).map(|it| it.len())
            }
            _ => Some(
                self.open(&found, &[]).ok()?.table.segments.iter().map(|it| it.file_bytes()).sum(),
            ),
        }
    }

    fn variables(&self) -> Vec<(String, String)> {
        self.database.session.variables.as_ref().clone().into_iter().collect()
    }

    fn key_file(&self, name: &str) -> Result<Option<PathBuf>> {
        if !self.has_paths() {
            // It is then asked for as a table.
            return Ok(None);
        }
        let path = PathBuf::from(name);
        if let Some(url) = self.url_in_statement(name)? {
            let is_folder = url.is_in_bucket() && url.folder() == url.key();
            self.note_files(&[url.marked().into()]);
            let is_table =
                is_folder || url.first_wildcard().is_some() || has_schema(url.to_string().as_ref());
            return Ok((!is_table).then_some(path));
        }
        if has_schema(&path) || is_pattern(&path) {
            return Ok(None);
        }
        self.note_files(std::slice::from_ref(&path));
        let is_pipe = || name == "-" || path.metadata().is_ok_and(|it| !it.is_file());
        // A query that has to wait for shared memory starts again.
        let repeats = self.repeats || self.session().shared.is_some();
        if repeats && is_pipe() { self.copy_of(name).map(Some) } else { Ok(Some(path)) }
    }
}
