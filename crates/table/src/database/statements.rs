//! Runs each kind of statement.

use bitsift_io::Term;
use bitsift_query::{
    Answer, Cancel, Change, Description, Parameter, Query, Settings, Statement, TableName,
    describe, is_change, prepare, prepare_count,
};
use bitsift_value::{DataType, Error, Result, Value};

use super::{Database, Tables};
use crate::index::Revision;
use crate::{Builder, Index, change, output};

impl Database {
    /// Runs one statement that only reads, on rayon's current thread pool.
    pub fn query(&self, statement: &str) -> Result<Answer> {
        self.query_with(statement, &[])
    }

    /// The same with [values](Parameter) for its placeholders.
    ///
    /// ```
    /// use bitsift_table::{Database, Value};
    ///
    /// let sum = Database::default().query_with("SELECT $1 + $2", &[1.into(), 2.into()])?.next();
    /// assert_eq!(sum.unwrap()?.value(0, 0), Value::Integer(3));
    /// # Ok::<(), bitsift_table::Error>(())
    /// ```
    pub fn query_with(&self, statement: &str, parameters: &[Parameter]) -> Result<Answer> {
        let (tables, settings) = (Tables::new(self), self.session.settings()?);
        let answer = read(prepare(statement, parameters, &tables, &settings)?, &settings)?;
        Ok(tables.finish(answer))
    }

    /// Runs statements that only read, and gives an answer or an error for each. They see one version of
    /// each table and one `now()`, and a filter that several have is computed once.
    ///
    /// ```
    /// use bitsift_table::Database;
    ///
    /// let answers = Database::default().query_together(&["SELECT 1", "SELECT nothing"]);
    /// assert!(answers[0].is_ok() && answers[1].is_err());
    /// ```
    pub fn query_together(&self, statements: &[&str]) -> Vec<Result<Answer>> {
        let Ok(settings) = self.session.settings() else {
            // Each gets that error for itself.
            return statements.iter().map(|it| self.query(it)).collect();
        };
        let (tables, mut queries) = (Tables::new(self), Vec::new());
        let bind = |statement: &&str| {
            let settled = match prepare(statement, &[], &tables, &settings) {
                Ok(Statement::Query(query)) => {
                    queries.push(query);
                    None
                }
                other => Some(other.and_then(|it| read(it, &settings))),
            };
            (settled, tables.take_notes())
        };
        let bound = Vec::from_iter(statements.iter().map(bind));
        let mut answers = Query::run_together(queries, &settings).into_iter();
        let finish = |(settled, (notices, files)): (Option<Result<Answer>>, _)| {
            let answer = settled.or_else(|| answers.next()).expect("each query has an answer");
            Ok(answer?.with(notices, files))
        };
        bound.into_iter().map(finish).collect()
    }

    /// What a statement takes and gives, without running it. A placeholder whose type is not
    /// `declared` takes the one that its place asks for.
    pub fn describe(&self, statement: &str, declared: &[Option<DataType>]) -> Result<Description> {
        describe(statement, declared, &Tables::new(self), &self.session.settings()?)
    }

    /// Moves on to the latest versions, and runs one statement of any kind. `INSERT`, `DELETE`,
    /// `UPDATE` and `COPY` answer with their number of rows; if another writer has what they write,
    /// they call `on_wait` with its path and wait. `SET TimeZone` holds for the later statements.
    pub fn execute(
        &mut self,
        statement: &str,
        on_wait: &(dyn Fn(&std::path::Path) + Sync),
    ) -> Result<Answer> {
        self.execute_with(statement, &[], on_wait)
    }

