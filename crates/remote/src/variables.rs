//! The environment variables of one service.

use std::collections::BTreeMap;

use crate::fault::Fault;

/// Values that have several lines by right.
const MULTILINE: [&str; 2] = ["SERVICE_ACCOUNT_KEY", "CERTIFICATE"];

/// Those that are set and not empty.
pub struct Variables(BTreeMap<String, String>);

impl Variables {
    /// Those whose names start with one of `prefixes`.
    pub fn read(prefixes: &[&str]) -> Variables {
        let text = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        let is_wanted = |(name, value): &(String, String)| {
            !value.is_empty() && prefixes.iter().any(|prefix| name.starts_with(prefix))
        };
        Variables(text.filter(is_wanted).collect())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// The settings of `object_store` that they give. `aliases` has the usual names that it does
    /// not know, each with its own name for that. Its own names come last, and so win.
    pub fn settings<K: std::str::FromStr>(
        &self,
        aliases: &[(&str, &str)],
    ) -> Result<Vec<(K, &str)>, Fault> {
        let own = self.0.keys().map(|name| (name.as_str(), name.as_str()));
        let mut settings = Vec::new();
        for (name, key) in aliases.iter().copied().chain(own) {
            let (Some(value), Ok(key)) = (self.get(name), key.to_lowercase().parse()) else {
                continue;
            };
            if value.contains(char::is_control) && !MULTILINE.iter().any(|it| name.ends_with(it)) {
                return Err(Fault::Refused(format!(
                    "{name} has a line end or a control character"
                )));
            }
            settings.push((key, value));
        }
        Ok(settings)
    }
}

/// Whether a variable with this `value` is switched on.
pub fn is_on(value: Option<&str>) -> bool {
    let words = ["1", "true", "on", "yes", "y"];
    value.is_some_and(|value| words.iter().any(|word| value.eq_ignore_ascii_case(word)))
}
