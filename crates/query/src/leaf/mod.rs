//! Operators that stand directly on a table, and so work on its bitmaps and codes.
//!
//! A condition in values ([`Predicate`]) becomes one in bitmaps for each segment ([`Filter`]). A
//! [`Scan`] takes one block at a time through that, and hands on the rows that pass.

mod code_counts;
mod code_test;
mod computed;
mod counters;
mod estimate;
mod explain;
mod fetch;
mod filter;
mod grain_filter;
mod group;
mod group_keys;
mod key_test;
mod leaders;
mod listing;
mod near_miss;
mod operands;
mod predicate;
mod quantiles;
mod refine;
mod scan;
mod shared_filters;
mod slot_totals;
mod slots;
mod sort;
mod stream;
mod subset;
mod tag_counts;

use self::code_test::{CodeRange, CodeTest, Method, Piece};
pub(crate) use self::estimate::{
    is_plain, most_values, passing_share, sampled_share, segments_in_range,
};
pub(crate) use self::explain::{describe, describe_method, first_few};
use self::filter::{Filter, Step, TagTest};
use self::grain_filter::GrainTest;
pub(crate) use self::group::{Grouping, group};
pub(crate) use self::group_keys::have_few_grains;
use self::key_test::KeyTest;
pub(crate) use self::leaders::leading_groups;
pub(crate) use self::listing::{Listing, as_listing, list};
pub(crate) use self::near_miss::near_misses;
pub(crate) use self::predicate::Predicate;
pub(crate) use self::scan::Scan;
pub(crate) use self::shared_filters::SharedFilters;
pub(crate) use self::slot_totals::total_by_slots;
pub(crate) use self::tag_counts::count_tags;
