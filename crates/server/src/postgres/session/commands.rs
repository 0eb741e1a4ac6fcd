//! Carries out the statements that are about the connection.

use bitsift_table::Parameter;

use super::{Session, Transaction};
use crate::postgres::command::{Command, Tag};
use crate::postgres::failure::{self, Failure, Result};
use crate::postgres::portal::{Formats, Portal, Prepared};
use crate::postgres::settings::Settings;

impl Session<'_, '_> {
    /// A transaction that has failed takes nothing but its end.
    pub(super) fn check_usable(&self, prepared: &Prepared) -> Result<()> {
        let is_harmless =
            prepared.sql.is_empty() || prepared.command.as_ref().is_some_and(Command::ends_failure);
        if is_harmless || !self.transaction.as_ref().is_some_and(Transaction::has_failed) {
            return Ok(());
        }
        let problem = "the transaction has failed, and takes no statement until ROLLBACK";
        Err(Failure::new(failure::FAILED_TRANSACTION, problem))
    }

    /// For any command that gives no rows.
    pub(super) fn obey(&mut self, command: &Command, parameters: &[Parameter]) -> Result<Tag> {
        let outside =
            |what: &str| Failure::new(failure::NO_TRANSACTION, format!("{what} needs BEGIN first"));
        let tag = match command {
            Command::Begin(tag) if self.transaction.is_some() => {
                let warning =
                    Failure::new(failure::IN_TRANSACTION, "a transaction has begun already");
                self.wire.send(warning.notice("WARNING")).map(|()| *tag)?
            }
            Command::Begin(tag) => {
                self.transaction = Some(Transaction::begin(&self.settings));
                tag
            }
            &Command::Commit { is_chained } => self.end_transaction(true, is_chained)?,
            &Command::Rollback { is_chained } => self.end_transaction(false, is_chained)?,
            Command::Savepoint(name) => {
                self.transaction
                    .as_mut()
                    .ok_or_else(|| outside("SAVEPOINT"))?
                    .save(name, &self.settings)?;
                "SAVEPOINT"
            }
            Command::Release(name) => {
                self.transaction.as_mut().ok_or_else(|| outside("RELEASE"))?.release(name)?;
                "RELEASE"
            }
            Command::RollbackTo(name) => {
                self.settings = self
                    .transaction
                    .as_mut()
                    .ok_or_else(|| outside("ROLLBACK TO"))?
                    .go_back_to(name)?;
                "ROLLBACK"
            }
            Command::Set { is_local: true, tag, .. } if self.transaction.is_none() => {
                self.wire.send(outside("SET LOCAL").notice("WARNING")).map(|()| *tag)?
            }
            Command::Set { name, value, is_local, tag } => {
                let first = self.first_settings.clone();
                self.change_settings(*is_local, |settings| match value {
                    Some(value) => settings.set(name, value),
                    None => settings.reset(name, &first),
                })?;
                tag
            }
            Command::ResetAll => self.reset_settings().map(|()| "RESET")?,
            Command::DiscardAll if self.transaction.is_some() => {
                return Err(Failure::new(
                    failure::IN_TRANSACTION,
                    "DISCARD ALL cannot run inside BEGIN",
                ));
            }
            Command::DiscardAll => {
                self.statements.retain(|name, _| name.is_empty());
                self.portals.clear();
                self.reset_settings().map(|()| "DISCARD ALL")?
            }
            Command::Deallocate(Some(name)) => self
                .statements
                .remove(name)
                .map(|_| "DEALLOCATE")
                .ok_or_else(|| Failure::no_statement(name))?,
            Command::Deallocate(None) => {
                self.statements.retain(|name, _| name.is_empty());
                "DEALLOCATE ALL"
            }
            Command::Declare { is_held: false, .. } if self.transaction.is_none() => {
                return Err(outside("a cursor without WITH HOLD"));
            }
            Command::Declare { name, query, is_held, is_binary } => {
                let (prepared, formats) = (
                    Prepared::new(query.clone(), Vec::new())?,
                    Formats::new(&[(*is_binary).into()])?,
                );
                let mut cursor = Portal {
                    is_held: *is_held,
                    ..Portal::new(prepared, parameters.into(), formats)
                };
                self.rows_of(&mut cursor).map_err(Failure::without_place)?;
                self.add_portal(name.clone(), cursor).map(|()| "DECLARE CURSOR")?
            }
            Command::Close(Some(name)) => self
                .portals
                .remove(name)
                .map(|_| "CLOSE CURSOR")
                .ok_or_else(|| Failure::no_portal(name))?,
            Command::Close(None) => {
                self.portals.clear();
                "CLOSE CURSOR ALL"
            }
            Command::Nothing(tag) => tag,
            Command::Show(_) | Command::Fetch { .. } => unreachable!("they give rows"),
        };
        self.apply_settings().map(|()| tag)
    }

    fn end_transaction(&mut self, is_commit: bool, is_chained: bool) -> Result<Tag> {
        let is_commit = match self.transaction.take() {
            Some(ended) => {
                let is_commit = is_commit && !ended.has_failed();
                self.settings = ended.end(is_commit);
                self.portals.retain(|_, portal| portal.is_held);
                self.transaction = is_chained.then(|| Transaction::begin(&self.settings));
                is_commit
            }
            None => {
                let warning = Failure::new(failure::NO_TRANSACTION, "no transaction has begun");
                self.wire.send(warning.notice("WARNING")).map(|()| is_commit)?
            }
        };
        Ok(if is_commit { "COMMIT" } else { "ROLLBACK" })
    }

    fn change_settings(
        &mut self,
        is_local: bool,
        change: impl Fn(&mut Settings) -> Result<()>,
    ) -> Result<()> {
        change(&mut self.settings)?;
        self.transaction.iter_mut().filter(|_| !is_local).try_for_each(|it| change(&mut it.lasting))
    }

    fn reset_settings(&mut self) -> Result<()> {
        let first = self.first_settings.clone();
        self.change_settings(false, |settings| {
            *settings = first.clone();
            Ok(())
        })
    }
}
