//! The statements of an [`Index`], which run on a database of that one table.

use bitsift_query::{Answer, Parameter};
use bitsift_value::Result;

use super::Database;
use crate::Index;

impl Index {
    /// Runs one statement that only reads on this version, on rayon's current thread pool.
    pub fn query(&self, statement: &str) -> Result<Answer> {
        Database::from(self.clone()).query(statement)
    }

    /// The same with [values](Parameter) for its placeholders.
    pub fn query_with(&self, statement: &str, parameters: &[Parameter]) -> Result<Answer> {
        Database::from(self.clone()).query_with(statement, parameters)
    }

    /// Moves on to the latest version, and runs one statement of any kind on it. `INSERT`,
    /// `DELETE`, `UPDATE` and `COPY` answer with their number of rows; if another writer has what they
    /// write, they call `on_wait` and wait. `SET TimeZone` holds for the later statements.
    ///
    /// ```
    /// let folder = tempfile::tempdir()?;
    /// let (csv, path) = (folder.path().join("pets.csv"), folder.path().join("pets.sift"));
    /// std::fs::write(&csv, "kind,age\ncat,3\ndog,7\n")?;
    /// let mut index = bitsift_table::Builder::default().build(&[csv], path)?.index;
    /// index.execute("UPDATE t SET age = age + 1 WHERE kind = 'cat'", &|| {})?;
    /// assert_eq!(index.count("age = 4 AND rowid = 1")?, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn execute(&mut self, statement: &str, on_wait: &(dyn Fn() + Sync)) -> Result<Answer> {
        self.execute_with(statement, &[], on_wait)
    }

    /// The same with [values](Parameter) for its placeholders.
    pub fn execute_with(
        &mut self,
        statement: &str,
        parameters: &[Parameter],
        on_wait: &(dyn Fn() + Sync),
    ) -> Result<Answer> {
        let mut database = Database::from(self.clone());
        let answer = database.execute_with(statement, parameters, &|_| on_wait());
        *self = database.into_index().expect("it was made from one");
        answer
    }

    /// The number of rows for which an SQL `condition` is true.
    pub fn count(&self, condition: &str) -> Result<u64> {
        self.count_with_notices(condition).map(|(count, _)| count)
    }

    /// The same, with what [`Answer::notices`] would have.
    pub fn count_with_notices(&self, condition: &str) -> Result<(u64, Vec<String>)> {
        Database::from(self.clone()).count_with_notices(condition)
    }
}
