//! What a query asks, in values ([`Query`]), and how each segment answers its condition, in codes
//! and bitmaps ([`Filter`]).

mod code_test;
mod explain;
mod filter;
mod pattern;
mod predicate;
mod query;
mod ranges;

pub(crate) use code_test::{CodeRange, CodeTest, Method, Piece};
pub(crate) use explain::explain;
pub(crate) use filter::{Filter, Step};
pub(crate) use pattern::Pattern;
pub(crate) use predicate::Predicate;
pub(crate) use query::{Aggregate, Function, Grouping, Mode, Query, SortKey, Source};
pub(crate) use ranges::{Comparison, Ranges, Spot};
