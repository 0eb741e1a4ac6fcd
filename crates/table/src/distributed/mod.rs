//! Runs a query on many machines: each answers for some segments, and one merges those answers.

mod recording;
mod worker;

use bitsift_query::{
    Answer, Clock, Parameter, Settings, Split, Statement, is_change, prepare, quote_name,
};
use bitsift_store::Table;
use bitsift_value::{Result, excerpt};
use serde::{Deserialize, Serialize};

use self::recording::{Recorded, Recorder};
pub use self::worker::Worker;
use crate::Database;
use crate::database::Tables;

const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// A statement, and all that its meaning depends on. It is never stored.
#[derive(Serialize, Deserialize)]
struct Task {
    release: String,
    statement: String,
    parameters: Vec<Parameter>,
    clock: Clock,
    catalog: Recorded,
    /// The caller's, which all parts of a round must fit.
    memory: u64,
    /// That of the caller's steps.
    fingerprint: u64,
}

/// A query that [`Worker`]s take part in, as its caller holds it. They must see its stored indexes at the
/// same paths. Moving the bytes between them is left to the program.
///
/// ```
/// use bitsift_table::{Builder, Database, Value, Worker};
///
/// let folder = tempfile::tempdir()?;
/// let (csv, path) = (folder.path().join("pets.csv"), folder.path().join("pets.sift"));
/// std::fs::write(&csv, "kind,age\ncat,3\ndog,7\n")?;
/// let database = Database::from(Builder::default().build(&[csv], path)?.index);
///
/// let mut query = database.share("SELECT max(age) FROM t", &[])?.expect("it only reads");
/// let (task, worker) = (query.task(), Worker::default());
/// while let Some((round, parts)) = query.next_round()? {
///     let part = |at| worker.run(&task, &round, &[], (at, parts), None);
///     query.take_parts(&(0..parts).map(part).collect::<Result<Vec<_>, _>>()?);
/// }
/// assert_eq!(query.finish()?.next().unwrap()?.value(0, 0), Value::Integer(7));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct SharedQuery {
    task: Task,
    /// Those of the task's catalog.
    tables: Vec<Table>,
    work: Work,
    settings: Settings,
    /// The notices and the files of its tables.
    notes: (Vec<String>, Vec<std::path::PathBuf>),
}

enum Work {
    Steps(Box<Split>),
    Done(Answer),
}

impl Database {
    /// Prepares a query, or the `EXPLAIN` of how one would be shared. Any other statement gives `None`, and
    /// is left to [`execute`](Self::execute).
    pub fn share(&self, statement: &str, parameters: &[Parameter]) -> Result<Option<SharedQuery>> {
        if is_change(statement) {
            return Ok(None);
        }
        let (found, settings) = (Tables::new(self), self.session.settings()?);
        let recorder = Recorder::new(&found);
        let prepared = prepare(statement, parameters, &recorder, &settings)?;
        let (catalog, tables) = recorder.finish();
        let split = |query| Split::of(query, &|it| catalog.is_stored(it, &tables), &settings);
        let work = match prepared {
            Statement::Query(query) => Work::Steps(split(query)?.into()),
            Statement::Explain { query, started: None } => {
                let (split, mut sent) = (split(query)?, Vec::new());
                for (source, table) in catalog.sources.iter().zip(&tables) {
                    let (name, rows) = (excerpt(&quote_name(&source.name)), table.rows());
                    let is_sent = split.is_shared() && source.path.is_none();
                    sent.extend(is_sent.then(|| format!("the index of {name}, with {rows} rows")));
                }
                sent.extend(
                    (split.is_shared() && !parameters.is_empty()).then(|| "the parameters".into()),
                );
                Work::Done(split.explain(&sent, &settings)?)
            }
            Statement::Explain { query, started } => {
                let notice = "EXPLAIN ANALYZE runs and measures a statement in the caller alone";
                Work::Done(query.explain(&settings, started)?.with(vec![notice.into()], Vec::new()))
            }
            _ => return Ok(None),
        };
        let task = Task {
            release: RELEASE.into(),
            statement: statement.into(),
            parameters: parameters.into(),
            clock: settings.clock.clone(),
            catalog,
            memory: settings.memory.unwrap_or_else(bitsift_io::default_memory),
            fingerprint: if let Work::Steps(split) = &work { split.fingerprint() } else { 0 },
        };
        Ok(Some(SharedQuery { task, tables, work, settings, notes: found.take_notes() }))
    }
}

impl SharedQuery {
    /// What every worker needs in every round: the statement, its parameters, its time and its tables' paths.
    pub fn task(&self) -> Vec<u8> {
        postcard::to_stdvec(&self.task).expect("its lists have lengths")
    }

    /// The version of each table that only this process has, since it was made from a frame or data files.
    pub fn own_tables(&self) -> Vec<u64> {
        let own = self.task.catalog.sources.iter().filter(|it| it.path.is_none());
        own.map(|it| it.version).collect()
    }

    /// One of those, for the workers.
    pub fn pack(&self, version: u64) -> Option<Vec<u8>> {
        let mut sources = self.task.catalog.sources.iter();
        let at = sources.position(|it| it.path.is_none() && it.version == version)?;
        Some(self.tables[at].pack())
    }

    /// Does what the caller can do so far. Unless only [`finish`](Self::finish) is left, returns a round
    /// for the workers, and the most parts that it can be cut into.
    pub fn next_round(&mut self) -> Result<Option<(Vec<u8>, usize)>> {
        let Work::Steps(split) = &mut self.work else { return Ok(None) };
        Ok(split.next_round(&self.settings)?.map(|round| (round, split.most_parts())))
    }

    /// Ends that round with what [`Worker::run`] gave for all its parts, in order.
    ///
    /// # Panics
    ///
    /// If they are other bytes.
    pub fn take_parts(&mut self, parts: &[impl AsRef<[u8]>]) {
        if let Work::Steps(split) = &mut self.work {
            split.take_parts(parts);
        }
    }

    /// The answer, once no round is left.
    pub fn finish(self) -> Result<Answer> {
        let answer = match self.work {
            Work::Steps(split) => split.finish(&self.settings)?,
            Work::Done(answer) => answer,
        };
        Ok(answer.with(self.notes.0, self.notes.1))
    }
}
