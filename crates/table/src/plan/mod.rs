//! What a query asks, in values ([`Query`]), and how each segment answers its condition, in codes
//! and bitmaps ([`Filter`]).

mod aggregate;
mod code_test;
mod computed;
mod explain;
mod filter;
mod literals;
mod near_miss;
mod predicate;
mod query;
mod split;

pub(crate) use aggregate::{Aggregate, Measure};
pub(crate) use code_test::{CodeRange, CodeTest, Method, Piece};
pub(crate) use explain::explain;
pub(crate) use filter::{Filter, Step, TagTest};
pub(crate) use near_miss::near_misses;
pub(crate) use predicate::Predicate;
pub(crate) use query::{Grouping, Mode, Query, SortKey, Unnest};
pub(crate) use split::split;
