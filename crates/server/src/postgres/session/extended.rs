//! The messages of the extended protocol.

use std::rc::Rc;

use bitsift_table::{DataType, Description, Effect, Parameter, PostgresType, statements};
use bitsift_value::excerpt;
use pgwire::messages::data::{NoData, ParameterDescription};
use pgwire::messages::extendedquery::{
    Bind, BindComplete, Close, CloseComplete, Describe, Execute, MESSAGE_TYPE_BYTE_BIND, Parse,
    ParseComplete, TARGET_TYPE_BYTE_PORTAL, TARGET_TYPE_BYTE_STATEMENT,
};

use super::Session;
use crate::postgres::failure::{self, Failure, Result};
use crate::postgres::parameters;
use crate::postgres::portal::{Formats, Portal, Prepared};
use crate::postgres::wire::violation;

/// What one connection may keep. Together, its statements may be as long as this many messages.
const MOST_STATEMENTS: usize = 10_000;
const MOST_PORTALS: usize = 100;
const MOST_PARAMETER_BYTES: usize = 128 << 20;
const MESSAGES_OF_STATEMENTS: usize = 2;

impl Session<'_, '_> {
    pub(super) fn parse(&mut self, Parse { name, query, type_oids, .. }: Parse) -> Result<()> {
        let (name, mut statements) = (name.unwrap_or_default(), statements(&query));
        let end = statements.next().map_or(0, |it| it.end);
        self.statements.remove("");
        if statements.next().is_some() {
            return Err(Failure::new(failure::SYNTAX, "a prepared statement cannot be several"));
        }
        let prepared = Prepared::new(query[..end].into(), type_oids)?;
        self.check_usable(&prepared)?;
        if !name.is_empty() {
            self.check_room(&name, &prepared)?;
        }
        // One that is about to run shows its errors then, and those that are not about names may depend on the values.
        if !(name.is_empty() && self.wire.next_is(MESSAGE_TYPE_BYTE_BIND))
            && let Err(failure) = self.description(&prepared)
            && failure.is_about_names()
        {
            return Err(failure.within("", &prepared.sql));
        }
        self.statements.insert(name, prepared);
        self.wire.send(ParseComplete::new())
    }

    fn check_room(&self, name: &str, prepared: &Prepared) -> Result<()> {
        let size = |name: &str, it: &Prepared| name.len() + it.sql.len() + 4 * it.declared.len();
        let bytes =
            size(name, prepared) + self.statements.iter().map(|it| size(it.0, it.1)).sum::<usize>();
        let most_bytes = self.shared.options.max_message.saturating_mul(MESSAGES_OF_STATEMENTS);
        if self.statements.contains_key(name) {
            Err(Failure::new(
                failure::DUPLICATE_STATEMENT,
                format!("there is a statement {} already", excerpt(name)),
            ))
        } else if self.statements.len() >= MOST_STATEMENTS || bytes > most_bytes {
            let problem = format!(
                "a connection keeps at most {MOST_STATEMENTS} statements, of {most_bytes} bytes in all"
            );
            Err(Failure::new(failure::PAST_LIMIT, problem).with_hint("DEALLOCATE ALL frees them"))
        } else {
            Ok(())
        }
    }

