//! The versions of tables that pages show. A page keeps answers from one request to the next, so its
//! table must stay the same while the files change.

use std::collections::VecDeque;
use std::sync::Mutex;

use bitsift_table::{Cancel, Database, Error};
use serde::Deserialize;

use super::Shared;
use super::reply::Refusal;
use crate::{locked, random_secret};

/// Each may keep files on the disk that are otherwise gone.
const MOST_KEPT: usize = 8;

/// Without a table, a request sees the latest version of each.
#[derive(Deserialize)]
pub(super) struct Wanted {
    table: Option<String>,
    /// From an earlier reply. If it is not kept, the latest one takes its place under a new name.
    pub version: Option<String>,
}

/// The one that has gone unused longest comes first.
#[derive(Default)]
pub(super) struct Versions(Mutex<VecDeque<Version>>);

struct Version {
    name: String,
    table: String,
    database: Database,
}

impl Wanted {
    /// The database for a request that `cancel` stops, and the name of its table's version.
    pub fn open(
        self,
        shared: &Shared,
        cancel: Cancel,
    ) -> Result<(Database, Option<String>), Refusal> {
        let latest = || {
            let mut latest = shared.database.clone().with_cancel(cancel.clone());
            latest.refresh().map(|()| latest)
        };
        let refused = |error: Error| Refusal::bad_request(error.to_string());
        let Some(table) = self.table else { return Ok((latest().map_err(refused)?, None)) };
        let mut kept = locked(&shared.versions.0);
        let is_wanted = |it: &Version| it.table == table && Some(&it.name) == self.version.as_ref();
        let version = match kept.iter().position(is_wanted).and_then(|at| kept.remove(at)) {
            Some(version) => version,
            None => {
                // Indexing may take long, and other requests must not wait for it.
                drop(kept);
                let database = latest().and_then(|it| it.pinned(&table)).map_err(refused)?;
                let name = random_secret().map_err(Refusal::internal)?;
                kept = locked(&shared.versions.0);
                Version { name, table, database }
            }
        };
        let opened = (version.database.clone().with_cancel(cancel), Some(version.name.clone()));
        if kept.len() == MOST_KEPT {
            kept.pop_front();
        }
        kept.push_back(version);
        Ok(opened)
    }
}
