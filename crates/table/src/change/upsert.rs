//! An append whose rows replace the stored rows with their keys. The new rows are first written as
//! any others, and the rows that they supersede are then deleted.

use std::path::{Path, PathBuf};

use bitsift_bitmap::Roaring64;
use bitsift_ingest::{Repeats, Source, place_of};
use bitsift_io::Term;
use bitsift_query::{Answer, Catalog, CatalogTable, Settings, Statement, TableName, prepare};
use bitsift_store::Table;
use bitsift_value::{Column, DataType, Error, Result, Strings, excerpt};

use super::compact::tidy;
use super::new_keys::NewKeys;
use super::removed::Removed;
use crate::index::Revision;
use crate::session::Session;
use crate::{Builder, Index};

/// A finished [`Builder::upsert`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Upserted {
    /// The index with the new rows.
    pub index: Index,
    /// Their number, which is that of the distinct keys in the files.
    pub rows: u64,
    /// How many of them have a key that the index did not have.
    pub added: u64,
    /// How many stored rows the others have replaced.
    pub replaced: u64,
    /// What the user should know about how the files were read.
    pub notices: Vec<String>,
}

impl Builder<'_> {
    /// Like [`append`](Self::append), but a row replaces the stored rows that have its values in
    /// the columns of `key`. Of the files' rows with one key, the last wins. A NULL in a key is an
    /// error.
    ///
    /// No file is refused as a repeat. [`Repeats::Resume`] passes over the rows that were last
    /// taken from a file, if it still begins with them, even after it has been rotated.
    ///
    /// ```
    /// use bitsift_table::{Builder, Repeats};
    ///
    /// let folder = tempfile::tempdir()?;
    /// let (csv, path) = (folder.path().join("orders.csv"), folder.path().join("orders.sift"));
    /// std::fs::write(&csv, "id,status\n1,new\n2,new\n")?;
    /// Builder::default().build(&[&csv], &path)?;
    ///
    /// std::fs::write(&csv, "id,status\n2,paid\n3,new\n2,sent\n")?;
    /// let done = Builder::default().upsert(&[&csv], &path, &["id"], Repeats::default())?;
    /// assert_eq!((done.added, done.replaced, done.index.rows()), (1, 1, 3));
    /// assert_eq!(done.index.count("id = 2 AND status = 'sent'")?, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn upsert(
        &self,
        files: &[impl AsRef<Path>],
        path: impl AsRef<Path>,
        key: &[impl AsRef<str>],
        repeats: Repeats,
    ) -> Result<Upserted> {
        let mut notices = Vec::new();
        let sources = self.open_more_sources(files, path.as_ref(), repeats, &mut notices)?;
        if sources.is_empty() {
            let index = Index::open(path)?.with_budget(self.memory);
            places_of(key, &index.table)?;
            return Ok(Upserted { index, rows: 0, added: 0, replaced: 0, notices });
        }
        self.upsert_sources(&sources, path.as_ref(), key, repeats, notices)
    }

    pub(crate) fn upsert_sources(
        &self,
        sources: &[Source],
        path: &Path,
        key: &[impl AsRef<str>],
        repeats: Repeats,
        mut notices: Vec<String>,
    ) -> Result<Upserted> {
        let mut revision = Revision::begin(path, || self.tell_of_waiting())?;
        let before = revision.view()?.table;
        let key = places_of(key, &before)?;
        self.add_segments(sources, &mut revision, &before, &key, repeats, &mut notices)?;
        revision.manifest.settings.key =
            key.iter().map(|&column| before.fields[column].name.clone()).collect();

        let stored = before.segments.len();
        self.remove_repeated(&mut revision, stored, &key)?;
        let (replacing, replaced) = self.remove_replaced(&mut revision, stored, &key)?;
        tidy(self, &mut revision)?;
        let index = Index::new(revision.commit()?).with_budget(self.memory);
        let rows = index.rows() + replaced - before.rows();
        Ok(Upserted { index, rows, added: rows - replacing, replaced, notices })
    }

    /// Of the rows after so many `stored` segments, keeps only the last with each key.
    fn remove_repeated(&self, revision: &mut Revision, stored: usize, key: &[usize]) -> Result<()> {
        let (whole, columns) = (Index::new(revision.view()?), names(key.len()));
        let sql = format!(
            "SELECT rowid FROM later \
             QUALIFY row_number() OVER (PARTITION BY {columns} ORDER BY rowid DESC) > 1"
        );
        let mut removed = Removed::of(&whole.table);
        for batch in self.query_keys(&whole, stored, key, &sql)? {
            removed.add(&batch?.columns[0]);
        }
        revision.manifest.segments = removed.apply(&mut revision.files)?;
        Ok(())
    }

    /// Removes the rows of the `stored` segments whose keys come again after those. Returns how many
    /// rows replace others, and how many are replaced.
    fn remove_replaced(
        &self,
        revision: &mut Revision,
        stored: usize,
        key: &[usize],
    ) -> Result<(u64, u64)> {
        let (whole, columns) = (Index::new(revision.view()?), names(key.len()));
        let (mut removed, mut replacing, mut replaced) =
            (Removed::of(&whole.table), Roaring64::new(), 0);
        // Each replaced row comes with a number that tells its replacement from the others.
        let mut found = |rowids: &Column, replacements: &mut dyn Iterator<Item = u64>| {
            removed.add(rowids);
            replacing.extend(replacements);
            replaced += rowids.len() as u64;
        };
        let earlier = whole.table.with_segments(0..stored).expect("no stored segment has gone");
        let keys = self.query_keys(&whole, stored, key, &format!("SELECT {columns} FROM later"))?;
        let context = self.context();
        if let Some(keys) = NewKeys::new(keys, &earlier, key, context.memory())? {
            keys.find(&earlier, &context, found)?;
        } else {
            let sql = format!(
                "SELECT earlier.rowid, later.rowid FROM earlier JOIN later USING ({columns})"
            );
            for batch in self.query_keys(&whole, stored, key, &sql)? {
                let columns = batch?.columns;
                found(&columns[0], &mut columns[1].cells().map(|rowid| rowid.key() as u64));
            }
        }
        revision.manifest.segments = removed.apply(&mut revision.files)?;
        Ok((replacing.len(), replaced))
    }

    /// Runs `sql` on the tables `earlier`, of so many `stored` segments, and `later`, of the others.
    /// Their columns are renamed, since the user's may be called anything, and `rowid` too.
    fn query_keys(&self, whole: &Index, stored: usize, key: &[usize], sql: &str) -> Result<Answer> {
        let mut fields = whole.table.fields.to_vec();
        for (column, field) in fields.iter_mut().enumerate() {
            let place = key.iter().position(|&it| it == column);
            field.name = place.map_or_else(|| format!("other{column}"), |at| format!("key{at}"));
        }
        let part = |segments: &[_]| Table { fields: fields[..].into(), segments: segments.into() };
        let (earlier, later) = whole.table.segments.split_at(stored);
        let tables = KeyTables { earlier: part(earlier), later: part(later) };
        let (memory, temporary) = (self.memory, self.temporary.clone());
        let settings = Settings { memory, temporary, ..Session::default().settings()? };
        match prepare(sql, &[], &tables, &settings)? {
            Statement::Query(query) => query.run(&settings),
            _ => unreachable!("keys are only read"),
        }
    }
}

