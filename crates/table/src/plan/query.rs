use bitsift_value::Field;

use super::{Aggregate, Predicate};
use crate::expr::Expr;

/// A statement with its names resolved and its types checked.
#[derive(Clone)]
pub(crate) struct Query {
    pub mode: Mode,
    pub filter: Predicate,
    pub grouping: Option<Grouping>,
    /// Without grouping these read columns of the table, as do those in `order`. With it, their
    /// columns are the keys followed by the aggregates.
    pub outputs: Vec<Expr>,
    pub order: Vec<SortKey>,
    pub offset: u64,
    pub limit: Option<u64>,
    /// The names and types of `outputs`.
    pub fields: Vec<Field>,
    /// What the user should know about how it was read.
    pub notices: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Run,
    Explain,
    Analyze,
    /// The rows are to be deleted, and the outputs, if there are any, added in their place.
    Edit,
}

#[derive(Clone, Default)]
pub(crate) struct Grouping {
    pub unnest: Option<Unnest>,
    /// With none, all rows are one group, even if there are no rows.
    pub keys: Vec<Expr>,
    pub aggregates: Vec<Aggregate>,
    /// Reads the keys and aggregates.
    pub having: Option<Expr>,
    /// Whether groups that give the same outputs are shown once.
    pub drops_repeats: bool,
}

/// Each row stands for one row for each element of `list`.
#[derive(Clone)]
pub(crate) struct Unnest {
    pub list: Expr,
    /// The part of `WHERE` that reads the element.
    pub condition: Expr,
}

#[derive(Clone, Debug)]
pub(crate) struct SortKey {
    pub expr: Expr,
    pub descending: bool,
    pub nulls_first: bool,
}

impl Query {
    /// How many rows from the start can be in the result.
    pub fn rows_wanted(&self) -> u64 {
        self.limit.map_or(u64::MAX, |limit| limit.saturating_add(self.offset))
    }
}

impl Query {
    /// The number of rows that meet `condition`.
    pub fn count(condition: &Expr) -> crate::Result<Query> {
        Ok(Query {
            mode: Mode::Run,
            filter: Predicate::of(condition, true)?,
            grouping: Some(Grouping {
                aggregates: vec![Aggregate::COUNT_ROWS],
                ..Grouping::default()
            }),
            outputs: vec![Expr::column(0, crate::DataType::BigInt)],
            order: Vec::new(),
            offset: 0,
            limit: None,
            fields: vec![Field { name: "count".into(), data_type: crate::DataType::BigInt }],
            notices: Vec::new(),
        })
    }

    /// The columns of the table whose values an `output` is computed from.
    pub fn sources(&self, output: &Expr) -> Vec<usize> {
        let (mut own, mut sources) = (Vec::new(), Vec::new());
        output.list_columns(&mut own);
        let Some(Grouping { keys, aggregates, .. }) = &self.grouping else { return own };
        let read =
            |at: usize| keys.get(at).or_else(|| aggregates[at - keys.len()].argument.as_ref());
        own.into_iter().filter_map(read).for_each(|it| it.list_columns(&mut sources));
        sources
    }
}

impl Grouping {
    /// Whether it only asks how many rows pass.
    pub fn is_one_count(&self) -> bool {
        self.keys.is_empty() && self.unnest.is_none() && self.only_counts_rows()
    }

    /// Whether every aggregate is `count(*)`.
    pub fn only_counts_rows(&self) -> bool {
        self.aggregates.iter().all(|it| *it == Aggregate::COUNT_ROWS)
    }
}
