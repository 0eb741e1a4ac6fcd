//! Window functions beyond memory. A bucket has whole partitions, or is one
//! [long partition](super::long_partition).

use std::sync::Arc;

use bitsift_value::Result;

use super::buckets::{Keying, Rows};
use super::{Deferred, long_partition, places_in};
use crate::exec::pipeline::Pipeline;
use crate::exec::window::{WORKING_BYTES, Windowing};
use crate::expr::Expr;
use crate::runtime::Runtime;

/// `inputs` are what `windowing` takes of each row of `input`.
pub(in crate::exec) fn window(
    input: &Pipeline,
    inputs: Vec<Expr>,
    windowing: Windowing,
    runtime: &Runtime,
) -> Result<Deferred> {
    let (keys, windowing) = (windowing.window.partition.len(), Arc::new(windowing));
    let mut result = Deferred::default();
    if keys == 0 {
        return long_partition::defer(input, inputs, &windowing, &mut result, runtime)
            .map(|()| result);
    }
    let mut columns = inputs[windowing.columns..][..keys].to_vec();
    let places = Arc::<[usize]>::from(places_in(&mut columns, inputs));
    let working_bytes = (2 * WORKING_BYTES + 16 * windowing.functions.len()) as u64;
    for bucket in
        Rows::new(input, columns).distribute(&Keying::by_equality(keys), working_bytes, runtime)?
    {
        if bucket.fits() {
            let (windowing, places) = (windowing.clone(), places.clone());
            result.push_batch(bucket.rows(), move |runtime| {
                let mut rows = bucket.load()?;
                rows.columns = places.iter().map(|&at| rows.columns[at].clone()).collect();
                windowing.compute(rows, runtime)
            });
        } else {
            let pipeline = bucket.to_source().into_pipeline();
            let columns = Rows::of_spool(&pipeline, &bucket).columns;
            let inputs = places.iter().map(|&at| columns[at].clone()).collect();
            long_partition::defer(&pipeline, inputs, &windowing, &mut result, runtime)?;
        }
    }
    Ok(result)
}
