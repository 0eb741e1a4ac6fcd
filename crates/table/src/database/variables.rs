use std::sync::Arc;

use super::Database;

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
