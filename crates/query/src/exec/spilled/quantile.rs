//! A quantile of more values than fit in memory. A sample tells between which two it nearly surely lies.
//! Only the values between those are dealt to buckets, and the others are counted.

use bitsift_value::{Datum, Result};

use super::Spool;
use super::buckets::{self, Keying, Rows};
use super::one_group::aggregate_all;
use crate::aggregate::{nth_value, quantile};
use crate::expr::{Comparison, Expr, logic};
use crate::plan::Aggregate;
use crate::runtime::Runtime;

/// That of the one column of `rows`, which has no NULL. It lies a `share` of the way up.
pub(super) fn large_quantile(
    rows: &Rows,
    aggregate: &Aggregate,
    share: f64,
    runtime: &Runtime,
) -> Result<Datum> {
    let (keying, value) = (Keying::in_order(vec![Default::default()]), &rows.columns[0]);
    let (mut sample, _) = buckets::sample(&[(rows, &rows.spool(0, runtime)?)], &keying, runtime)?;
    sample.sort_unstable();
    // Its place in a random sample has a deviation of at most half the root of that one's size.
    let (middle, margin) = (share * sample.len() as f64, 2.0 * (sample.len() as f64).sqrt());
    let test = |place: f64, comparison| {
        let limit = sample.get(place as usize).filter(|_| place >= 0.0);
        limit.map_or(Ok(Expr::boolean(true)), |key| {
            logic::compare(
                value.clone(),
                comparison,
                Expr::constant(key[0].clone(), value.data_type),
            )
        })
    };
    let limits =
        [test(middle - margin, Comparison::AtLeast)?, test(middle + margin, Comparison::AtMost)?];
    let passing =
        |tests: &[Expr]| logic::all(rows.filter.iter().chain(tests).cloned().collect()).map(Some);
    let counts = [passing(&[])?, passing(&limits[..1])?]
        .map(|filter| Aggregate { filter, ..Aggregate::COUNT_ROWS });
    let counts = aggregate_all(rows.pipeline, &counts, &runtime.apart())?;
    let [count, not_below] = [0, 1].map(|at| counts[at].cell(0).key() as u64);
    let near =
        Rows { filter: passing(&limits)?, ..rows.clone() }.distribute(&keying, 0, runtime)?;
    if let Some(found) = among(&near, count - not_below, count, aggregate)? {
        return Ok(found);
    }
    let all = rows.distribute(&keying, 0, runtime)?;
    Ok(among(&all, 0, all.iter().map(Spool::rows).sum(), aggregate)?.unwrap_or_default())
}

/// The quantile of `count` values, if it is in `buckets`. So many are `below` those.
fn among(
    buckets: &[Spool],
    below: u64,
    count: u64,
    aggregate: &Aggregate,
) -> Result<Option<Datum>> {
    let nth = |rank: u64| -> Result<Option<Datum>> {
        let Some(mut rank) = rank.checked_sub(below) else { return Ok(None) };
        for bucket in buckets {
            match rank.checked_sub(bucket.rows()) {
                Some(later) => rank = later,
                None if bucket.fits() => {
                    return Ok(Some(nth_value(&mut bucket.load()?.columns[0], rank as usize)));
                }
                None => return Ok(Some(bucket.slice(0..1).load()?.columns[0].cell(0).into())),
            }
        }
        Ok(None)
    };
    let mut are_found = Ok(true);
    let value = quantile(aggregate, count as usize, |rank| match nth(rank as u64) {
        Ok(Some(value)) => value,
        missing => {
            are_found = missing.map(|_| false);
            Datum::Null
        }
    });
    Ok(are_found?.then_some(value))
}
