//! What `current_setting` and `pg_settings` show.

use std::collections::BTreeMap;

use super::System;
use crate::Clock;

/// These hold unless the session has set others.
const DEFAULTS: &[(&str, &str)] = &[
    ("application_name", ""),
    ("client_encoding", "UTF8"),
    ("database", "bitsift"),
    ("datestyle", "ISO, MDY"),
    ("default_table_access_method", "bitsift"),
    ("integer_datetimes", "on"),
    ("max_identifier_length", "63"),
    ("max_index_keys", "32"),
    ("search_path", "\"$user\", public"),
    ("server_encoding", "UTF8"),
    ("session_authorization", "bitsift"),
    ("standard_conforming_strings", "on"),
];

impl System<'_> {
    pub(super) fn settings(&self) -> BTreeMap<String, String> {
        let defaults = DEFAULTS.iter().map(|&(name, value)| (name.into(), value.into()));
        let zone = ("timezone".into(), Clock::current().zone_name());
        defaults.chain(self.catalog.variables()).chain([zone]).collect()
    }

    pub(super) fn setting(&self, name: &str) -> Option<String> {
        self.settings().remove(name)
    }

    pub fn database(&self) -> String {
        self.setting("database").unwrap_or_default()
    }

    pub(super) fn user(&self) -> String {
        self.setting("session_authorization").unwrap_or_default()
    }
}
