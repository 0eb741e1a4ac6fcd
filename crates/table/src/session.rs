//! What the statements of one user share.

use bitsift_query::{Cancel, Clock, Settings};
use bitsift_value::Result;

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
