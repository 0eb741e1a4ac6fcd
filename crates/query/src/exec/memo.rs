//! Expressions over a join's held side, computed once for each held row and not for each pair.

use std::sync::{Arc, Mutex};

use bitsift_value::{Batch, Column};

use super::chunk::within_part;
use crate::expr::{Expr, evaluate};

/// These bound its memory, which is not claimed.
const MOST_ROWS: usize = 1 << 17;
const MOST_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(super) struct Memo(Mutex<Known>);

#[derive(Default)]
struct Known {
    exprs: foldhash::HashMap<Expr, State>,
    bytes: usize,
}

enum State {
    /// It is computed once as many rows have been asked for as that takes.
    Asked(usize),
    /// `None` if it fails for some row, which may have no partner.
    Computed(Option<Arc<Column>>),
}

impl Memo {
    /// The values of `call` for all rows of `held`, of which so many more have been `asked` for.
    pub fn values(&self, call: &Expr, held: &Batch, asked: usize) -> Option<Arc<Column>> {
        let mut known = self.0.lock().ok().filter(|_| held.rows <= MOST_ROWS)?;
        let Known { exprs, bytes } = &mut *known;
        let state = exprs.entry(call.clone()).or_insert(State::Asked(0));
        if let State::Asked(rows) = state {
            *rows += asked;
            if *rows >= held.rows && *bytes < MOST_BYTES {
                let (local, mut all) = (call.map_columns(&within_part), held);
                let values = evaluate(&local, &mut all, &Vec::from_iter(0..held.rows as u32)).ok();
                *bytes += values.as_ref().map_or(0, Column::memory);
                *state = State::Computed(values.map(Arc::new));
            }
        }
        if let State::Computed(values) = state { values.clone() } else { None }
    }
}
