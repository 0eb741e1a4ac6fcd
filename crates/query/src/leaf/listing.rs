//! One table's rows, perhaps sorted and limited. Only those that are shown are decoded.

use std::sync::Arc;

use bitsift_value::Result;

use super::{Scan, sort, stream};
use crate::expr::Expr;
use crate::plan::{self, Plan, SortKey};
use crate::runtime::Batches;

pub(crate) struct Listing {
    pub outputs: Vec<Expr>,
    pub order: Vec<SortKey>,
    pub offset: u64,
    pub limit: Option<u64>,
}

impl Listing {
    /// How many rows from the start can be in the result.
    pub(super) fn rows_wanted(&self) -> u64 {
        self.limit.map_or(u64::MAX, |limit| limit.saturating_add(self.offset))
    }
}

/// The table, order, offset and limit, if `plan` has nothing else.
pub(crate) fn as_listing(plan: &Plan) -> Option<(&plan::Scan, &[SortKey], u64, Option<u64>)> {
    let (plan, offset, limit) = match plan {
        Plan::Limit { input, offset, limit } => (&**input, *offset, *limit),
        other => (other, 0, None),
    };
    match plan {
        Plan::Scan(scan) => Some((scan, &[], offset, limit)),
        Plan::Sort { input, keys } if let Plan::Scan(scan) = &**input => {
            Some((scan, keys, offset, limit))
        }
        _ => None,
    }
}

pub(crate) fn list(scan: Arc<Scan>, listing: Listing) -> Result<Batches> {
    Ok(match listing.limit {
        Some(0) => Box::new(std::iter::empty()),
        _ if listing.order.is_empty() => Box::new(stream::run(scan, &listing)?),
        _ => Box::new(sort::run(scan, &listing)?),
    })
}
