//! What the statements of one user share.

use std::collections::BTreeMap;
use std::sync::Arc;

use bitsift_query::{Cancel, Clock, Settings};
use bitsift_value::Result;

use crate::Database;

#[derive(Clone, Default)]
pub(crate) struct Session {
    pub memory: Option<u64>,
    pub temporary: Option<std::path::PathBuf>,
    /// What `SET TimeZone` has chosen.
    zone: Option<String>,
    pub cancel: Cancel,
    /// Whether `COPY` may replace what exists.
    pub replace: bool,
    /// Whether statements reach only the tables that they are given.
    pub is_confined: bool,
    /// By their names in lower case.
    pub variables: Arc<BTreeMap<String, String>>,
}

impl Session {
    /// For a statement that starts now.
    pub fn settings(&self) -> Result<Settings> {
        let now = Clock::current();
        let clock = match &self.zone {
            Some(zone) => now.in_zone(zone)?,
            None => now,
        };
        Ok(Settings {
            memory: self.memory,
            temporary: self.temporary.clone(),
            clock,
            cancel: self.cancel.clone(),
        })
    }

    pub fn set_zone(&mut self, name: &str) -> Result<()> {
        self.zone = Some(Clock::now().in_zone(name)?.zone_name());
        Ok(())
    }
}

impl Database {
    /// Sets what `current_setting(name)` and `pg_settings` give. It changes nothing else about how
    /// statements run. `database`, `session_authorization` and `pid` are also the values of
    /// `current_database()`, `current_user` and `pg_backend_pid()`.
    pub fn set_variable(&mut self, name: &str, value: &str) {
        Arc::make_mut(&mut self.session.variables).insert(name.to_ascii_lowercase(), value.into());
    }

    /// What [`set_variable`](Self::set_variable) has set, under a name in any letter case.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.session.variables.get(&name.to_ascii_lowercase()).map(String::as_str)
    }
}