struct KeyTables {
    earlier: Table,
    later: Table,
}

impl Catalog for KeyTables {
    fn table(&self, name: &TableName, _: &[String]) -> Result<CatalogTable> {
        let (TableName::Plain(name) | TableName::Path(name)) = name;
        Ok(CatalogTable {
            table: if name == "earlier" { &self.earlier } else { &self.later }.clone(),
            names: vec![name.clone()],
            is_from_text: false,
            has_verbatim_fields: false,
            arrays: Default::default(),
        })
    }

    fn has_paths(&self) -> bool {
        false
    }

    fn table_names(&self) -> Result<Vec<String>> {
        Ok(vec!["earlier".into(), "later".into()])
    }

    fn type_of_json(&self, _: &mut dyn Iterator<Item = Strings>) -> Option<DataType> {
        None
    }

    fn key_file(&self, _: &str) -> Result<Option<PathBuf>> {
        Ok(None)
    }
}

/// What [`Builder::query_keys`] calls the columns of a key that has so many.
fn names(columns: usize) -> String {
    Vec::from_iter((0..columns).map(|at| format!("key{at}"))).join(", ")
}

/// The columns of `table` that `key` names, each once.
fn places_of(key: &[impl AsRef<str>], table: &Table) -> Result<Vec<usize>> {
    let mut places = Vec::new();
    for name in key {
        let place = place_of(&table.fields, Term::Key, name.as_ref())?;
        if table.fields[place].data_type.element().is_some() {
            let name = excerpt(name.as_ref());
            return Err(Error::Option(format!("{}: {name} is a list, and no key", Term::Key)));
        }
        places.extend((!places.contains(&place)).then_some(place));
    }
    if places.is_empty() {
        return Err(Error::Option(format!("{} needs at least one column", Term::Key)));
    }
    Ok(places)
}
