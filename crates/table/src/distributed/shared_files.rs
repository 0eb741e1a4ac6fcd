//! Makes the paths in a statement mean the same files in every process.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use bitsift_query::{Catalog, CatalogTable, TableName};
use bitsift_store::MANIFEST_FILE;
use bitsift_value::{DataType, Error, Result, Strings};

use crate::database::Tables;
use crate::{Index, data_files};

/// For each path as the statement spells it: the absolute one, and the stamps of its files.
pub(super) type Locations = BTreeMap<String, (String, Stamps)>;
/// The size and time of each.
type Stamps = Vec<(u64, u64)>;

pub(super) struct SharedFiles<'a> {
    tables: Tables<'a>,
    locations: RefCell<&'a mut Locations>,
    is_local: Cell<bool>,
}

impl<'a> SharedFiles<'a> {
    pub fn new(tables: Tables<'a>, locations: &'a mut Locations) -> Self {
        SharedFiles { tables, locations: locations.into(), is_local: false.into() }
    }

    /// Whether binding stopped at a file that only this process can read.
    pub fn is_local(&self) -> bool {
        self.is_local.get()
    }

    fn locate(&self, name: &str) -> Result<String> {
        if !self.has_paths() {
            return Ok(name.into());
        }
        let mut locations = self.locations.borrow_mut();
        if let Some((path, then)) = locations.get(name) {
            let problem = "this file changed while the query ran, or the workers do not share it";
            let is_same = stamps(path.as_ref()).as_ref() == Some(then);
            return is_same.then(|| path.clone()).ok_or_else(|| Error::input(path, problem));
        }
        let Some(found) = shared_path(name).and_then(|it| Some((it.clone(), stamps(it.as_ref())?)))
        else {
            self.is_local.set(true);
            return Err(Error::input(name, "other processes cannot read this"));
        };
        Ok(locations.entry(name.into()).or_insert(found).0.clone())
    }
}

impl Catalog for SharedFiles<'_> {
    fn table(&self, name: &TableName, as_text: &[String]) -> Result<CatalogTable> {
        match name {
            TableName::Path(path) => {
                self.tables.table(&TableName::Path(self.locate(path)?), as_text)
            }
            TableName::Plain(_) => self.tables.table(name, as_text),
        }
    }

    fn type_of_json(&self, values: &mut dyn Iterator<Item = Strings>) -> Option<DataType> {
        self.tables.type_of_json(values)
    }

    fn has_paths(&self) -> bool {
        self.tables.has_paths()
    }

    fn table_names(&self) -> Result<Vec<String>> {
        self.tables.table_names()
    }

    fn key_file(&self, path: &str) -> Result<Option<PathBuf>> {
        self.tables.key_file(&self.locate(path)?)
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
