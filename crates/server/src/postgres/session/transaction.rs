//! `BEGIN` to `COMMIT`. Nothing is written in between, so only settings can be rolled back.

use bitsift_value::excerpt;
use pgwire::messages::response::TransactionStatus;

use crate::postgres::failure::{self, Failure, Result};
use crate::postgres::settings::Settings;

const MOST_SAVEPOINTS: usize = 10_000;
/// Postgres cuts names here too.
const NAME_BYTES: usize = 63;

pub(super) struct Transaction {
    at_begin: Settings,
    /// The settings without those of `SET LOCAL`.
    pub lasting: Settings,
    savepoints: Vec<Savepoint>,
    has_failed: bool,
}

struct Savepoint {
    name: String,
    settings: Settings,
    lasting: Settings,
}

impl Transaction {
    pub fn begin(settings: &Settings) -> Transaction {
        Transaction {
            at_begin: settings.clone(),
            lasting: settings.clone(),
            savepoints: Vec::new(),
            has_failed: false,
        }
    }

    pub fn status(transaction: Option<&Transaction>) -> TransactionStatus {
        match transaction {
            None => TransactionStatus::Idle,
            Some(it) if it.has_failed => TransactionStatus::Error,
            Some(_) => TransactionStatus::Transaction,
        }
    }

    pub fn fail(&mut self) {
        self.has_failed = true;
    }

    pub fn has_failed(&self) -> bool {
        self.has_failed
    }

    /// Returns the settings that hold afterwards.
    pub fn end(self, is_commit: bool) -> Settings {
        if is_commit { self.lasting } else { self.at_begin }
    }

    pub fn save(&mut self, name: &str, settings: &Settings) -> Result<()> {
        if self.savepoints.len() >= MOST_SAVEPOINTS {
            return Err(Failure::new(
                failure::PAST_LIMIT,
                format!("a transaction has at most {MOST_SAVEPOINTS} savepoints"),
            ));
        }
        self.savepoints.push(Savepoint {
            name: cut(name).into(),
            settings: settings.clone(),
            lasting: self.lasting.clone(),
        });
        Ok(())
    }

    pub fn release(&mut self, name: &str) -> Result<()> {
        self.find(name).map(|at| self.savepoints.truncate(at))
    }

    /// Returns the settings that held there.
    pub fn go_back_to(&mut self, name: &str) -> Result<Settings> {
        let at = self.find(name)?;
        self.savepoints.truncate(at + 1);
        (self.lasting, self.has_failed) = (self.savepoints[at].lasting.clone(), false);
        Ok(self.savepoints[at].settings.clone())
    }

    fn find(&self, name: &str) -> Result<usize> {
        let unknown = || {
            Failure::new(
                failure::UNKNOWN_SAVEPOINT,
                format!("there is no savepoint {}", excerpt(name)),
            )
        };
        self.savepoints.iter().rposition(|it| it.name == cut(name)).ok_or_else(unknown)
    }
}

fn cut(name: &str) -> &str {
    &name[..name.floor_char_boundary(NAME_BYTES)]
}
