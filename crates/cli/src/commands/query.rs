use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, bail};
use bitsift_io::AtomicFile;
use bitsift_table::{Answer, Index, Script, files_named, is_edit, readers_of};

use crate::arguments::WrongUsage;
use crate::interrupt::{self, CtrlC};
use crate::output::{self, Format};
use crate::prompt::Prompt;
use crate::report;
use crate::source::TableOptions;

#[derive(clap::Args)]
pub struct Arguments {
    /// An index, or a data file or folder to index for this run only
    source: PathBuf,
    /// SELECT, EXPLAIN, DELETE or UPDATE statements; the table is called t [default: read from standard input]
    sql: Option<String>,
    /// How to print rows [default: by the ending of -o; else table on a terminal, csv in a pipe]
    #[arg(long)]
    format: Option<Format>,
    /// Write to this file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace an existing file
    #[arg(long)]
    force: bool,
    /// Print each statement's time to standard error
    #[arg(long)]
    timer: bool,
    #[command(flatten)]
    table: TableOptions,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let path = arguments.output.as_deref().filter(|&path| path != Path::new("-"));
    let to_terminal = path.is_none() && io::stdout().is_terminal();
    let format = match (arguments.format, path) {
        (Some(format), _) => format,
        (None, Some(path)) => Format::of_ending(path)?,
        (None, None) if to_terminal => Format::Table,
        (None, None) => Format::Csv,
    };
    if format.is_binary() && to_terminal {
        bail!(WrongUsage("this format is binary; write it to a file with -o".into()));
    } else if arguments.sql.is_none() && arguments.source == Path::new("-") {
        bail!(WrongUsage(
            "the table comes from standard input, so give the SQL as an argument".into()
        ));
    }

    let real = |path: &Path| {
        path.canonicalize().or_else(|_| bitsift_io::parent_of(path).canonicalize()).ok()
    };
    if let (Some(output), Ok(source)) = (path.and_then(real), arguments.source.canonicalize())
        && output.starts_with(source)
    {
        bail!(WrongUsage(
            "-o would write over the table that is being queried; choose another file".into()
        ));
    }

    let is_prompt = arguments.sql.is_none() && io::stdin().is_terminal();
    let ctrl_c = if is_prompt { CtrlC::Cancels } else { CtrlC::Kills };
    if is_prompt || path.is_some() {
        interrupt::watch(ctrl_c)?;
    }
    let create = |path| {
        let readers = readers_of(&[&arguments.source]);
        AtomicFile::create(path, arguments.force, &readers, || report::waiting_for(path))
    };
    let file = path.map(create).transpose()?;
    let mut session = Session {
        index: arguments.table.open(&arguments.source)?,
        source: &arguments.source,
        options: &arguments.table,
        file,
        output_name: path.map_or("standard output".into(), |path| path.display().to_string()),
        format,
        plain_reports: arguments.format.is_none() || format == Format::Table,
        timer: arguments.timer,
        statements: 0,
    };
    match &arguments.sql {
        Some(sql) => session.run_script(std::iter::once(Ok(sql.clone())))?,
        None if is_prompt => session.prompt()?,
        None => session.run_script(io::stdin().lines().map(|line| Ok(line? + "\n")))?,
    }
    if arguments.sql.is_some() && session.statements == 0 {
        bail!(WrongUsage("the SQL has no statement".into()));
    }
    Ok(session.file.map_or(Ok(()), AtomicFile::commit)?)
}

struct Session<'a> {
    index: Index,
    source: &'a Path,
    options: &'a TableOptions,
    /// `None` for standard output.
    file: Option<AtomicFile>,
    output_name: String,
    format: Format,
    /// Whether `EXPLAIN`, `DELETE` and `UPDATE` print bare lines, which is unless a program asked for a format.
    plain_reports: bool,
    timer: bool,
    /// Those that have succeeded.
    statements: usize,
}

impl Session<'_> {
    /// Runs statements as they arrive, and stops at the first that fails.
    fn run_script(&mut self, pieces: impl Iterator<Item = io::Result<String>>) -> Result<()> {
        let mut script = Script::default();
        for piece in pieces {
            let piece = piece.context("cannot read SQL from standard input")?;
            script.push(&piece).iter().try_for_each(|statement| self.run_statement(statement))?;
        }
        script.finish().map_or(Ok(()), |last| self.run_statement(&last))
    }

    fn prompt(&mut self) -> Result<()> {
        report::line("The table is called t. End each statement with ; and leave with Ctrl-D.");
        let mut prompt = Prompt::new(self.index.fields())?;
        while let Some(statements) = prompt.read()? {
            interrupt::resume();
            for statement in statements {
                match self.run_statement(&statement) {
                    Err(error) if !error.is::<io::Error>() => report::error(&error),
                    other => other?,
                }
                // Ctrl-C also drops the statements that were typed with this one.
                if bitsift_io::check_interrupt().is_err() {
                    break;
                }
            }
        }
        Ok(())
    }

    fn run_statement(&mut self, statement: &str) -> Result<()> {
        if self.format.is_binary() && self.statements > 0 {
            bail!("a file of this format holds the result of one statement");
        } else if is_edit(statement) {
            interrupt::watch(CtrlC::Kills)?;
        }
        let start = Instant::now();
        let answer = self.index.execute(statement, &|| report::waiting_for(self.source));
        let answer = answer.map_err(|error| report::in_sql(error, statement))?;
        let notices = answer.notices().to_vec();
        let write = |answer: Answer, output: &mut dyn Write| {
            match answer.is_report() && self.plain_reports {
                true => output::write_lines(answer, output),
                false => self.format.write(answer, self.options, output),
            }
            .and_then(|()| Ok(output.flush()?))
        };
        let written = match &mut self.file {
            Some(file) => {
                file.limit_to(&readers_of(&files_named(statement)));
                file.all_or_nothing(|file| write(answer, file))
            }
            None => write(answer, &mut io::stdout()),
        };
        written.map_err(|error| match error.is::<io::Error>() {
            true => error.context(format!("cannot write {}", self.output_name)),
            false => report::in_sql(error, statement),
        })?;
        self.statements += 1;
        notices.iter().for_each(report::notice);
        if self.timer {
            report::line(format_args!("time: {:.3} ms", start.elapsed().as_secs_f64() * 1e3));
        }
        Ok(())
    }
}
