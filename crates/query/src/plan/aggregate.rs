use bitsift_value::DataType;

use super::{ColumnId, SortKey};
use crate::bounds::Bounds;
use crate::expr::Expr;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Aggregate {
    pub measure: Measure,
    /// `None` for `count(*)`.
    pub argument: Option<Expr>,
    /// The other side of a covariance, or for a funnel a bit for each step that a row meets. For a
    /// quantile, a mode or a histogram, the number of rows that this one stands for.
    pub second: Option<Expr>,
    /// Whether each value counts once.
    pub distinct: bool,
    /// The condition of `FILTER`.
    pub filter: Option<Expr>,
    /// The order in which the values are taken, where that matters. Ties come as the rows do.
    pub order: Vec<SortKey>,
}

/// How an aggregate with many groups is run: in partitions, if its rows show that they are many.
#[derive(Clone, Copy)]
pub(crate) struct ManyGroups {
    /// If its one key lies within these, the partitions are ranges of that, and nothing is hashed.
    pub ids: Option<Bounds>,
    /// One more column, which orders the groups as their first rows are.
    pub rank: Option<ColumnId>,
    /// If so, other groups may be left out.
    pub leaders: Option<Leaders>,
}

/// The groups that a `LIMIT` keeps.
#[derive(Clone, Copy)]
pub(crate) struct Leaders {
    /// How many, with those of the `OFFSET`.
    pub groups: usize,
    /// The place among the aggregates of the count that they have the most of. Otherwise they are the first.
    pub by_count: Option<usize>,
    /// Whether something else than their first rows orders those with equal counts.
    pub has_other_keys: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Measure {
    Count,
    /// An estimate of the number of distinct hashes.
    Estimate,
    Sum,
    Avg,
    Min,
    Max,
    /// The value at `units / 10^scale` of the way up; if `continuous`, between its neighbours.
    Quantile {
        units: i128,
        scale: u8,
        continuous: bool,
    },
    /// Of a sample or of the whole population; its root is the standard deviation.
    Variance {
        of_sample: bool,
    },
    Covariance {
        of_sample: bool,
    },
    /// The state of a variance or a covariance, as bytes.
    Moments,
    /// The variance or the covariance of the rows that have those.
    Pooled {
        of_sample: bool,
    },
    /// The value that is `step` ranks above a quantile which is not continuous. It is always weighted.
    NearQuantile {
        units: i128,
        scale: u8,
        step: i8,
    },
    First,
    Last,
    List,
    /// The most frequent value, and of several the first.
    Mode,
    /// Each value with its count, as text.
    Histogram,
    /// How many steps the rows take in order, within `window` of the first. The argument is the time.
    Funnel {
        window: i128,
    },
}

impl Aggregate {
    pub const COUNT_ROWS: Aggregate = Aggregate {
        measure: Measure::Count,
        argument: None,
        second: None,
        distinct: false,
        filter: None,
        order: Vec::new(),
    };

    pub fn of(measure: Measure, argument: Expr) -> Aggregate {
        Aggregate { measure, argument: Some(argument), ..Aggregate::COUNT_ROWS }
    }

    pub fn argument_type(&self) -> DataType {
        self.argument.as_ref().map_or(DataType::BigInt, |argument| argument.data_type)
    }

    pub fn data_type(&self) -> DataType {
        use Measure::*;
        match (self.measure, self.argument_type()) {
            (Count | Estimate | Funnel { .. }, _) => DataType::BigInt,
            (Quantile { continuous: true, .. }, exact) if exact.scale().is_some() => {
                DataType::Double
            }
            (Min | Max | Quantile { .. } | NearQuantile { .. } | First | Last | Mode, argument) => {
                argument
            }
            (Sum, argument) if !argument.is_float() => {
                DataType::exact(argument.scale().unwrap_or(0))
            }
            (List, argument) => argument.list().unwrap_or(argument),
            (Histogram | Moments, _) => DataType::Text,
            _ => DataType::Double,
        }
    }

    /// Whether it is 0, and not NULL, over no rows.
    pub fn is_count(&self) -> bool {
        matches!(self.measure, Measure::Count | Measure::Estimate | Measure::Funnel { .. })
    }

    /// The argument, if the result is one of its values.
    pub fn picked(&self) -> Option<&Expr> {
        use Measure::*;
        self.argument.as_ref().filter(|_| matches!(self.measure, Min | Max | First | Last | Mode))
    }

    /// The argument of `count(DISTINCT ...)`.
    pub fn counted_once(&self) -> Option<&Expr> {
        self.argument.as_ref().filter(|_| self.distinct && self.measure == Measure::Count)
    }

    /// Whether the same rows in another order can give another value.
    pub fn depends_on_order(&self) -> bool {
        matches!(self.measure, Measure::First | Measure::Last | Measure::List | Measure::Mode)
    }

    /// Whether each row stands for as many as its `second` says.
    pub fn is_weighted(&self) -> bool {
        use Measure::*;
        self.second.is_some()
            && matches!(self.measure, Quantile { .. } | NearQuantile { .. } | Mode | Histogram)
    }

    /// Whether a group's state grows with its rows.
    pub fn keeps_values(&self) -> bool {
        use Measure::*;
        matches!(self.measure, Quantile { .. } | List | Mode | Histogram | Funnel { .. })
            || self.is_weighted()
            || self.distinct && matches!(self.measure, Count | Sum | Avg)
    }

    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        let order = self.order.iter().map(|key| &key.expr);
        self.argument.iter().chain(&self.second).chain(&self.filter).chain(order)
    }

    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        let order = self.order.iter_mut().map(|key| &mut key.expr);
        self.argument.iter_mut().chain(&mut self.second).chain(&mut self.filter).chain(order)
    }

    pub fn describe(&self, name: &dyn Fn(usize) -> String) -> String {
        let measure = match self.measure {
            Measure::Estimate => "approx_count_distinct".into(),
            Measure::Quantile { .. } => "quantile".into(),
            Measure::NearQuantile { .. } => "near_quantile".into(),
            Measure::Pooled { .. } => "pooled".into(),
            Measure::Variance { .. } => "variance".into(),
            Measure::Covariance { .. } => "covariance".into(),
            Measure::Funnel { .. } => "window_funnel".into(),
            plain => format!("{plain:?}").to_lowercase(),
        };
        let argument = self.argument.as_ref().map_or("*".into(), |it| it.describe(name));
        let argument = self
            .second
            .iter()
            .fold(argument, |first, it| format!("{first}, {}", it.describe(name)));
        let filter = self.filter.as_ref().map(|it| format!(" FILTER ({})", it.describe(name)));
        let distinct = if self.distinct { "DISTINCT " } else { "" };
        format!("{measure}({distinct}{argument}){}", filter.unwrap_or_default())
    }
}
