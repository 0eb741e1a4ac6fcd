//! A statement that a client has prepared, and one that it has given values: a portal.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use bitsift_table::{
    Answer, Batch, Cancel, Description, Field, Parameter, PostgresType, is_change,
};
use pgwire::messages::data::{FieldDescription, RowDescription};

use super::command::Command;
use super::failure::{self, Failure, Result, without_nul};
use super::results::Encoder;
use super::wire::{Wire, violation};

pub(super) struct Prepared {
    /// Empty if there is no statement.
    pub sql: String,
    /// `None` if it is for the database.
    pub command: Option<Command>,
    pub may_write: bool,
    /// The types that the client has given its parameters.
    pub declared: Vec<u32>,
    pub description: OnceCell<Description>,
    /// The types of its columns, as the client was last told. It may not ask again.
    pub told: RefCell<Option<Vec<u32>>>,
}

impl Prepared {
    pub fn new(sql: String, declared: Vec<u32>) -> Result<Rc<Prepared>> {
        let (command, may_write) = (Command::parse(&sql)?, is_change(&sql));
        let (description, told) = Default::default();
        Ok(Prepared { sql, command, may_write, declared, description, told }.into())
    }

    /// The part that the database runs, if any.
    pub fn statement(&self) -> Option<&str> {
        match &self.command {
            None if !self.sql.is_empty() => Some(&self.sql),
            Some(Command::Declare { query, .. }) => Some(query),
            _ => None,
        }
    }

    pub fn has_told(&self, fields: &[Field]) {
        self.told.replace(Some(type_oids(fields).collect()));
    }

    /// A client would misread values of other types than it has been told.
    pub fn is_as_told(&self, fields: &[Field]) -> bool {
        self.told.borrow().as_ref().is_none_or(|told| type_oids(fields).eq(told.iter().copied()))
    }
}

fn type_oids(fields: &[Field]) -> impl Iterator<Item = u32> {
    fields.iter().map(|it| PostgresType::of(it.data_type).oid)
}

/// Whether each of several values is in binary: none says text for all, and one says it for all.
#[derive(Clone, Default)]
pub(super) struct Formats(Vec<bool>);

impl Formats {
    pub fn new(codes: &[i16]) -> Result<Formats> {
        let is_binary = |&code: &i16| match code {
            0 | 1 => Ok(code == 1),
            _ => Err(Failure::new(failure::BAD_SETTING, format!("there is no format {code}"))),
        };
        codes.iter().map(is_binary).collect::<Result<_>>().map(Formats)
    }

    pub fn check(&self, values: usize) -> Result<()> {
        match self.0.len() {
            codes if codes <= 1 || codes == values => Ok(()),
            codes => Err(violation(format!("there are {codes} formats for {values} values"))),
        }
    }

    pub fn is_unsaid(&self) -> bool {
        self.0.is_empty()
    }

    pub fn is_binary(&self, at: usize) -> bool {
        self.0.get(at).or(self.0.first()).is_some_and(|&it| it)
    }

    pub fn describe(&self, fields: &[Field]) -> Result<RowDescription> {
        self.check_columns(fields)?;
        let describe = |(at, field): (usize, &Field)| {
            let PostgresType { oid, size, modifier, .. } = PostgresType::of(field.data_type);
            FieldDescription::new(
                // Programs read `count(*)` by the name that Postgres gives it.
                if field.name == "count_star()" {
                    "count".into()
                } else {
                    without_nul(&field.name)
                },
                0,
                0,
                oid,
                size,
                modifier,
                self.is_binary(at).into(),
            )
        };
        Ok(RowDescription::new(fields.iter().enumerate().map(describe).collect()))
    }

    fn check_columns(&self, fields: &[Field]) -> Result<()> {
        if i16::try_from(fields.len()).is_err() {
            return Err(Failure::new(
                failure::PAST_LIMIT,
                format!("a result has at most {} columns", i16::MAX),
            ));
        }
        self.check(fields.len())
    }
}

pub(super) struct Portal {
    pub prepared: Rc<Prepared>,
    pub parameters: Vec<Parameter>,
    pub formats: Formats,
    /// Its result, once it has been started.
    pub rows: Option<Rows>,
    /// The rows that it has given, and whether it has done all that it does.
    pub given: u64,
    pub is_done: bool,
    /// Whether it outlasts its transaction.
    pub is_held: bool,
}

impl Portal {
    pub fn new(prepared: Rc<Prepared>, parameters: Vec<Parameter>, formats: Formats) -> Portal {
        Portal {
            prepared,
            parameters,
            formats,
            rows: None,
            given: 0,
            is_done: false,
            is_held: false,
        }
    }
}

/// The rows that are still to be sent. They are computed a batch at a time, as they are asked for.
pub(super) struct Rows {
    pub answer: Answer,
    pub cancel: Cancel,
    encoder: Encoder,
    /// The batch in hand, and its next row.
    current: Option<(Batch, usize)>,
}

impl Rows {
    pub fn new(answer: Answer, cancel: Cancel, encoder: Encoder) -> Rows {
        Rows { answer, cancel, encoder, current: None }
    }

    /// Sends up to `most` rows, or without `formats` only passes them. Returns how many.
    pub fn send(&mut self, most: u64, formats: Option<&Formats>, wire: &mut Wire) -> Result<u64> {
        /// So many rows go out between two looks at whether to stop.
        const STRIDE: usize = 1024;
        formats.iter().try_for_each(|it| it.check_columns(self.answer.fields()))?;
        let (mut sent, had_cut_a_time) = (0, self.encoder.has_cut_a_time);
        while sent < most {
            wire.peer.check()?;
            if self.current.as_ref().is_none_or(|(batch, next)| *next == batch.rows) {
                self.current = None;
                self.current = self.answer.next().transpose()?.map(|batch| (batch, 0));
            }
            let Some((batch, next)) = &mut self.current else { break };
            let count = (batch.rows - *next).min((most - sent).min(STRIDE as u64) as usize);
            for (row, formats) in (*next..*next + count).zip(formats.into_iter().cycle()) {
                wire.send_row(batch.columns.len(), |output| {
                    batch.columns.iter().enumerate().try_for_each(|(at, column)| {
                        self.encoder.write(
                            batch.value(row, at),
                            column.data_type,
                            formats.is_binary(at),
                            output,
                        )
                    })
                })?;
            }
            (*next, sent) = (*next + count, sent + count as u64);
        }
        if self.encoder.has_cut_a_time && !had_cut_a_time {
            wire.notify("Postgres has no nanoseconds, so times are cut at the microsecond; a cast to text keeps them")?;
        }
        Ok(sent)
    }
}
