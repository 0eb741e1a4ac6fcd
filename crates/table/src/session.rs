//! What the statements of one user share.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use bitsift_ingest::Progress;
use bitsift_query::{Cancel, Clock, Settings, SharedMemory};
use bitsift_value::{Error, Result};

use crate::Builder;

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
