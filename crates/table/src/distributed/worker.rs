//! A worker's part of a query, and the tables that it keeps open between those.

use std::ffi::OsString;

use bitsift_io::Kept;
use bitsift_query::{Settings, Split, Statement, prepare};
use bitsift_store::Table;
use bitsift_value::{Error, Result};

use super::recording::{Replay, Source, version};
use super::{RELEASE, Task};
use crate::Index;
use crate::session::Session;

/// Each holds its files, even once they have been removed.
const MOST_KEPT: usize = 32;

/// How often a part's rows are in memory at once.
const COPIES: u64 = 4;

/// Runs parts of any [`SharedQuery`](super::SharedQuery). Threads can share one.
#[derive(Default)]
pub struct Worker {
    /// By their paths and versions. The last was used last.
    tables: Kept<Vec<(Option<OsString>, u64, Table)>>,
}

impl Worker {
    /// Runs one of so many parts of a `round`, within `memory` bytes. `packed` has the query's
    /// [own tables](super::SharedQuery::own_tables).
    pub fn run(
        &self,
        task: &[u8],
        round: &[u8],
        packed: &[&[u8]],
        part: (usize, usize),
        memory: Option<u64>,
    ) -> Result<Vec<u8>> {
        let foreign = || Error::query("the workers have another release of bitsift");
        let task = postcard::from_bytes::<Task>(task).ok().filter(|it| it.release == RELEASE);
        let (task, mut packed) = (task.ok_or_else(foreign)?, packed.iter());
        let table = |source: &Source| match &source.path {
            Some(path) => self.kept(source, || Ok(Index::open(path)?.table)),
            None => {
                let bytes = packed.next().ok_or_else(|| Error::query("a table was not sent"))?;
                self.kept(source, || Table::unpack(bytes, &std::env::temp_dir()))
            }
        };
        let tables = task.catalog.sources.iter().map(table).collect::<Result<Vec<_>>>()?;
        let settings = Settings { memory, clock: task.clock, ..Session::default().settings()? };
        let catalog = Replay(&task.catalog, &tables);
        let Statement::Query(query) =
            prepare(&task.statement, &task.parameters, &catalog, &settings)?
        else {
            return Err(foreign());
        };
        let split = Split::of(query, &|it| task.catalog.is_stored(it, &tables), &settings)?;
        if split.fingerprint() != task.fingerprint {
            return Err(Error::query("a worker has made another plan than the caller"));
        }
        // Rows are copied on their way: here to be sent, and in the caller to be merged.
        let own = memory.unwrap_or_else(bitsift_io::default_memory);
        let most_bytes = own.min(task.memory / part.1.max(1) as u64) / COPIES;
        split.run_part(round, part, most_bytes, &settings)
    }

    /// The table of `source`, from an earlier task or else from `open`.
    fn kept(&self, source: &Source, open: impl FnOnce() -> Result<Table>) -> Result<Table> {
        let known = self.tables.write(|all| {
            let at = all.iter().position(|it| it.0 == source.path && it.1 == source.version)?;
            all[at..].rotate_left(1);
            all.last().map(|it| it.2.clone())
        });
        if let Some(table) = known.flatten() {
            return Ok(table);
        }
        let table = open()?;
        if version(&table) != source.version {
            return Err(Error::query("the index was changed while the query ran; run it again"));
        }
        self.tables.write(|all| {
            let is_earlier = |it: &mut (Option<OsString>, u64, Table)| {
                it.0 == source.path && (it.0.is_some() || it.1 == source.version)
            };
            let mut dropped = Vec::from_iter(all.extract_if(.., is_earlier));
            all.push((source.path.clone(), source.version, table.clone()));
            dropped.extend(all.drain(..all.len().saturating_sub(MOST_KEPT)));
            dropped
        });
        Ok(table)
    }
}
