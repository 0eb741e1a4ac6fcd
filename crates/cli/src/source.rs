//! The options for reading tables, and opening what `query` and `count` are given.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use bitsift_server::explorer;
use bitsift_table::{
    Builder, DataType, Database, DateOrder, DecimalMark, Index, Layout, Progress, ReadOptions,
    quote_name,
};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::arguments::{self, WrongUsage};
use crate::report;

/// With less, segments get so small that their overheads take more than is saved.
const LEAST_TO_INDEX: u64 = 64 << 20;

#[derive(clap::Args, Clone, Default)]
pub struct TableOptions {
    #[command(flatten)]
    files: FileOptions,
    #[command(flatten)]
    indexing: Indexing,
}

/// The tables that a server has.
#[derive(clap::Args)]
pub struct ServedTables {
    /// An index or a data file, which is the table t, or a folder of tables
    #[arg(required_unless_present = "tables")]
    source: Option<PathBuf>,
    /// One more table: an index, a data file, a folder or a pattern; may be repeated
    #[arg(long = "table", value_name = "NAME=SOURCE", value_parser = arguments::table)]
    tables: Vec<(String, PathBuf)>,
    #[command(flatten)]
    options: TableOptions,
}

impl ServedTables {
    /// Each statement sees every table as it then is, and all share one memory budget.
    pub fn open(&self) -> Result<Database> {
        let database = self.open_unread()?;
        if self.single().is_some() {
            // What is wrong with a data file shows now, and the first client need not wait for it.
            database.query("FROM t LIMIT 0")?.notices().iter().for_each(report::notice);
        }
        Ok(database)
    }

    /// The same, but a data file waits for the first statement on it, and `watcher` is told how far it is.
    pub fn open_lazily(&self, watcher: explorer::Indexing) -> Result<Database> {
        let options = self.options.clone();
        let database = self.open_unread()?.with_reader(move |read| {
            let built = options.build("".as_ref(), |builder| watcher.watch(builder, read))?;
            built.notices.iter().for_each(report::notice);
            Ok(built)
        });
        // After a reading that failed or was cancelled, a pipe would give only the rest of its rows.
        let is_pipe =
            |it: &Path| it == "-" || it.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir());
        let named = self.tables.iter().map(|(name, path)| (name.as_str(), path.as_path()));
        for (name, _) in named.chain(self.single().map(|it| ("t", it))).filter(|it| is_pipe(it.1)) {
            database.query(&format!("FROM {} LIMIT 0", quote_name(name)))?;
        }
        Ok(database)
    }

    fn open_unread(&self) -> Result<Database> {
        if let Some(index) = self.single().filter(|it| Index::is_at(it) && self.tables.is_empty()) {
            self.options.open(index)?;
        }
        let database = self.source.as_ref().map_or(Ok(Database::default()), Database::open)?;
        let database = self.options.configure(database, &self.tables)?.with_paths(false);
        Ok(database.with_shared_memory(self.options.memory()))
    }

    /// The source, if that is one table.
    fn single(&self) -> Option<&Path> {
        self.source.as_deref().filter(|it| !Database::is_folder(it))
    }

    pub fn options(&self) -> &TableOptions {
        &self.options
    }

    /// The last part of the source, or else the tables' names.
    pub fn name(&self) -> String {
        let names = || Vec::from_iter(self.tables.iter().map(|it| it.0.as_str())).join(", ");
        self.source.as_deref().map_or_else(names, source_name)
    }
}

/// For commands that only read a table's rows.
#[derive(clap::Args, Clone, Default)]
pub struct FileOptions {
    /// Memory budget, such as 256M [default: half of what the machine allows]
    #[arg(long, value_name = "SIZE", value_parser = arguments::memory)]
    memory: Option<u64>,
    /// Directory for temporary files
    #[arg(long, value_name = "DIR")]
    tmp: Option<PathBuf>,
    #[command(flatten)]
    reading: Reading,
}

