use bitsift_value::DataType;

use crate::expr::Expr;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Aggregate {
    pub measure: Measure,
    /// `None` for `count(*)`.
    pub argument: Option<Expr>,
    /// Whether each value counts once.
    pub distinct: bool,
    /// The condition of `FILTER`.
    pub filter: Option<Expr>,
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
}

impl Aggregate {
    pub const COUNT_ROWS: Aggregate =
        Aggregate { measure: Measure::Count, argument: None, distinct: false, filter: None };

    pub fn argument_type(&self) -> DataType {
        self.argument.as_ref().map_or(DataType::BigInt, |argument| argument.data_type)
    }

    pub fn data_type(&self) -> DataType {
        match (self.measure, self.argument_type()) {
            (Measure::Count | Measure::Estimate, _) => DataType::BigInt,
            (Measure::Quantile { continuous: true, .. }, exact) if exact.scale().is_some() => {
                DataType::Double
            }
            (Measure::Min | Measure::Max | Measure::Quantile { .. }, argument) => argument,
            (Measure::Sum, argument) if !argument.is_float() => {
                DataType::exact(argument.scale().unwrap_or(0))
            }
            _ => DataType::Double,
        }
    }

    pub fn describe(&self, name: &dyn Fn(usize) -> String) -> String {
        let measure = match self.measure {
            Measure::Count => "count",
            Measure::Estimate => "approx_count_distinct",
            Measure::Sum => "sum",
            Measure::Avg => "avg",
            Measure::Min => "min",
            Measure::Max => "max",
            Measure::Quantile { .. } => "quantile",
            Measure::Variance { .. } => "variance",
        };
        let argument = self.argument.as_ref().map_or("*".into(), |it| it.describe(name));
        let filter = self.filter.as_ref().map(|it| format!(" FILTER ({})", it.describe(name)));
        let distinct = if self.distinct { "DISTINCT " } else { "" };
        format!("{measure}({distinct}{argument}){}", filter.unwrap_or_default())
    }
}
