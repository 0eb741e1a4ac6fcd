//! Runs the statements of `query`, from a script or a prompt.

use std::io;
use std::time::Instant;

use anyhow::{Context, Result};
use bitsift_table::{Database, Script, is_change, pieces};

use crate::interrupt::{self, CtrlC};
use crate::output::{Destination, Extent};
use crate::prompt::{Prompt, Typed};
use crate::report;

pub struct Session<'a> {
    pub database: Database,
    pub destination: Destination<'a>,
    pub timer: bool,
    /// Whether a terminal gets results whole.
    pub shows_all: bool,
    /// Those that have succeeded.
    pub statements: usize,
}

impl Session<'_> {
    /// Runs statements as they arrive, and stops at the first that fails.
    pub fn run_script(&mut self, pieces: impl Iterator<Item = io::Result<String>>) -> Result<()> {
        const HINT: &str = "--all shows everything";
        let mut script = Script::default();
        for piece in pieces {
            let piece = piece.context("cannot read SQL from standard input")?;
            script.push(&piece).iter().try_for_each(|it| self.run_statement(it, HINT))?;
        }
        script.finish().map_or(Ok(()), |last| self.run_statement(&last, HINT))
    }

    pub fn prompt(&mut self) -> Result<()> {
        let tables = self.database.table_names()?;
        let start = match self.database.known_fields("t") {
            Some(_) if tables.len() == 1 => "The table is called t.",
            _ => "SHOW TABLES lists the tables.",
        };
        report::line(format_args!("{start} End each statement with ; and leave with Ctrl-D."));
        let mut prompt = Prompt::new()?;
        loop {
            // Tab may read a data file, which an earlier Ctrl-C must not cancel.
            interrupt::resume();
            let statements = match prompt.read(&self.database)? {
                Typed::Statements(statements) => statements,
                Typed::All => {
                    self.shows_all = !self.shows_all;
                    report::line(match self.shows_all {
                        true => "Results are now shown whole, until the next .all",
                        false => "Results now fit the terminal.",
                    });
                    continue;
                }
                Typed::End => return Ok(()),
            };
            interrupt::resume();
            for statement in statements {
                match self.run_statement(&statement, ".all shows everything") {
                    Err(error) if !error.is::<io::Error>() => report::error(&error),
                    other => other?,
                }
                // Ctrl-C also drops the statements that were typed with this one.
                if bitsift_io::check_interrupt().is_err() {
                    break;
                }
            }
        }
    }

    /// `hint` tells how to see what a terminal leaves out.
    fn run_statement(&mut self, statement: &str, hint: &'static str) -> Result<()> {
        self.destination.check_room()?;
        if is_change(statement) {
            interrupt::watch(CtrlC::Kills)?;
        }
        let start = Instant::now();
        let answer = self.database.execute(statement, &report::waiting_for);
        let answer = answer.map_err(|error| report::in_sql(error, statement))?;
        let notices = answer.notices().to_vec();
        if !answer.is_nothing() {
            let is_whole = self.shows_all || describes_tables(statement);
            let extent = if is_whole { Extent::Whole } else { Extent::Fitted { hint } };
            self.destination
                .write(answer, &self.database, extent)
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

/// Such a statement is asked in order to see every column or table.
fn describes_tables(statement: &str) -> bool {
    let verb = pieces(statement).next().unwrap_or_default();
    ["describe", "desc", "summarize", "show"].iter().any(|it| verb.eq_ignore_ascii_case(it))
}