#[derive(clap::Args, Clone, Default, PartialEq)]
#[command(next_help_heading = "Reading data files")]
pub struct Reading {
    /// A text that means NULL in every column; may be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    null: Vec<String>,
    /// Set a column's type: boolean, bigint, ubigint, decimal(P,S), real, double, text, date,
    /// timestamp or timestamptz, or a list of one, such as bigint[]
    #[arg(long = "type", value_name = "COL=TYPE", value_parser = arguments::column_setting::<DataType>)]
    types: Vec<(String, DataType)>,
    /// The character between fields [default: detected among , ; | and tab]
    #[arg(long, value_name = "C", value_parser = arguments::delimiter)]
    delimiter: Option<u8>,
    /// The first row is data; columns are named column0, column1 and so on
    #[arg(long)]
    no_header: bool,
    /// The first row is the header, even if it looks like data
    #[arg(long, conflicts_with = "no_header")]
    header: bool,
    /// Read quotation marks as ordinary text
    #[arg(long)]
    no_quotes: bool,
    /// The character that makes the next quote or delimiter ordinary, such as a backslash [default: detected]
    #[arg(long, value_name = "C", value_parser = arguments::delimiter)]
    escape: Option<u8>,
    /// The number of lines above the header [default: detected]
    #[arg(long, value_name = "LINES")]
    skip: Option<usize>,
    /// The number of lines below the last row, not counting blank ones [default: detected]
    #[arg(long, value_name = "LINES")]
    skip_footer: Option<usize>,
    /// Leave out lines that begin with this
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    comment: Option<String>,
    /// Read a log: the named groups of this regular expression are the columns
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    pattern: Option<String>,
    /// Leave out, and count, lines that do not fit the log's pattern or the number of columns
    #[arg(long)]
    skip_bad_lines: bool,
    /// The workbook sheet to read [default: the first with data]
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// Leave out rows that have only delimiters
    #[arg(long)]
    skip_empty_rows: bool,
    /// Text encoding, such as windows-1252 or gbk [default: UTF-8, or UTF-16 by its mark]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// Whether 03/04/2025 has the day or the month first
    #[arg(long, value_name = "ORDER", value_parser = PossibleValuesParser::new(["dmy", "mdy"]).map(date_order))]
    date_order: Option<DateOrder>,
    /// The decimal mark: a point or a comma
    #[arg(long, value_name = "MARK", value_parser = PossibleValuesParser::new([".", ","]).map(decimal_mark))]
    decimal: Option<DecimalMark>,
}

#[derive(clap::Args, Clone, Default, PartialEq)]
#[command(next_help_heading = "Indexing data files")]
struct Indexing {
    /// Split a text column into a list of tags, with a bitmap for each [default separators: , ; |]
    #[arg(long, value_name = "COL[=SEPARATOR]", value_parser = arguments::tags)]
    tags: Vec<(String, Option<String>)>,
    /// Sort the rows of each segment by these columns, which makes their bitmaps smaller
    #[arg(long, value_name = "COL,...", value_delimiter = ',')]
    sort_by: Vec<String>,
    /// Set a column's bitmaps: equality, range, sliced, packed or wah
    #[arg(long, value_name = "COL=LAYOUT", value_parser = arguments::column_setting::<Layout>)]
    layout: Vec<(String, Layout)>,
}

fn date_order(name: String) -> DateOrder {
    if name == "dmy" { DateOrder::DayFirst } else { DateOrder::MonthFirst }
}

fn decimal_mark(mark: String) -> DecimalMark {
    if mark == "." { DecimalMark::Point } else { DecimalMark::Comma }
}

impl Reading {
    pub fn options(self) -> ReadOptions {
        ReadOptions {
            nulls: self.null,
            types: self.types,
            tags: Vec::new(),
            delimiter: self.delimiter,
            no_header: self.no_header,
            no_quotes: self.no_quotes,
            header: self.header,
            escape: self.escape,
            skip_lines: self.skip,
            skip_footer: self.skip_footer,
            comment: self.comment,
            pattern: self.pattern,
            skip_bad_lines: self.skip_bad_lines,
            sheet: self.sheet,
            skip_empty_rows: self.skip_empty_rows,
            encoding: self.encoding,
            date_order: self.date_order,
            decimal: self.decimal,
        }
    }
}

impl FileOptions {
    /// Keeps the values of `columns` as they are spelled.
    pub fn with_text_columns(mut self, columns: &[&str]) -> TableOptions {
        self.reading.types.splice(..0, columns.iter().map(|&name| (name.into(), DataType::Text)));
        TableOptions { files: self, ..TableOptions::default() }
    }
}

