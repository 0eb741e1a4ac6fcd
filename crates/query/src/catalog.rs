//! Where the binder finds tables.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use bitsift_store::Table;
use bitsift_value::{DataType, Result, Strings};

/// What `FROM` says.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TableName {
    /// A name, which matches in any letter case.
    Plain(String),
    /// A path in 'quotes'.
    Path(String),
}

/// One version of a table.
#[derive(Clone)]
pub struct CatalogTable {
    /// Its rows.
    pub table: Table,
    /// The names that it answers to; plans call it by the first.
    pub names: Vec<String>,
    /// Whether its types were worked out from text just now, so that it can be read with others.
    pub is_from_text: bool,
    /// Whether its stored fields of text, whole numbers and booleans print as `->>` reads them.
    pub has_verbatim_fields: bool,
    /// The columns and fields that hold a file's arrays as JSON text.
    pub arrays: Arc<BTreeSet<String>>,
}

impl CatalogTable {
    pub(crate) fn has_arrays(&self, column: usize) -> bool {
        self.arrays.contains(&self.table.field(column).name)
    }
}

/// The tables that statements can name.
pub trait Catalog {
    /// A table, with the columns `as_text` read as text. A statement asks once for each.
    fn table(&self, name: &TableName, as_text: &[String]) -> Result<CatalogTable>;

    /// Whether statements may name files. If not, the catalog refuses each path, and there is no `COPY`.
    fn has_paths(&self) -> bool;

    /// The names for `SHOW TABLES`.
    fn table_names(&self) -> Result<Vec<String>>;

    /// The bytes that the files of one of those take, if that is known.
    fn table_bytes(&self, _name: &str) -> Option<u64> {
        None
    }

    /// What the session has set, under names in lower case.
    fn variables(&self) -> Vec<(String, String)> {
        Vec::new()
    }

    /// The type that a field with all these JSON `values` would be stored in; `None` if all are `null`.
    fn type_of_json(&self, values: &mut dyn Iterator<Item = Strings>) -> Option<DataType>;

    /// Where the file at `path` is, unless its name shows that it has named columns. After `IN` it is
    /// then read as a list of keys or a saved bitmap.
    fn key_file(&self, path: &str) -> Result<Option<PathBuf>>;
}
