//! `INSERT`, `DELETE` and `UPDATE`, as queries for the rows that they add and remove.

use bitsift_value::{DataType, Field, Result, Value};

use crate::expr::cast::cast;
use crate::expr::{Comparison, Expr, logic};
use crate::plan::{Aggregate, Projection};
use crate::{Answer, Query, Settings};

/// What a statement does to its table.
pub enum Change {
    /// Adds rows.
    Insert(Edit),
    /// Removes the rows whose `rowid`s are the query's one column.
    Delete(Query),
    /// Does both.
    Update(Edit),
}

/// New rows for a table: a value for each of its columns and, for an update, last the old row's `rowid`.
pub struct Edit(pub(crate) Query);

impl Edit {
    /// The type that a decimal `column` of the table needs, if its `own` would round a new value.
    pub fn wider_type(
        &self,
        column: usize,
        own: DataType,
        settings: &Settings,
    ) -> Result<Option<DataType>> {
        let Query { root, arena, .. } = self.0.clone();
        let value = match &root.outputs[column] {
            _ if own.scale().unwrap_or(0) == 0 => return Ok(None),
            text if text.data_type == DataType::Text => cast(text.clone(), DataType::Double)?,
            value => value.clone(),
        };
        let Some(wider) = own.widened(value.data_type).filter(|it| it.scale() != own.scale())
        else {
            return Ok(None);
        };
        let is_rounded = logic::compare(cast(value.clone(), own)?, Comparison::Unequal, value)?;
        let (id, count) = arena.column(DataType::BigInt);
        let plan = root.plan.aggregate(
            Vec::new(),
            vec![(id, Aggregate { filter: Some(is_rounded), ..Aggregate::COUNT_ROWS })],
        );
        let fields = vec![Field { name: "count".into(), data_type: DataType::BigInt }];
        let rounded = Query {
            root: Projection { plan, outputs: vec![count] },
            fields,
            arena,
            notices: Vec::new(),
        };
        let rounded = rounded.run(settings)?.next().transpose()?;
        Ok(rounded.is_some_and(|count| count.value(0, 0) != Value::Integer(0)).then_some(wider))
    }

    /// Whether `column` gets a new value that may not fit its `own` type.
    pub fn has_other_type(&self, column: usize, own: DataType) -> bool {
        self.0.root.outputs[column].data_type != own
    }

    /// Whether `column` is NULL in every new row, as the fields of an object that is set are.
    pub fn is_null(&self, column: usize) -> bool {
        self.0.root.outputs[column].is_null()
    }

    /// The rows, in the types of the table's `fields`.
    pub fn run(mut self, fields: &[Field], settings: &Settings) -> Result<Answer> {
        let convert = |value: &Expr, to| settings.clock.apply(|| cast(value.clone(), to));
        for (at, field) in fields.iter().enumerate() {
            self.0.root.outputs[at] = convert(&self.0.root.outputs[at], field.data_type)?;
            self.0.fields[at] = field.clone();
        }
        self.0.run(settings)
    }
}