impl TableOptions {
    pub fn with_memory(memory: Option<u64>) -> TableOptions {
        TableOptions {
            files: FileOptions { memory, ..FileOptions::default() },
            ..TableOptions::default()
        }
    }

    pub fn memory(&self) -> Option<u64> {
        self.files.memory
    }

    pub fn temporary_directory(&self) -> PathBuf {
        self.files.tmp.clone().unwrap_or_else(std::env::temp_dir)
    }

    /// Runs `build`, which writes `index`, under a progress bar.
    pub fn build<T>(
        &self,
        index: &Path,
        build: impl FnOnce(Builder) -> bitsift_table::Result<T>,
    ) -> bitsift_table::Result<T> {
        if self.files.memory.is_some_and(|memory| memory < LEAST_TO_INDEX) {
            report::notice("indexing takes about 64M of memory, whatever --memory says");
        }
        let bar = report::progress_bar("indexing");
        let observer = |Progress { done, total }| {
            bar.set_length(total);
            bar.set_position(done);
            ControlFlow::Continue(())
        };
        let (reading, indexing) = (self.files.reading.clone(), self.indexing.clone());
        let read = ReadOptions { tags: indexing.tags, ..reading.options() };
        build(Builder {
            read,
            layouts: indexing.layout,
            sort_by: indexing.sort_by.iter().map(|name| name.trim().into()).collect(),
            memory: self.files.memory.map(|memory| memory.max(LEAST_TO_INDEX)),
            temporary: self.files.tmp.clone(),
            observer: Some(&observer),
            on_wait: Some(&|| report::waiting_for(index)),
            ..Builder::default()
        })
    }

    /// The tables of `source`, and those with names. Data files wait for a statement that names
    /// them, except one that is the source.
    pub fn open_database(
        &self,
        source: Option<&Path>,
        tables: &[(String, PathBuf)],
    ) -> Result<Database> {
        let database = match source {
            None => Database::default(),
            Some(folder) if Database::is_folder(folder) => Database::open(folder)?,
            Some(source) if tables.iter().all(|(_, it)| Index::is_at(it)) => {
                self.open(source)?.into()
            }
            // The options may be meant for the other tables.
            Some(source) => self.open_any(source)?.into(),
        };
        self.configure(database, tables)
    }

    fn configure(&self, database: Database, tables: &[(String, PathBuf)]) -> Result<Database> {
        let options = self.clone();
        let database = database.with_reader(move |read| options.build("".as_ref(), read));
        let database = self.files.memory.into_iter().fold(database, Database::with_memory);
        let database = self.files.tmp.iter().cloned().fold(database, Database::with_temporary);
        Ok(tables.iter().try_fold(database, |all, (name, path)| all.with_table(name, path))?)
    }

    /// Opens an index, or indexes a data file for this run only.
    pub fn open(&self, source: &Path) -> Result<Index> {
        let index = self.open_any(source)?;
        let has_options =
            self.files.reading != Reading::default() || self.indexing != Indexing::default();
        if has_options && Index::is_at(source) {
            let source = source.display();
            bail!(WrongUsage(format!(
                "{source} is an index already; options for reading data files go to `bitsift index`"
            )));
        }
        Ok(index)
    }

    fn open_any(&self, source: &Path) -> Result<Index> {
        let index = if Index::is_at(source) {
            let index = Index::open(source)?;
            if let [first, more @ ..] = &index.changed_sources()[..] {
                let more = if more.is_empty() {
                    "has".into()
                } else {
                    format!("and {} have", report::counted(more.len() as u64, "other file"))
                };
                report::notice(format_args!(
                    "{} {more} changed since being indexed; `bitsift append --resume` takes new rows",
                    first.display()
                ));
            }
            index
        } else {
            let built = self.build(source, |builder| builder.build_transient(&[source]))?;
            built.notices.iter().for_each(report::notice);
            built.index
        };
        let index = self.files.tmp.iter().cloned().fold(index, Index::with_temporary);
        Ok(self.files.memory.into_iter().fold(index, Index::with_memory))
    }
}

/// What the page calls `source`: its last part.
pub fn source_name(source: &Path) -> String {
    let source = bitsift_io::remote::without_secrets(source);
    let whole = std::path::absolute(&source).unwrap_or_default();
    whole.file_name().unwrap_or(source.as_os_str()).to_string_lossy().into()
}
