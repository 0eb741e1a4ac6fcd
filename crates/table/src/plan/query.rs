use super::Predicate;
use crate::{DataType, Field};

/// A statement with its names resolved and its types checked.
pub(crate) struct Query {
    pub mode: Mode,
    pub filter: Predicate,
    pub grouping: Option<Grouping>,
    /// Without grouping these are columns of the table, as are those in `order`. With it, they are
    /// places among the keys followed by the aggregates.
    pub outputs: Vec<Source>,
    pub order: Vec<SortKey>,
    pub offset: u64,
    pub limit: Option<u64>,
    /// The names and types of `outputs`.
    pub fields: Vec<Field>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Run,
    Explain,
    Analyze,
}

/// A column to read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Source {
    pub column: usize,
    pub data_type: DataType,
}

#[derive(Default)]
pub(crate) struct Grouping {
    /// With none, all rows are one group, even if there are no rows.
    pub keys: Vec<Source>,
    pub aggregates: Vec<Aggregate>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Aggregate {
    pub function: Function,
    /// `None` for `count(*)`.
    pub argument: Option<Source>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Function {
    Count,
    CountDistinct,
    Sum,
    Avg,
    Min,
    Max,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct SortKey {
    pub source: Source,
    pub descending: bool,
    pub nulls_first: bool,
}

impl Query {
    /// How many rows from the start can be in the result.
    pub fn rows_wanted(&self) -> u64 {
        self.limit.map_or(u64::MAX, |limit| limit.saturating_add(self.offset))
    }
}

impl Aggregate {
    pub const COUNT_ROWS: Aggregate = Aggregate { function: Function::Count, argument: None };

    pub fn data_type(self) -> DataType {
        let argument = self.argument.map_or(DataType::BigInt, |argument| argument.data_type);
        match self.function {
            Function::Count | Function::CountDistinct => DataType::BigInt,
            Function::Min | Function::Max => argument,
            Function::Sum if !argument.is_float() => DataType::Decimal {
                precision: crate::data::MAX_PRECISION,
                scale: argument.scale().unwrap_or(0),
            },
            Function::Sum | Function::Avg => DataType::Double,
        }
    }
}
