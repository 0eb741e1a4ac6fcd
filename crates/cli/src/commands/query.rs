use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use bitsift_table::Index;

use crate::arguments::{self, WrongUsage};
use crate::interrupt::{self, CtrlC};
use crate::output::{Destination, Format};
use crate::session::Session;
use crate::source::TableOptions;

#[derive(clap::Args)]
pub struct Arguments {
    /// An index or a data file, which is the table t, or a folder of tables; leave it out if the SQL names only paths and --table
    source: Option<PathBuf>,
    /// SQL statements [default: read from standard input]
    sql: Option<String>,
    /// One more table: an index, a data file, a folder or a pattern; may be repeated
    #[arg(long = "table", value_name = "NAME=SOURCE", value_parser = arguments::table)]
    tables: Vec<(String, PathBuf)>,
    /// How to print rows [default: by the extension of -o; else table on a terminal, csv in a pipe]
    #[arg(long)]
    format: Option<Format>,
    /// On a terminal, show every row and column, and do not shorten long texts
    #[arg(long)]
    all: bool,
    /// Write to this file, or to a new index if it ends in .sift
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Let -o and COPY replace an existing file or index
    #[arg(long)]
    force: bool,
    /// Print each statement's time to standard error
    #[arg(long)]
    timer: bool,
    #[command(flatten)]
    options: TableOptions,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let Arguments { mut source, mut sql, tables, format, all, output, force, timer, options } =
        arguments;
    if sql.is_none() {
        sql = source.take_if(|it| is_sql(it)).map(|it| it.to_string_lossy().into_owned());
    }
    let sources: Vec<&Path> =
        source.iter().chain(tables.iter().map(|(_, it)| it)).map(PathBuf::as_path).collect();
    if sql.is_none() && sources.contains(&Path::new("-")) {
        bail!(WrongUsage(
            "the table comes from standard input, so give the SQL as an argument".into()
        ));
    }
    let path = output.as_deref().filter(|&path| path != Path::new("-"));
    path.map_or(Ok(()), |path| check_output(path, &sources))?;

    let is_prompt = sql.is_none() && io::stdin().is_terminal();
    if is_prompt || path.is_some() {
        interrupt::watch(if is_prompt { CtrlC::Cancels } else { CtrlC::Kills })?;
    }
    let destination = Destination::open(path, format, force, &options)?;
    let database = options.open_database(source.as_deref(), &tables)?.with_replace(force);
    let mut session = Session { database, destination, timer, shows_all: all, statements: 0 };
    match &sql {
        Some(sql) => session.run_script(std::iter::once(Ok(sql.clone())))?,
        None if is_prompt => session.prompt()?,
        None => session.run_script(io::stdin().lines().map(|line| Ok(line? + "\n")))?,
    }
    if sql.is_some() && session.statements == 0 {
        bail!(WrongUsage("the SQL has no statement".into()));
    }
    session.destination.finish()
}

/// Whether a lone argument is SQL: no file has its name, and it begins as a statement does.
fn is_sql(argument: &Path) -> bool {
    const STARTS: [&str; 17] = [
        "select",
        "from",
        "with",
        "values",
        "table",
        "pivot",
        "explain",
        "describe",
        "summarize",
        "show",
        "set",
        "copy",
        "insert",
        "delete",
        "update",
        "--",
        "/*",
    ];
    let text = argument.to_string_lossy();
    let first = text
        .trim_start()
        .trim_start_matches('(')
        .trim_start()
        .split_once([' ', '\t', '\n', '\r', '(', '\'']);
    first.is_some_and(|(word, _)| STARTS.iter().any(|it| word.eq_ignore_ascii_case(it)))
        && !argument.exists()
}

/// A new index may join a folder's tables. A data file there would become part of `t`.
fn check_output(path: &Path, sources: &[&Path]) -> Result<(), WrongUsage> {
    let real = path.canonicalize().or_else(|_| bitsift_io::parent_of(path).canonicalize());
    let Ok(real) = real else { return Ok(()) };
    let is_written_over = |source: &&Path| {
        let may_hold_it = Destination::is_index(path) && source.is_dir() && !Index::is_at(source);
        !may_hold_it && source.canonicalize().is_ok_and(|source| real.starts_with(source))
    };
    if sources.iter().any(is_written_over) {
        let problem = "-o would write over the table that is being queried; choose another file";
        return Err(WrongUsage(problem.into()));
    }
    Ok(())
}
