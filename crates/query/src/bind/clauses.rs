//! Picks the clauses that bitsift has out of a parsed `SELECT`, and refuses every other.

use bitsift_value::Result;
use sqlparser::ast::{
    Distinct, Expr, GroupByExpr, NamedWindowDefinition, Select, SelectItem, TableWithJoins,
};
use sqlparser::tokenizer::Location;

use super::refuse_any;

pub(super) struct Clauses<'a> {
    pub start: Location,
    pub distinct: bool,
    pub distinct_on: &'a [Expr],
    pub projection: &'a [SelectItem],
    pub from: &'a [TableWithJoins],
    pub selection: Option<&'a Expr>,
    /// `None` for `GROUP BY ALL`.
    pub group_by: Option<&'a [Expr]>,
    pub having: Option<&'a Expr>,
    pub named_windows: &'a [NamedWindowDefinition],
    pub qualify: Option<&'a Expr>,
}

impl<'a> Clauses<'a> {
    pub fn of(select: &'a Select) -> Result<Self> {
        let Select {
            select_token,
            optimizer_hints: _,
            top_before_distinct: _,
            window_before_qualify: _,
            flavor: _,
            distinct,
            select_modifiers,
            top,
            projection,
            exclude,
            into,
            from,
            lateral_views,
            prewhere,
            selection,
            connect_by,
            group_by,
            cluster_by,
            distribute_by,
            sort_by,
            having,
            named_window,
            qualify,
            value_table_mode,
        } = select;
        let (group_by, group_modifiers) = match group_by {
            GroupByExpr::All(modifiers) => (None, modifiers),
            GroupByExpr::Expressions(keys, modifiers) => (Some(keys.as_slice()), modifiers),
        };
        refuse_any([
            (select_modifiers.is_some() || value_table_mode.is_some(), "a SELECT modifier"),
            (top.is_some(), "TOP (use LIMIT)"),
            (exclude.is_some(), "EXCLUDE"),
            (into.is_some(), "SELECT INTO"),
            (!lateral_views.is_empty(), "LATERAL VIEW"),
            (prewhere.is_some(), "PREWHERE"),
            (!connect_by.is_empty(), "CONNECT BY"),
            (!group_modifiers.is_empty(), "WITH after GROUP BY (use GROUP BY ROLLUP (...))"),
            (!cluster_by.is_empty(), "CLUSTER BY"),
            (!distribute_by.is_empty(), "DISTRIBUTE BY"),
            (!sort_by.is_empty(), "SORT BY (use ORDER BY)"),
        ])?;
        Ok(Clauses {
            start: select_token.0.span.start,
            distinct: matches!(distinct, Some(Distinct::Distinct)),
            distinct_on: if let Some(Distinct::On(keys)) = distinct { keys } else { &[] },
            projection,
            from,
            selection: selection.as_ref(),
            group_by,
            having: having.as_ref(),
            named_windows: named_window,
            qualify: qualify.as_ref(),
        })
    }
}
