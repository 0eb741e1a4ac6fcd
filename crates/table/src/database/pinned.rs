//! One version of a table, for many statements.

use bitsift_query::TableName;
use bitsift_value::Result;

use super::{Database, Source, Tables};

impl Database {
    /// A clone in which the table `name` stays as it is now, until [`refresh`](Self::refresh).
    ///
    /// ```
    /// use bitsift_table::{Database, Value};
    ///
    /// let folder = tempfile::tempdir()?;
    /// std::fs::write(folder.path().join("pets.csv"), "name\nTom\n")?;
    /// let pinned = Database::open(folder.path())?.pinned("pets")?;
    /// std::fs::write(folder.path().join("pets.csv"), "name\nTom\nRex\n")?;
    /// let count = pinned.query("SELECT count(*) FROM pets")?.next();
    /// assert_eq!(count.unwrap()?.value(0, 0), Value::Integer(1));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn pinned(&self, name: &str) -> Result<Database> {
        let index = Tables::new(self).index(&TableName::Plain(name.into()))?;
        self.clone().without_table(name).with_source(name, Source::Open(index))
    }
}
