//! Groups and the states of their aggregates. There is one set of these, whatever the rows come from.

mod accumulator;
mod contenders;
mod counted;
mod distinct;
mod extreme;
mod funnel;
mod groups;
mod moving_quantile;
mod ordered;
mod quantile;
mod scatter;
mod slide;
mod sum;
mod tally;
mod variance;

pub(crate) use self::accumulator::{Accumulator, StoredColumn, sum_codes};
pub(crate) use self::distinct::Numbering;
pub(crate) use self::funnel::{Funnel, FunnelProgress};
pub(crate) use self::groups::Groups;
pub(crate) use self::moving_quantile::moving_quantiles;
pub(crate) use self::quantile::{nth_value, quantile};
pub(crate) use self::sum::is_linear;