    /// The same with [values](Parameter) for its placeholders.
    pub fn execute_with(
        &mut self,
        statement: &str,
        parameters: &[Parameter],
        on_wait: &(dyn Fn(&std::path::Path) + Sync),
    ) -> Result<Answer> {
        self.refresh()?;
        let (mut tables, settings) = (Tables::new(self), self.session.settings()?);
        tables.repeats = is_change(statement);
        match prepare(statement, parameters, &tables, &settings)? {
            Statement::SetTimeZone(zone) => {
                self.set_time_zone(&zone).map(|()| Answer::of_nothing())
            }
            Statement::Copy(query, to) => {
                let answer = query.run(&settings)?;
                let answer = tables.finish(answer);
                let (notices, files) = (answer.notices().to_vec(), answer.files().to_vec());
                let readers = self.readers_of(&answer);
                let rows = output::copy(answer, &to, &readers, &self.session, on_wait)?;
                Ok(Answer::of_count(rows).with(notices, files))
            }
            Statement::Change(name, _) => {
                let (index, answer) =
                    change(statement, parameters, &name, &mut tables, &settings, on_wait)?;
                let answer = tables.finish(answer);
                self.cache.forget(&index);
                let earlier = self.open_indexes().filter(|it| it.is_version_of(&index));
                earlier.for_each(|it| it.move_to(index.clone()));
                Ok(answer)
            }
            other => Ok(tables.finish(read(other, &settings)?)),
        }
    }

    /// Does what `SET TimeZone` does.
    pub fn set_time_zone(&mut self, name: &str) -> Result<()> {
        self.session.set_zone(name)
    }

    /// Lets `cancel` stop the statements that start from now on.
    pub fn set_cancel(&mut self, cancel: Cancel) {
        self.session.cancel = cancel;
    }

    /// The number of rows of `t` for which an SQL `condition` is true, and what the user should know.
    pub fn count_with_notices(&self, condition: &str) -> Result<(u64, Vec<String>)> {
        self.count_with(condition, &[])
    }

    /// The same with values for its placeholders.
    pub fn count_with(
        &self,
        condition: &str,
        parameters: &[Parameter],
    ) -> Result<(u64, Vec<String>)> {
        let (tables, settings) = (Tables::new(self), self.session.settings()?);
        let answer = prepare_count(condition, parameters, &tables, &settings)?.run(&settings)?;
        let mut answer = tables.finish(answer);
        match answer.next().transpose()?.as_ref().map(|batch| batch.value(0, 0)) {
            Some(Value::Integer(count)) => Ok((count as u64, answer.notices().to_vec())),
            _ => unreachable!("count(*) has one row with one integer"),
        }
    }
}

fn read(statement: Statement, settings: &Settings) -> Result<Answer> {
    let refused = match statement {
        Statement::Query(query) => return query.run(settings),
        Statement::Explain { query, started } => return query.explain(settings, started),
        Statement::Change(..) => "INSERT, DELETE and UPDATE",
        Statement::Copy(..) => "COPY",
        Statement::SetTimeZone(_) => "SET",
    };
    Err(Error::query(format!("this call only reads; `execute` runs {refused}")))
}

/// The first binding has told which index to lock. The statement is bound again to the version
/// that the lock holds. Returns the version after it.
fn change(
    statement: &str,
    parameters: &[Parameter],
    name: &TableName,
    tables: &mut Tables,
    settings: &Settings,
    on_wait: &(dyn Fn(&std::path::Path) + Sync),
) -> Result<(Index, Answer)> {
    let Some(path) = tables.index(name)?.path else {
        let (TableName::Plain(name) | TableName::Path(name)) = name;
        let problem = "INSERT, DELETE and UPDATE change an index, and never a data file";
        let error = Error::query(format!("{problem} such as {}", bitsift_value::excerpt(name)));
        return Err(error.with_help(format!("{} makes one", Term::Build)));
    };
    let revision = settings.cancel.ending_waits(|| Revision::begin(&path, || on_wait(&path)))?;
    let locked = Index::new(revision.view()?);
    tables.replace(locked.clone());
    let bound = prepare(statement, parameters, tables, settings)?;
    match bound {
        Statement::Change(_, change) if tables.index(name)?.is_version_of(&locked) => {
            let is_small = matches!(change, Change::Delete(_));
            tables.session().build(Builder::default(), is_small, |builder| {
                change::edit(builder, revision, &locked, change, settings)
            })
        }
        _ => Err(Error::input(&*path, "another table has taken this one's name; run it again")),
    }
}
