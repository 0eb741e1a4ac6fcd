//! Runs a portal's statement on the database.

use bitsift_table::{Answer, Effect, Field, Parameter, quote_name};
use pgwire::messages::extendedquery::PortalSuspended;
use pgwire::messages::response::{CommandComplete, EmptyQueryResponse};

use super::Session;
use crate::postgres::command::Command;
use crate::postgres::failure::{self, Failure, Result};
use crate::postgres::portal::{Formats, Portal, Prepared, Rows};
use crate::postgres::results::Encoder;
use crate::postgres::settings;

impl Session<'_, '_> {
    /// Sends the columns of `portal`, and returns whether it has any. A query is started for that.
    pub(super) fn describe_rows(&mut self, portal: &mut Portal) -> Result<bool> {
        self.start_rows(portal)?;
        let (prepared, formats) = (&portal.prepared, &portal.formats);
        match (&portal.rows, &prepared.command) {
            (Some(rows), _) => self.tell_fields(prepared, Some(rows.answer.fields()), formats),
            (None, Some(command)) => {
                let fields = self.fields_of(command)?;
                self.tell_fields(prepared, fields.as_deref(), &self.formats_of(command, formats))
            }
            (None, None) => Ok(false),
        }
    }

    pub(super) fn tell_fields(
        &mut self,
        prepared: &Prepared,
        fields: Option<&[Field]>,
        formats: &Formats,
    ) -> Result<bool> {
        let Some(fields) = fields else { return Ok(false) };
        prepared.has_told(fields);
        self.wire.send(formats.describe(fields)?).map(|()| true)
    }

    /// The columns that `command` gives.
    pub(super) fn fields_of(&mut self, command: &Command) -> Result<Option<Vec<Field>>> {
        Ok(match command {
            Command::Show(name) => Some(self.show(name.as_deref())?.answer.fields().into()),
            Command::Fetch { name, is_skipped: false, .. } => self
                .with_portal(name, |session, cursor| {
                    Ok(Some(session.rows_of(cursor)?.answer.fields().into()))
                })?,
            _ => None,
        })
    }

    /// A cursor that was declared `BINARY` stays so, unless the client says otherwise.
    fn formats_of(&self, command: &Command, asked: &Formats) -> Formats {
        match command {
            Command::Fetch { name, .. } if asked.is_unsaid() => {
                self.portals.get(name).map(|it| it.formats.clone()).unwrap_or_default()
            }
            _ => asked.clone(),
        }
    }

    /// Starts `portal` if it has rows of its own, and has not been started.
    fn start_rows(&mut self, portal: &mut Portal) -> Result<()> {
        let prepared = &portal.prepared;
        self.check_usable(prepared)?;
        let rows = match &prepared.command {
            _ if portal.rows.is_some() || prepared.sql.is_empty() => return Ok(()),
            Some(Command::Show(name)) => self.show(name.as_deref())?,
            Some(_) => return Ok(()),
            None if prepared.may_write
                && !matches!(self.description(prepared)?.effect, Effect::Rows(_)) =>
            {
                return Ok(());
            }
            None => self.read(&prepared.sql, &portal.parameters)?,
        };
        portal.rows = Some(rows);
        Ok(())
    }

