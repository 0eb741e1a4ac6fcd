//! What the statements of one user share.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use bitsift_ingest::Progress;
use bitsift_query::{Cancel, Clock, Settings, SharedMemory};
use bitsift_value::{Error, Result};

use crate::{Builder, Database};

#[derive(Clone, Default)]
pub(crate) struct Session {
    pub memory: Option<u64>,
    pub shared: Option<SharedMemory>,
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
            shared: self.shared.clone(),
            temporary: self.temporary.clone(),
            clock,
            cancel: self.cancel.clone(),
        })
    }

    /// Runs `work` with `builder`, under this session's memory and cancellation. Where memory is shared,
    /// it has threads of its own, which no query needs, and waits for its share unless it `is_small`.
    pub fn build<T: Send>(
        &self,
        builder: Builder,
        is_small: bool,
        work: impl FnOnce(&Builder) -> Result<T> + Send,
    ) -> Result<T> {
        let (cancel, own) = (&self.cancel, builder.observer);
        let observer = |progress: Progress| match cancel.check() {
            Err(Error::Interrupted) => ControlFlow::Break(()),
            _ => own.map_or(ControlFlow::Continue(()), |own| own(progress)),
        };
        let memory = builder.memory.or(self.memory);
        let mut builder = Builder { memory, observer: Some(&observer), ..builder };
        let Some(shared) = &self.shared else { return work(&builder) };
        builder.memory = Some(shared.build_bytes().min(memory.unwrap_or(u64::MAX)));
        let _lease = (!is_small).then(|| shared.lease_for_build(cancel)).transpose()?;
        let pool = rayon::ThreadPoolBuilder::new().num_threads(rayon::current_num_threads());
        let pool = pool.build();
        let pool = pool.map_err(|it| Error::query(format!("no thread could be started: {it}")))?;
        pool.install(|| work(&builder))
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
