//! What operators do once their [attempt](Runtime::attempt) in memory has failed.
//!
//! All use one method. Rows are dealt to [buckets] on disk by ranges of a key, which come from a sample.
//! A bucket then either fits in memory, or all its rows have the same key. Each is loaded when the next
//! operator asks for it, as a morsel of a [`Deferred`] source, so no result is held whole.
//!
//! Sizes depend only on the budget, so rows that spill come in the same order for any number of threads.

mod buckets;
mod groups;
mod join;
mod long_partition;
mod membership;
mod one_group;
mod pages;
mod quantile;
mod sort;
mod splitters;
mod spool;
mod window;

use bitsift_value::{Batch, Result};

pub(super) use self::buckets::Rows;
pub(super) use self::groups::{GroupOrder, groups, total};
pub(super) use self::sort::sort;
pub(super) use self::spool::Spool;
pub(super) use self::window::window;
use super::chunk::place;
use super::pipeline::{Pipeline, Source};
use crate::expr::Expr;
use crate::runtime::Runtime;

/// Takes a batch, and returns whether it wants more of the morsel.
type Emit<'a> = dyn FnMut(&Batch) -> Result<bool> + 'a;
type Morsel = Box<dyn Fn(&Runtime, &mut Emit) -> Result<()> + Send + Sync>;

/// Rows that are made from spill files, each time that their morsel is run.
#[derive(Default)]
pub(super) struct Deferred {
    morsels: Vec<Morsel>,
    /// About how many they are.
    pub rows: u64,
}

impl Deferred {
    /// Adds a morsel of about so many `rows`.
    pub fn push(
        &mut self,
        rows: u64,
        morsel: impl Fn(&Runtime, &mut Emit) -> Result<()> + Send + Sync + 'static,
    ) {
        self.rows += rows;
        self.morsels.push(Box::new(morsel));
    }

    /// The same for a morsel that is one batch.
    pub fn push_batch(
        &mut self,
        rows: u64,
        batch: impl Fn(&Runtime) -> Result<Batch> + Send + Sync + 'static,
    ) {
        self.push(rows, move |runtime, emit| emit(&batch(runtime)?).map(drop));
    }

    pub fn morsels(&self) -> usize {
        self.morsels.len()
    }

    pub fn run(&self, morsel: usize, runtime: &Runtime, emit: &mut Emit) -> Result<()> {
        self.morsels[morsel](&runtime.apart(), emit)
    }

    /// As a pipeline whose columns have no ids, and are read by [`column`].
    fn into_pipeline(self) -> Pipeline {
        Pipeline::new(Source::Deferred(self), [])
    }
}

/// Column `at` of a source that is no table, which has the type of `value`.
fn column(at: usize, value: &Expr) -> Expr {
    Expr::column(place(1, at), value.data_type)
}

/// The place of each of `values` in `columns`, which get those that they lack.
pub(super) fn places_in(columns: &mut Vec<Expr>, values: Vec<Expr>) -> Vec<usize> {
    let place = |value: Expr| {
        columns.iter().position(|it| *it == value && !value.is_volatile()).unwrap_or_else(|| {
            columns.push(value);
            columns.len() - 1
        })
    };
    values.into_iter().map(place).collect()
}
