//! A result on its way out: its Arrow schema, and its rows as the bytes of a file.

mod overlap;
mod parquet;
mod stream;

use std::sync::Arc;

use arrow_schema::{Field as ArrowField, Schema, SchemaRef};
use bitsift_value::{Batch, Column, DataType, Result, unique_names};

pub use self::overlap::encode_and_write;
pub use self::stream::ArrowStream;
use crate::Answer;

impl Answer {
    /// The Arrow schema of its batches. Each column of times is in microseconds, unless the columns
    /// that it comes from have finer ones.
    pub fn arrow_schema(&self) -> Result<SchemaRef> {
        self.arrow_schema_for(&[])
    }

    /// The same, but a column has the other unit if only that holds its times in `batches`.
    pub fn arrow_schema_for(&self, batches: &[Batch]) -> Result<SchemaRef> {
        let names: Vec<&str> = self.fields().iter().map(|field| field.name.as_str()).collect();
        let field = |(at, name): (usize, String)| {
            let data_type = self.fields()[at].data_type;
            let fit = |in_nanos| batches.iter().all(|it| it.columns[at].to_arrow(in_nanos).is_ok());
            let own = data_type.element().unwrap_or(data_type);
            let in_nanos = (own.is_timestamp() || own == DataType::Interval) && {
                let usual = self.has_nanos(at)?;
                if fit(usual) || !fit(!usual) { usual } else { !usual }
            };
            let arrow = Column::new(data_type, 0).to_arrow(in_nanos)?.data_type().clone();
            Ok(ArrowField::new(name, arrow, true))
        };
        let fields = unique_names(&names).into_iter().enumerate().map(field);
        Ok(Arc::new(Schema::new(fields.collect::<Result<Vec<_>>>()?)))
    }
}
