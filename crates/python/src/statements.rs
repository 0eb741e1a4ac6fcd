//! What an index and a database share: running a statement, and stopping it.

use std::sync::{Mutex, MutexGuard};

use bitsift_table::{Answer, Cancel, Parameter, check_all_used};
use pyo3::prelude::*;

use crate::errors::{Result, in_sql};
use crate::parameters::Parameters;
use crate::waiting;

/// An index or a database.
pub trait Tables: Clone + Send {
    fn refresh(&mut self) -> bitsift_table::Result<()>;
    fn with_cancel(self, cancel: Cancel) -> Self;
    fn execute(&mut self, statement: &str, values: &[Parameter]) -> bitsift_table::Result<Answer>;
}

impl Tables for bitsift_table::Index {
    fn refresh(&mut self) -> bitsift_table::Result<()> {
        self.refresh()
    }

    fn with_cancel(self, cancel: Cancel) -> Self {
        self.with_cancel(cancel)
    }

    fn execute(&mut self, statement: &str, values: &[Parameter]) -> bitsift_table::Result<Answer> {
        self.execute_with(statement, values, &|| {})
    }
}

impl Tables for bitsift_table::Database {
    fn refresh(&mut self) -> bitsift_table::Result<()> {
        self.refresh()
    }

    fn with_cancel(self, cancel: Cancel) -> Self {
        self.with_cancel(cancel)
    }

    fn execute(&mut self, statement: &str, values: &[Parameter]) -> bitsift_table::Result<Answer> {
        self.execute_with(statement, values, &|_| {})
    }
}

/// The latest version that a call has seen, and what stops the statements that have been started.
pub struct Session<T>(Mutex<(T, Cancel)>);

impl<T: Tables> From<T> for Session<T> {
    fn from(tables: T) -> Self {
        Session((tables, Cancel::default()).into())
    }
}

impl<T: Tables> Session<T> {
    /// It is locked only with the GIL, which a thread that forks holds, so no child finds it locked.
    fn locked(&self, _: Python) -> MutexGuard<'_, (T, Cancel)> {
        self.0.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    pub fn seen(&self, py: Python) -> T {
        let (tables, cancel) = self.locked(py).clone();
        tables.with_cancel(cancel)
    }

    pub fn replace(&self, py: Python, tables: T) {
        self.locked(py).0 = tables;
    }

    /// A session on other `tables`. Its [`interrupt`](Self::interrupt) also stops what this one has started.
    pub fn with(&self, py: Python, tables: T) -> Self {
        Session((tables, self.locked(py).1.clone()).into())
    }

    pub fn latest(&self, py: Python) -> Result<T> {
        let mut tables = self.seen(py);
        py.detach(|| tables.refresh())?;
        // If another thread has stored a later version meanwhile, the next call reads that again.
        self.replace(py, tables.clone());
        Ok(tables)
    }

    /// Stops the statements that are running, and the streams that are open.
    pub fn interrupt(&self, py: Python) {
        std::mem::take(&mut self.locked(py).1).cancel();
    }

    /// What `take` makes of a statement's answer.
    pub fn execute<R: Send>(
        &self,
        py: Python,
        statement: &str,
        Parameters(values): &Parameters,
        take: impl FnOnce(Answer) -> bitsift_table::Result<R> + Send,
    ) -> Result<R> {
        let mut tables = self.latest(py)?;
        let run = || {
            check_all_used(statement, values)?;
            let answer = tables.execute(statement, values)?;
            Ok((answer.is_report(), take(answer)?))
        };
        let (is_report, taken) = waiting::here(py, || run().map_err(in_sql(statement)))?;
        // A change or a setting holds for later calls.
        if is_report {
            self.replace(py, tables);
        }
        Ok(taken)
    }
}
