//! What the caller's catalog has answered, so that a worker binds a statement to the same tables. A worker
//! looks up no name or path of its own, and so reaches only what the caller may.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use bitsift_query::{Catalog, CatalogTable, TableName};
use bitsift_store::Table;
use bitsift_value::{DataType, Error, Result, Strings};
use serde::{Deserialize, Serialize};

use crate::database::Tables;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Recorded {
    pub sources: Vec<Source>,
    tables: BTreeMap<Asked, Answered>,
    /// The paths after `IN` that are lists of keys. Only the caller reads those.
    key_files: BTreeSet<String>,
    names: Vec<String>,
    bytes: BTreeMap<String, Option<u64>>,
    variables: Vec<(String, String)>,
    has_paths: bool,
}

/// One version of a table.
#[derive(Serialize, Deserialize)]
pub(super) struct Source {
    pub name: String,
    /// None if it is transient.
    pub path: Option<OsString>,
    pub version: u64,
}

/// Whether it is a path, its name, and the columns that are read as text.
type Asked = (bool, String, Vec<String>);

/// A [`CatalogTable`], by its place among the sources.
#[derive(Serialize, Deserialize)]
struct Answered {
    source: usize,
    names: Vec<String>,
    is_from_text: bool,
    has_verbatim_fields: bool,
    arrays: BTreeSet<String>,
}

fn asked(name: &TableName, as_text: &[String]) -> Asked {
    let (TableName::Plain(written) | TableName::Path(written)) = name;
    (matches!(name, TableName::Path(_)), written.clone(), as_text.into())
}

/// Files are named after their content, so this tells all rows.
pub(super) fn version(table: &Table) -> u64 {
    let entries = Vec::from_iter(table.segments.iter().map(|it| &it.entry));
    bitsift_sketch::hash(format!("{:?}{entries:?}", table.fields).as_bytes())
}

fn place(table: &Table, tables: &[Table]) -> Option<usize> {
    tables.iter().position(|it| Arc::ptr_eq(&it.segments, &table.segments))
}

impl Recorded {
    /// `tables` are its sources.
    pub fn is_stored(&self, table: &Table, tables: &[Table]) -> bool {
        place(table, tables).is_some_and(|at| self.sources[at].path.is_some())
    }
}

pub(super) struct Recorder<'a> {
    inner: &'a Tables<'a>,
    recorded: RefCell<(Recorded, Vec<Table>)>,
}

impl<'a> Recorder<'a> {
    pub fn new(inner: &'a Tables<'a>) -> Self {
        let (variables, has_paths) = (inner.variables(), inner.has_paths());
        let recorded = Recorded { variables, has_paths, ..Recorded::default() };
        Recorder { inner, recorded: (recorded, Vec::new()).into() }
    }

    /// With the table of each source.
    pub fn finish(self) -> (Recorded, Vec<Table>) {
        self.recorded.into_inner()
    }
}

impl Catalog for Recorder<'_> {
    fn table(&self, name: &TableName, as_text: &[String]) -> Result<CatalogTable> {
        let found = self.inner.table(name, as_text)?;
        let CatalogTable { table, names, is_from_text, has_verbatim_fields, arrays } =
            found.clone();
        let (recorded, tables) = &mut *self.recorded.borrow_mut();
        let source = place(&table, tables).unwrap_or_else(|| {
            let path = self.inner.path_of(&table).map(PathBuf::into_os_string);
            recorded.sources.push(Source {
                name: names[0].clone(),
                path,
                version: version(&table),
            });
            tables.push(table);
            tables.len() - 1
        });
        let arrays = Arc::unwrap_or_clone(arrays);
        let answered = Answered { source, names, is_from_text, has_verbatim_fields, arrays };
        recorded.tables.insert(asked(name, as_text), answered);
        Ok(found)
    }

    fn has_paths(&self) -> bool {
        self.inner.has_paths()
    }

    fn table_names(&self) -> Result<Vec<String>> {
        self.inner.table_names().inspect(|names| self.recorded.borrow_mut().0.names = names.clone())
    }

    fn table_bytes(&self, name: &str) -> Option<u64> {
        let bytes = self.inner.table_bytes(name);
        self.recorded.borrow_mut().0.bytes.insert(name.into(), bytes);
        bytes
    }

    fn variables(&self) -> Vec<(String, String)> {
        self.inner.variables()
    }

    fn type_of_json(&self, values: &mut dyn Iterator<Item = Strings>) -> Option<DataType> {
        self.inner.type_of_json(values)
    }

    fn key_file(&self, path: &str) -> Result<Option<PathBuf>> {
        let found = self.inner.key_file(path)?;
        self.recorded.borrow_mut().0.key_files.extend(found.is_some().then(|| path.to_owned()));
        Ok(found)
    }
}

/// A recording, and the table of each of its sources.
pub(super) struct Replay<'a>(pub &'a Recorded, pub &'a [Table]);

impl Catalog for Replay<'_> {
    fn table(&self, name: &TableName, as_text: &[String]) -> Result<CatalogTable> {
        let found = self.0.tables.get(&asked(name, as_text));
        let found = found.ok_or_else(|| Error::query("the caller has no such table"))?;
        Ok(CatalogTable {
            table: self.1[found.source].clone(),
            names: found.names.clone(),
            is_from_text: found.is_from_text,
            has_verbatim_fields: found.has_verbatim_fields,
            arrays: found.arrays.clone().into(),
        })
    }

    fn has_paths(&self) -> bool {
        self.0.has_paths
    }

    fn table_names(&self) -> Result<Vec<String>> {
        Ok(self.0.names.clone())
    }

    fn table_bytes(&self, name: &str) -> Option<u64> {
        *self.0.bytes.get(name)?
    }

    fn variables(&self) -> Vec<(String, String)> {
        self.0.variables.clone()
    }

    fn type_of_json(&self, values: &mut dyn Iterator<Item = Strings>) -> Option<DataType> {
        bitsift_ingest::type_of_json(values)
    }

    fn key_file(&self, path: &str) -> Result<Option<PathBuf>> {
        Ok(self.0.key_files.contains(path).then(PathBuf::new))
    }
}