    pub(super) fn rows_of<'p>(&mut self, portal: &'p mut Portal) -> Result<&'p mut Rows> {
        self.start_rows(portal)?;
        portal
            .rows
            .as_mut()
            .ok_or_else(|| Failure::new(failure::WRONG_STATE, "a cursor takes a query"))
    }

    /// This call of the database cannot write, whatever `sql` is.
    fn read(&mut self, sql: &str, parameters: &[Parameter]) -> Result<Rows> {
        let cancel = self.watch_anew()?;
        let answer = self.database.query_with(sql, parameters)?;
        self.pass_on_notices(&answer)?;
        Ok(Rows::new(answer, cancel, Encoder::new(self.clock.clone())))
    }

    fn show(&mut self, name: Option<&str>) -> Result<Rows> {
        let Some(name) = name else {
            return self
                .read("SELECT name, setting FROM pg_catalog.pg_settings ORDER BY name", &[]);
        };
        let value = self.settings.get(name)?.into();
        self.read(&format!("SELECT $1 AS {}", quote_name(settings::spelling(name))), &[value])
    }

    fn pass_on_notices(&mut self, answer: &Answer) -> Result<()> {
        answer.notices().iter().try_for_each(|notice| self.wire.notify(notice))
    }

    /// Runs `portal` until it has given `most` rows, or has ended.
    pub(super) fn run_portal(&mut self, portal: &mut Portal, most: u64) -> Result<()> {
        self.start_rows(portal)?;
        let prepared = portal.prepared.clone();
        let tag = match (&prepared.command, portal.rows.is_some()) {
            _ if prepared.sql.is_empty() => return self.wire.send(EmptyQueryResponse::new()),
            (command, true) => {
                let formats = portal.formats.clone();
                let sent = self.send_rows(portal, &prepared, most, Some(&formats))?;
                (sent < most).then(|| {
                    if command.is_some() { "SHOW".into() } else { format!("SELECT {sent}") }
                })
            }
            (Some(command @ Command::Fetch { name, rows, is_skipped }), _) => {
                let (left, formats) =
                    (rows - portal.given, self.formats_of(command, &portal.formats));
                let formats = Some(&formats).filter(|_| !is_skipped);
                let wanted = if *is_skipped { left } else { left.min(most) };
                let sent = self.with_portal(name, |session, cursor| {
                    session.send_rows(cursor, &prepared, wanted, formats)
                })?;
                portal.given += sent;
                (*is_skipped || sent < most)
                    .then(|| format!("{} {sent}", if *is_skipped { "MOVE" } else { "FETCH" }))
            }
            _ if std::mem::replace(&mut portal.is_done, true) => {
                return Err(Failure::new(failure::WRONG_STATE, "this portal has run already"));
            }
            (Some(command), _) => Some(self.obey(command, &portal.parameters)?.into()),
            (None, _) => Some(self.write(&prepared, &portal.parameters)?),
        };
        self.deadline = None;
        match tag {
            Some(tag) => self.wire.send(CommandComplete::new(tag)),
            None => self.wire.send(PortalSuspended::new()),
        }
    }

    /// The rows of `portal`, as the result of the statement `asking`.
    fn send_rows(
        &mut self,
        portal: &mut Portal,
        asking: &Prepared,
        most: u64,
        formats: Option<&Formats>,
    ) -> Result<u64> {
        let rows = self.rows_of(portal)?;
        if !asking.is_as_told(rows.answer.fields()) {
            return Err(match self.describe_anew(asking)?.effect {
                Effect::Rows(fields) if asking.is_as_told(&fields) => {
                    let problem =
                        "a parameter's value does not fit the type that it was described with";
                    Failure::new(failure::BAD_TEXT, problem)
                        .with_hint("cast it, as in $1::double precision")
                }
                _ => Failure::stale_plan(),
            });
        }
        self.watch(rows.cancel.clone());
        rows.send(most, formats, self.wire)
    }

    /// Returns the tag of its completion.
    fn write(&mut self, prepared: &Prepared, parameters: &[Parameter]) -> Result<String> {
        let verb = match self.description(prepared)?.effect {
            Effect::Insert => "INSERT 0",
            Effect::Delete => "DELETE",
            Effect::Update => "UPDATE",
            _ => return Err(Failure::unsupported("this statement")),
        };
        if !self.shared.options.write {
            let refusal = Failure::new(failure::READ_ONLY, "this server only reads");
            return Err(refusal.with_hint("start it with --write"));
        } else if self.settings.get("default_transaction_read_only")? == "on" {
            return Err(Failure::new(failure::READ_ONLY, "this connection is set to only read"));
        } else if self.transaction.is_some() {
            let refusal = "a write cannot run inside BEGIN, since ROLLBACK could not undo it";
            let hint = "turn on the client's autocommit; each statement is then its own commit";
            return Err(Failure::new(failure::IN_TRANSACTION, refusal).with_hint(hint));
        }
        self.watch_anew()?;
        let mut answer = self.database.execute_with(&prepared.sql, parameters, &|_| {})?;
        self.pass_on_notices(&answer)?;
        let count = answer.next().transpose()?.map(|batch| batch.value(0, 0).to_string());
        Ok(format!("{verb} {}", count.unwrap_or_default()))
    }
}
