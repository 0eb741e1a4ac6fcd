//! One client's conversation, from its login on.

mod commands;
mod extended;
mod run;
mod transaction;

use std::collections::HashMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use bitsift_table::{Cancel, Clock, Database, statements};
use pgwire::messages::PgWireFrontendMessage as Received;
use pgwire::messages::response::ReadyForQuery;
use pgwire::messages::startup::{BackendKeyData, ParameterStatus, SecretKey, Startup};

use self::transaction::Transaction;
use super::Shared;
use super::failure::{self, Failure, Result, without_nul};
use super::portal::{Formats, Portal, Prepared};
use super::settings::{self, Settings};
use super::wire::{Wire, violation};

pub(super) struct Session<'a, 'w> {
    wire: &'a mut Wire<'w>,
    shared: &'a Shared,
    database: Database,
    /// As they are, as they were at the start, and as the database and the client know them.
    settings: Settings,
    first_settings: Settings,
    applied: Settings,
    /// It has the time zone that is set.
    clock: Clock,
    time_limit: Option<Duration>,
    /// How long a client may be silent inside a transaction.
    idle_limit: Option<Duration>,
    /// That of the statement which is running, though it may take several messages.
    deadline: Option<Instant>,
    transaction: Option<Transaction>,
    /// The unnamed ones are under the empty name.
    statements: HashMap<String, Rc<Prepared>>,
    portals: HashMap<String, Portal>,
}

impl<'a, 'w> Session<'a, 'w> {
    pub fn start(wire: &'a mut Wire<'w>, shared: &'a Shared, startup: &Startup) -> Result<Self> {
        let (user, peer) = (startup.parameters.get("user").map_or("", String::as_str), wire.peer);
        let read_only = if shared.options.write { "off" } else { "on" };
        let mut settings = Settings::new(&[
            ("session_authorization", user),
            ("database", startup.parameters.get("database").map_or(user, String::as_str)),
            ("pid", &peer.id.to_string()),
            ("max_connections", &shared.options.max_connections.to_string()),
            ("default_transaction_read_only", read_only),
            ("transaction_read_only", read_only),
        ]);
        for (name, value) in settings::at_startup(&startup.parameters)? {
            settings.set(&name, &value)?;
        }
        let (applied, time_limit, deadline, transaction, statements, portals) = Default::default();
        let mut session = Session {
            wire,
            shared,
            database: shared.database.clone(),
            first_settings: settings.clone(),
            settings,
            applied,
            clock: Clock::now(),
            time_limit,
            idle_limit: None,
            deadline,
            transaction,
            statements,
            portals,
        };
        session.apply_settings()?;
        session.wire.send(BackendKeyData::new(peer.id, SecretKey::I32(peer.secret)))?;
        session.be_ready()?;
        Ok(session)
    }

    /// An error ends the connection.
    pub fn run(mut self) -> Result<()> {
        // After an error in the extended protocol, all is ignored up to the next Sync.
        let mut is_skipping = false;
        loop {
            let (outcome, is_simple) = match self.wire.receive()? {
                Ok(Received::Terminate(_)) => return Ok(()),
                Ok(Received::Sync(_)) => {
                    is_skipping = false;
                    (Ok(()), true)
                }
                _ if is_skipping => continue,
                Ok(Received::Query(query)) => (self.query(&query.query), true),
                Ok(Received::Parse(parse)) => (self.parse(parse), false),
                Ok(Received::Bind(bind)) => (self.bind(bind), false),
                Ok(Received::Describe(describe)) => (self.describe(describe), false),
                Ok(Received::Execute(execute)) => (self.execute(execute), false),
                Ok(Received::Close(close)) => (self.close(close), false),
                Ok(Received::Flush(_)) => (self.wire.flush(), false),
                // They may still be on their way after a COPY that was refused.
                Ok(Received::CopyData(_) | Received::CopyDone(_) | Received::CopyFail(_)) => {
                    continue;
                }
                Ok(_) => return Err(violation("a message is out of place")),
                Err((kind, failure)) => (Err(failure), kind == b'Q'),
            };
            if let Err(failure) = outcome {
                self.fail(failure)?;
                is_skipping = !is_simple;
            }
            if is_simple {
                self.be_ready()?;
                if self.shared.peers.are_closing() {
                    return Err(Failure::shutdown());
                }
            }
        }
    }

