//! A column of an index or of data files, as the keys of a line job.

use std::fmt;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bitsift_ingest::{OneColumn, ReadOptions};
use bitsift_io::lines::{ColumnError, KeyColumn};
use bitsift_io::remote::without_secrets;
use bitsift_io::{PathContext, Term};
use bitsift_value::{Column, Error, Result, Value, excerpt, find_field, fold_case, no_such_column};

use crate::number_keys::{Spellings, write_key};
use crate::{Builder, Index};

/// The least that a line job can be given.
const LEAST_FOR_JOB: u64 = 64 << 20;

/// The values of one column, without its NULLs, for [`KeyRule::column`](bitsift_io::lines::KeyRule::column).
///
/// ```
/// use bitsift_io::lines::{KeyRule, LineFormat, LineReader, ReadLimits};
/// use bitsift_table::ColumnKeys;
///
/// let folder = tempfile::tempdir()?;
/// let csv = folder.path().join("users.csv");
/// std::fs::write(&csv, "name,zip\n\"Doe, J\",02134\nAda,\n")?;
///
/// let rule = KeyRule::column(ColumnKeys::new("zip"));
/// let mut reader = LineReader::for_keys(&[csv], LineFormat::default(), ReadLimits::default(), &rule);
/// assert_eq!(reader.next_wave()?.unwrap()[0].text(), b"02134\n");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct ColumnKeys {
    /// Its name, in any letter case, or that of a field, such as `http.status`.
    pub name: String,
    /// Whether values in text files are read as an index would read them, and not as they are written.
    pub is_typed: bool,
    /// Whether the keys meet none from elsewhere, so that the spelling of numbers needs no notice.
    pub is_alone: bool,
    /// How to read data files.
    pub read: ReadOptions,
    /// The memory budget of the whole job, of which reading takes a quarter.
    pub memory: Option<u64>,
    /// Where pipes and packed files are put; by default the system's temporary directory.
    pub temporary: Option<PathBuf>,
    /// The threads that read; at first, as many as rayon's current pool has.
    pub threads: usize,
    /// Is told what the user should know, from another thread.
    pub on_notice: Arc<dyn Fn(&str) + Send + Sync>,
}

impl fmt::Debug for ColumnKeys {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("ColumnKeys").field("name", &self.name).finish_non_exhaustive()
    }
}

impl ColumnKeys {
    /// The column `name`, with the defaults of all else.
    pub fn new(name: &str) -> ColumnKeys {
        let (read, memory, temporary) = Default::default();
        let (name, threads) = (name.into(), rayon::current_num_threads());
        ColumnKeys {
            name,
            is_typed: false,
            is_alone: false,
            read,
            memory,
            temporary,
            threads,
            on_notice: Arc::new(|_| {}),
        }
    }

    /// What reading leaves of a budget of `memory`, for the job itself.
    pub fn rest_of(memory: u64) -> u64 {
        (memory - memory / 4).max(memory.min(LEAST_FOR_JOB))
    }

    fn own_memory(&self) -> u64 {
        self.memory.unwrap_or_else(bitsift_io::default_memory) / 4
    }

    /// Shows `take` its values in `table`, and returns the number of rows.
    fn for_each(
        &self,
        table: &Path,
        notices: &mut Vec<String>,
        take: &mut (dyn FnMut(&Column) -> Result<()> + Send),
    ) -> Result<u64> {
        let ColumnKeys { name, is_typed, read, temporary, .. } = self.clone();
        if !Index::is_at(table) {
            let memory = Some(self.own_memory());
            let builder = Builder { memory, temporary, ..Builder::default() };
            let sources = builder.open_sources(&[table], notices)?;
            let column = OneColumn { name, is_typed, read };
            return column.for_each(&sources, &builder.context(), notices, take);
        }
        let index = Index::open(table)?.with_memory(self.own_memory());
        let fields = index.fields();
        let quoted = |name: &str| format!("\"{}\"", name.replace('"', "\"\""));
        let value = match (find_field(fields, &name), name.split_once('.')) {
            (Some(place), _) => quoted(&fields[place].name),
            (None, Some((object, _))) if find_field(fields, object).is_some() => {
                Vec::from_iter(name.split('.').map(quoted)).join(".")
            }
            _ => return Err(Error::input(table, no_such_column(fields, &name))),
        };
        let mut answer = index.query(&format!("SELECT t.{value} FROM t"))?;
        while let Some(batch) = answer.next() {
            take(&batch?.columns[0])?;
            answer.release_pages();
        }
        Ok(index.rows())
    }

    fn write_keys(
        &self,
        table: &Path,
        line_end: u8,
        output: &mut (dyn Write + Send),
    ) -> Result<()> {
        let (mut output, mut key) = (BufWriter::with_capacity(64 << 10, output), String::new());
        let (name, mut notices, mut keys) = (excerpt(&self.name), Vec::new(), 0);
        let shown = without_secrets(table);
        let file = if table == "-" { Path::new("standard input") } else { &shown };
        let is_watched = !self.is_alone && !self.is_typed && !Index::is_at(table);
        let mut spellings = Spellings::default();
        let rows = self.for_each(table, &mut notices, &mut |column| {
            for value in column.cells().map(|cell| Value::of_cell(cell, column.data_type)) {
                if matches!(value, Value::Null) {
                    continue;
                }
                key.clear();
                write_key(value, &mut key);
                if is_watched && matches!(value, Value::Text(_)) {
                    spellings.observe(&key);
                }
                if key.as_bytes().contains(&line_end) {
                    let what = match line_end {
                        0 => "a NUL, which would end the key".into(),
                        _ => format!("a line break; with {}, NUL ends a key", Term::Zero),
                    };
                    let problem = format!("\"{}\" in column {name} has {what}", excerpt(&key));
                    return Err(Error::input(file, problem));
                }
                key.push(line_end.into());
                output.write_all(key.as_bytes()).at("read", file)?;
                keys += 1;
            }
            Ok(())
        })?;
        if rows > keys {
            let (file, nulls) = (file.display(), rows - keys);
            notices.push(format!("{file}: NULLs in column {name} are skipped, {nulls} in all"));
        }
        let is_chosen = self.read.types.iter().any(|it| fold_case(&it.0) == fold_case(&self.name));
        if let Some(number) = spellings.example().filter(|_| !is_chosen) {
            notices.push(format!(
                "{}: column {name} is compared as it is written, so {} misses the same number in another spelling; {} can make it a column of numbers",
                file.display(),
                excerpt(number),
                Term::Types
            ));
        }
        notices.iter().for_each(|notice| (self.on_notice)(notice));
        Ok(output.flush().at("read", file)?)
    }
}

impl KeyColumn for ColumnKeys {
    fn name(&self) -> &str {
        &self.name
    }

    fn write(
        &self,
        table: &Path,
        line_end: u8,
        output: &mut (dyn Write + Send),
    ) -> std::result::Result<(), ColumnError> {
        // The job's own threads wait for these keys, and so cannot read them.
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.threads).build()?;
        Ok(pool.install(|| self.write_keys(table, line_end, output))?)
    }
}
