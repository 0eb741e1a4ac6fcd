//! Runs the statements of `query`, from a script or a prompt.

use std::io;
use std::time::Instant;

use anyhow::{Context, Result};
use bitsift_table::{Database, Script, is_change};

use crate::interrupt::{self, CtrlC};
use crate::output::Destination;
use crate::prompt::Prompt;
use crate::report;

pub struct Session<'a> {
    pub database: Database,
    pub destination: Destination<'a>,
    pub timer: bool,
    /// Those that have succeeded.
    pub statements: usize,
}

impl Session<'_> {
    /// Runs statements as they arrive, and stops at the first that fails.
    pub fn run_script(&mut self, pieces: impl Iterator<Item = io::Result<String>>) -> Result<()> {
        let mut script = Script::default();
        for piece in pieces {
            let piece = piece.context("cannot read SQL from standard input")?;
            script.push(&piece).iter().try_for_each(|statement| self.run_statement(statement))?;
        }
        script.finish().map_or(Ok(()), |last| self.run_statement(&last))
    }

    pub fn prompt(&mut self) -> Result<()> {
        let mut tables = self.database.table_names()?;
        let start = match self.database.known_fields("t") {
            Some(_) if tables.len() == 1 => "The table is called t.",
            _ => "SHOW TABLES lists the tables.",
        };
        report::line(format_args!("{start} End each statement with ; and leave with Ctrl-D."));
        let fields = tables.iter().filter_map(|name| self.database.known_fields(name)).flatten();
        let columns: Vec<String> = fields.map(|field| field.name).collect();
        if tables.len() == 1 && !columns.is_empty() {
            tables.clear();
        }
        let mut prompt = Prompt::new(columns.into_iter().chain(tables))?;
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
        self.destination.check_room()?;
        if is_change(statement) {
            interrupt::watch(CtrlC::Kills)?;
        }
        let start = Instant::now();
        let answer = self.database.execute(statement, &report::waiting_for);
        let answer = answer.map_err(|error| report::in_sql(error, statement))?;
        let notices = answer.notices().to_vec();
        if !answer.is_nothing() {
            self.destination
                .write(answer, &self.database)
                .map_err(|it| report::in_sql(it, statement))?;
        }
        self.statements += 1;
        notices.iter().for_each(report::notice);
        if self.timer {
            report::line(format_args!("time: {:.3} ms", start.elapsed().as_secs_f64() * 1e3));
        }
        Ok(())
    }
}