    /// The simple protocol: several statements, up to the first that fails.
    fn query(&mut self, text: &str) -> Result<()> {
        self.statements.remove("");
        self.portals.remove("");
        let mut statements = statements(text);
        let first = statements.next().unwrap_or_default();
        for (at, range) in [first].into_iter().chain(statements).enumerate() {
            if at > 0 {
                // Commands do not look for a cancellation themselves.
                self.watch(Cancel::default());
                self.wire.peer.check()?;
            }
            let (before, sql) = (&text[..range.start], &text[range]);
            let mut portal =
                Portal::new(Prepared::new(sql.into(), Vec::new())?, Vec::new(), Formats::default());
            let ran = self
                .describe_rows(&mut portal)
                .and_then(|_| self.run_portal(&mut portal, u64::MAX));
            ran.map_err(|it| it.within(before, sql))?;
        }
        Ok(())
    }

    fn fail(&mut self, mut failure: Failure) -> Result<()> {
        if failure.is_lost() || failure.code == failure::SHUTDOWN {
            return Err(failure);
        } else if failure.code == failure::CANCELLED {
            failure = match (self.time_limit, self.deadline) {
                (Some(limit), Some(deadline)) if Instant::now() >= deadline => {
                    let problem = format!("the statement has passed its timeout of {limit:?}");
                    Failure::new(failure::CANCELLED, problem)
                }
                _ => Failure::new(failure::CANCELLED, "the statement was cancelled"),
            };
        }
        self.transaction.iter_mut().for_each(Transaction::fail);
        self.wire.send(failure.response("ERROR"))
    }

    fn be_ready(&mut self) -> Result<()> {
        if self.transaction.is_none() {
            self.portals.retain(|_, portal| portal.is_held);
        }
        self.deadline = None;
        self.wire.send(ReadyForQuery::new(Transaction::status(self.transaction.as_ref())))?;
        self.wire.flush()?;
        let patience = self.idle_limit.filter(|_| self.transaction.is_some());
        self.wire.peer.be_ready(patience.and_then(|it| Instant::now().checked_add(it)));
        Ok(())
    }

    /// Lets the database and the client know of the settings that have changed.
    fn apply_settings(&mut self) -> Result<()> {
        if self.settings.is_copy_of(&self.applied) {
            return Ok(());
        }
        for (name, value) in self.settings.changes(&self.applied) {
            self.database.set_variable(name, value);
            if name == "timezone" {
                self.database.set_time_zone(&settings::zone(value))?;
                self.clock = self.clock.in_zone(&settings::zone(value))?;
            } else if name == "idle_in_transaction_session_timeout" {
                self.idle_limit = settings::duration(value).filter(|it| !it.is_zero());
            } else if name == "statement_timeout" {
                // A client may shorten the server's limit, but not lift it.
                let own = settings::duration(value).filter(|it| !it.is_zero());
                self.time_limit =
                    own.into_iter().chain(self.shared.options.statement_timeout).min();
            }
            if settings::is_reported(name) {
                self.wire.send(ParameterStatus::new(
                    settings::spelling(name).into(),
                    without_nul(value),
                ))?;
            }
        }
        self.applied = self.settings.clone();
        Ok(())
    }

    /// From now on, `cancel` is pulled if the client asks for that or goes away, or time runs out.
    fn watch(&mut self, cancel: Cancel) {
        self.deadline = self.deadline.or_else(|| Instant::now().checked_add(self.time_limit?));
        self.wire.peer.work(cancel, self.deadline);
    }

    /// The same for a call of the database that is to come.
    fn watch_anew(&mut self) -> Result<Cancel> {
        if self.shared.peers.are_closing() {
            return Err(Failure::shutdown());
        }
        let cancel = Cancel::default();
        self.database.set_cancel(cancel.clone());
        self.watch(cancel.clone());
        Ok(cancel)
    }
}
