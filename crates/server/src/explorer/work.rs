//! Runs a request's statements on a thread of their own, for as long as they are wanted.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::response::Response;
use bitsift_table::{Cancel, Database, Effect, Error};

use super::Shared;
use super::reply::Refusal;
use crate::PATROL;

pub(super) type Job = dyn FnOnce(&Shared, Cancel) -> Result<Response, Refusal> + Send;

/// The HTTP server drops a request's future when its client leaves, or when it stops.
struct CancelOnDrop(Cancel);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

pub(super) async fn run(shared: Arc<Shared>, job: Box<Job>) -> Result<Response, Refusal> {
    let wanted = CancelOnDrop(Cancel::default());
    let (cancel, its_own) = (wanted.0.clone(), shared.clone());
    let mut working = tokio::task::spawn_blocking(move || job(&its_own, cancel));
    let mut spent = Duration::ZERO;
    loop {
        let began = Instant::now();
        if let Ok(ended) = tokio::time::timeout(PATROL, &mut working).await {
            return ended.map_err(|_| Refusal::internal("bitsift has met a fault of its own"))?;
        }
        // A file that takes longer than the limit to index could otherwise never be seen.
        if shared.options.indexing.progress().is_none() {
            spent += began.elapsed();
        }
        if let Some(limit) = shared.options.statement_timeout.filter(|it| spent > *it) {
            return Err(Refusal::bad_request(format!("stopped at the time limit of {limit:?}")));
        }
    }
}

/// What the page shows for the `error` that `sql` has met.
pub(super) fn explain(error: &Error, sql: &str, database: &Database) -> String {
    let writes =
        || database.describe(sql, &[]).is_ok_and(|it| !matches!(it.effect, Effect::Rows(_)));
    match error {
        Error::Query(_) if error.place().is_none() && writes() => {
            "the explorer only reads, and runs no INSERT, DELETE, UPDATE or SET".into()
        }
        _ => bitsift_io::remote::hide_secrets(&error.describe_in(sql)).into_owned(),
    }
}
