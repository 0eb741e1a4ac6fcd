//! Arrow's record batches, from files, streams and memory. Parquet is decoded to Arrow's arrays too,
//! and shares their conversion.

mod batches;
mod columns;
mod flat;
mod ipc;
pub(crate) mod nested;
mod rows;
mod slices;
mod storable;

use arrow_array::Array;
use bitsift_value::{Result, excerpt};
use rayon::prelude::*;

pub(crate) use self::batches::Batches;
pub(crate) use self::columns::{Outline, Placed, Placer};
pub use self::rows::ArrowRows;
use self::storable::{Views, storable};
use crate::destination::Destination;
use crate::nested_fields::FieldsOut;
use crate::sink::Output;

/// Converts the columns of each slice of `batches` in parallel.
pub(crate) fn write(
    batches: &Batches,
    destination: &Destination,
    fields: &FieldsOut,
    output: &mut Output,
) -> Result<()> {
    let (placer, context) = (Placer::new(batches.columns(), destination, fields), output.context);
    let mut rows_read = 0;
    batches.for_each_slice(context, |rows, bytes_read| {
        let convert = |at: usize| {
            let array = storable(&rows, at, Views::Shared);
            let array = array.map_err(|problem| batches.refusal(&problem))?;
            let converted = nested::with_checked_fields(&array).ok_or_else(|| {
                let name = excerpt(rows.fields()[at].name());
                batches.refusal(&format!(
                    "column {name} has text that is not UTF-8; cast it to binary"
                ))
            })?;
            placer.place(at, converted, rows_read)
        };
        let columns = (0..rows.num_columns()).into_par_iter().with_max_len(1).map(convert);
        output.push(placer.batch(columns.collect::<Result<_>>()?, rows.len()))?;
        rows_read += rows.len() as u64;
        context.report(bytes_read)
    })
}
