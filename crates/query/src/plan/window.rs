use bitsift_value::DataType;

use super::{Aggregate, SortKey};
use crate::expr::Expr;

/// What `OVER` says, but for the frame.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Window {
    pub partition: Vec<Expr>,
    pub order: Vec<SortKey>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum WindowFunction {
    RowNumber,
    Rank,
    DenseRank,
    PercentRank,
    CumeDist,
    Ntile(Expr),
    /// The value so many rows later, or earlier if that is negative: `lead` and `lag`.
    Shift {
        value: Expr,
        rows: Expr,
        otherwise: Expr,
        skips_nulls: bool,
    },
    /// The value at a place in the frame, from 1, counted from its end if `from_end`.
    Nth {
        value: Expr,
        place: Expr,
        from_end: bool,
        skips_nulls: bool,
        frame: Frame,
    },
    Aggregate(Aggregate, Frame),
}

/// The rows of its partition that a function sees from one row.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Frame {
    pub unit: FrameUnit,
    pub start: Bound,
    pub end: Bound,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum FrameUnit {
    Rows,
    /// Runs of *peers*: rows that the order does not tell apart.
    Peers,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Bound {
    Unbounded,
    /// So many units after the current one, or before it.
    Offset(i64),
    /// For `RANGE`: where the order's `key` reaches the value that `edge` has in the current row.
    Value {
        key: Expr,
        edge: Expr,
    },
}

macro_rules! function_exprs {
    ($function:expr, $exprs:ident, $($borrow:tt)*) => {{
        let (mut exprs, frame) = match $function {
            WindowFunction::Ntile(count) => (vec![count], None),
            WindowFunction::Shift { value, rows, otherwise, .. } => (vec![value, rows, otherwise], None),
            WindowFunction::Nth { value, place, frame, .. } => (vec![value, place], Some(frame)),
            WindowFunction::Aggregate(aggregate, frame) => (aggregate.$exprs().collect(), Some(frame)),
            _ => (Vec::new(), None),
        };
        for bound in frame.into_iter().flat_map(|it| [$($borrow)* it.start, $($borrow)* it.end]) {
            if let Bound::Value { key, edge } = bound {
                exprs.extend([key, edge]);
            }
        }
        exprs
    }};
}

impl WindowFunction {
    pub fn data_type(&self) -> DataType {
        match self {
            WindowFunction::PercentRank | WindowFunction::CumeDist => DataType::Double,
            WindowFunction::Shift { value, .. } | WindowFunction::Nth { value, .. } => {
                value.data_type
            }
            WindowFunction::Aggregate(aggregate, _) => aggregate.data_type(),
            _ => DataType::BigInt,
        }
    }

    /// The expressions whose values it hands on.
    pub fn picked(&self) -> Vec<&Expr> {
        match self {
            WindowFunction::Shift { value, otherwise, .. } => vec![value, otherwise],
            WindowFunction::Nth { value, .. } => vec![value],
            WindowFunction::Aggregate(aggregate, _) => Vec::from_iter(aggregate.picked()),
            _ => Vec::new(),
        }
    }

    pub fn exprs(&self) -> Vec<&Expr> {
        function_exprs!(self, exprs, &)
    }

    pub fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        function_exprs!(self, exprs_mut, &mut)
    }

    pub fn describe(&self, name: &dyn Fn(usize) -> String) -> String {
        match self {
            WindowFunction::RowNumber => "row_number()".into(),
            WindowFunction::Rank => "rank()".into(),
            WindowFunction::DenseRank => "dense_rank()".into(),
            WindowFunction::PercentRank => "percent_rank()".into(),
            WindowFunction::CumeDist => "cume_dist()".into(),
            WindowFunction::Ntile(count) => format!("ntile({})", count.describe(name)),
            WindowFunction::Shift { value, rows, .. } => {
                format!("lead({}, {})", value.describe(name), rows.describe(name))
            }
            WindowFunction::Nth { value, .. } => format!("nth_value({})", value.describe(name)),
            WindowFunction::Aggregate(aggregate, _) => aggregate.describe(name),
        }
    }
}

impl Window {
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.partition.iter().chain(self.order.iter().map(|key| &key.expr))
    }

    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        self.partition.iter_mut().chain(self.order.iter_mut().map(|key| &mut key.expr))
    }
}