    /// What the database's part of `prepared` takes and gives, as it was when first asked.
    pub(super) fn description<'p>(&mut self, prepared: &'p Prepared) -> Result<&'p Description> {
        if let Some(known) = prepared.description.get() {
            return Ok(known);
        }
        let described = self.describe_anew(prepared)?;
        Ok(prepared.description.get_or_init(|| described))
    }

    pub(super) fn describe_anew(&mut self, prepared: &Prepared) -> Result<Description> {
        let declared: Vec<_> =
            prepared.declared.iter().map(|&oid| parameters::data_type(oid)).collect();
        let Some(statement) = prepared.statement() else {
            let parameters = declared.iter().map(|it| it.unwrap_or(DataType::Text)).collect();
            return Ok(Description { parameters, effect: Effect::Set });
        };
        self.watch_anew()?;
        Ok(self.database.describe(statement, &declared)?)
    }

    pub(super) fn bind(&mut self, bind: Bind) -> Result<()> {
        let prepared = self.prepared(bind.statement_name)?;
        self.check_usable(&prepared)?;
        let formats = Formats::new(&bind.parameter_format_codes)?;
        let (given, declared) = (bind.parameters.len(), &prepared.declared);
        formats.check(given)?;
        let is_open = |at: usize| declared.get(at).is_none_or(|&oid| parameters::is_open(oid));
        let is_lacking = given == 0 && prepared.sql.contains('$');
        // If the statement is wrong, its texts will do to find that out.
        let inferred =
            match (is_lacking || (0..given).any(is_open)).then(|| self.description(&prepared)) {
                Some(Err(failure))
                    if failure.code == failure::CANCELLED
                        || (0..given).any(|at| is_open(at) && formats.is_binary(at)) =>
                {
                    return Err(failure);
                }
                _ => prepared.description.get().map(|it| &it.parameters[..]),
            };
        let needed = inferred.map_or(declared.len().max(given), <[_]>::len);
        if needed != given {
            return Err(violation(format!(
                "the statement takes {needed} parameters, and has got {given}"
            )));
        }
        let read = |(at, bytes): (usize, &Option<bytes::Bytes>)| {
            let (bytes, is_binary) = (bytes.as_deref(), formats.is_binary(at));
            match is_open(at) {
                true => parameters::read_open(
                    bytes,
                    inferred.map_or(DataType::Text, |it| it[at]),
                    is_binary,
                ),
                false => parameters::read(bytes, declared[at], is_binary),
            }
        };
        let name = bind.portal_name.unwrap_or_default();
        let others = self.portals.iter().filter(|it| !it.0.is_empty() || !name.is_empty());
        let mut held: usize = others.flat_map(|it| &it.1.parameters).map(Parameter::bytes).sum();
        let count = |value: Result<Parameter>| {
            held += value.as_ref().map_or(0, Parameter::bytes);
            if held > MOST_PARAMETER_BYTES {
                let problem = format!(
                    "a connection's parameters take over {} MiB",
                    MOST_PARAMETER_BYTES >> 20
                );
                return Err(Failure::new(failure::PAST_LIMIT, problem));
            }
            value
        };
        let values =
            bind.parameters.iter().enumerate().map(read).map(count).collect::<Result<_>>()?;
        let portal =
            Portal::new(prepared.clone(), values, Formats::new(&bind.result_column_format_codes)?);
        self.add_portal(name, portal)?;
        self.wire.send(BindComplete::new())
    }

    pub(super) fn add_portal(&mut self, name: String, portal: Portal) -> Result<()> {
        if !name.is_empty() && self.portals.contains_key(&name) {
            return Err(Failure::new(
                failure::DUPLICATE_PORTAL,
                format!("there is a cursor {} already", excerpt(&name)),
            ));
        } else if !name.is_empty() && self.portals.len() >= MOST_PORTALS {
            return Err(Failure::new(
                failure::PAST_LIMIT,
                format!("a connection has at most {MOST_PORTALS} open cursors"),
            ));
        }
        self.portals.insert(name, portal);
        Ok(())
    }

    pub(super) fn describe(&mut self, Describe { target_type, name, .. }: Describe) -> Result<()> {
        let has_rows = match target_type {
            TARGET_TYPE_BYTE_PORTAL => {
                self.with_portal(&name.unwrap_or_default(), Session::describe_rows)?
            }
            TARGET_TYPE_BYTE_STATEMENT => {
                let prepared = self.prepared(name)?;
                self.describe_statement(&prepared).map_err(|it| it.within("", &prepared.sql))?
            }
            _ => return Err(violation("only a statement or a portal can be described")),
        };
        if has_rows { Ok(()) } else { self.wire.send(NoData::new()) }
    }

    /// Returns whether it has rows.
    fn describe_statement(&mut self, prepared: &Prepared) -> Result<bool> {
        self.check_usable(prepared)?;
        let Description { parameters, effect } = self.description(prepared)?;
        let oid = |(at, &data_type)| {
            let declared: Option<&u32> = prepared.declared.get(at);
            declared
                .copied()
                .filter(|&it| !parameters::is_open(it))
                .unwrap_or(PostgresType::of(data_type).oid)
        };
        let oids = parameters.iter().enumerate().map(oid).collect();
        let fields = match (&prepared.command, effect) {
            (Some(command), _) => self.fields_of(command)?,
            (None, Effect::Rows(fields)) => Some(fields.clone()),
            _ => None,
        };
        self.wire.send(ParameterDescription::new(oids))?;
        self.tell_fields(prepared, fields.as_deref(), &Formats::default())
    }

    pub(super) fn execute(&mut self, Execute { name, max_rows, .. }: Execute) -> Result<()> {
        let most = u64::try_from(max_rows).ok().filter(|&it| it > 0).unwrap_or(u64::MAX);
        self.with_portal(&name.unwrap_or_default(), |session, portal| {
            session.run_portal(portal, most)
        })
    }

    pub(super) fn close(&mut self, Close { target_type, name, .. }: Close) -> Result<()> {
        match target_type {
            TARGET_TYPE_BYTE_PORTAL => drop(self.portals.remove(&name.unwrap_or_default())),
            TARGET_TYPE_BYTE_STATEMENT => drop(self.statements.remove(&name.unwrap_or_default())),
            _ => return Err(violation("only a statement or a portal can be closed")),
        }
        self.wire.send(CloseComplete::new())
    }

    fn prepared(&self, name: Option<String>) -> Result<Rc<Prepared>> {
        let name = name.unwrap_or_default();
        self.statements.get(&name).cloned().ok_or_else(|| Failure::no_statement(&name))
    }

    /// A portal that fails is gone, since its rows could not go on from where they were.
    pub(super) fn with_portal<T>(
        &mut self,
        name: &str,
        act: impl FnOnce(&mut Self, &mut Portal) -> Result<T>,
    ) -> Result<T> {
        let (name, mut portal) =
            self.portals.remove_entry(name).ok_or_else(|| Failure::no_portal(name))?;
        let outcome = act(self, &mut portal).map_err(|it| it.within("", &portal.prepared.sql))?;
        self.portals.insert(name, portal);
        Ok(outcome)
    }
}
