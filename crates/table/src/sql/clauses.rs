//! Picks the clauses that bitsift has out of a parsed query, and refuses every other.

use bitsift_value::{Error, Result};
use sqlparser::ast::{
    self, Distinct, Expr, GroupByExpr, LimitClause, OrderBy, OrderByKind, Select, SelectItem,
    SetExpr, TableWithJoins,
};

use super::{literal, refuse_any, shown};

pub(super) struct Clauses<'a> {
    pub distinct: bool,
    pub projection: &'a [SelectItem],
    pub from: &'a [TableWithJoins],
    pub selection: Option<&'a Expr>,
    /// `None` for `GROUP BY ALL`.
    pub group_by: Option<&'a [Expr]>,
    pub having: Option<&'a Expr>,
    pub order_by: Option<&'a OrderByKind>,
    pub offset: u64,
    pub limit: Option<u64>,
}

impl<'a> Clauses<'a> {
    pub fn of(query: &'a ast::Query) -> Result<Self> {
        let ast::Query {
            with,
            body,
            order_by,
            limit_clause,
            fetch,
            locks,
            for_clause,
            settings,
            format_clause,
            pipe_operators,
        } = query;
        refuse_any([
            (with.is_some(), "WITH"),
            (fetch.is_some(), "FETCH (use LIMIT)"),
            (!locks.is_empty() || for_clause.is_some(), "FOR"),
            (settings.is_some(), "SETTINGS"),
            (format_clause.is_some(), "FORMAT"),
            (!pipe_operators.is_empty(), "the pipe operator"),
            (
                order_by
                    .as_ref()
                    .is_some_and(|OrderBy { kind: _, interpolate }| interpolate.is_some()),
                "INTERPOLATE",
            ),
        ])?;
        let select = match &**body {
            SetExpr::Select(select) => select,
            SetExpr::SetOperation { op, .. } => return Err(Error::unsupported(op.to_string())),
            SetExpr::Query(_) => return Err(Error::unsupported("a subquery")),
            other => return Err(Error::unsupported(shown(other))),
        };
        let Select {
            select_token: _,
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
        } = &**select;
        let (group_by, group_modifiers) = match group_by {
            GroupByExpr::All(modifiers) => (None, modifiers),
            GroupByExpr::Expressions(keys, modifiers) => (Some(keys.as_slice()), modifiers),
        };
        refuse_any([
            (matches!(distinct, Some(Distinct::On(_))), "DISTINCT ON"),
            (select_modifiers.is_some() || value_table_mode.is_some(), "a SELECT modifier"),
            (top.is_some(), "TOP (use LIMIT)"),
            (exclude.is_some(), "EXCLUDE"),
            (into.is_some(), "SELECT INTO"),
            (!lateral_views.is_empty(), "LATERAL VIEW"),
            (prewhere.is_some(), "PREWHERE"),
            (!connect_by.is_empty(), "CONNECT BY"),
            (!group_modifiers.is_empty(), "GROUP BY WITH ROLLUP, CUBE or TOTALS"),
            (!cluster_by.is_empty(), "CLUSTER BY"),
            (!distribute_by.is_empty(), "DISTRIBUTE BY"),
            (!sort_by.is_empty(), "SORT BY (use ORDER BY)"),
            (!named_window.is_empty(), "WINDOW"),
            (qualify.is_some(), "QUALIFY"),
        ])?;
        let (offset, limit) = match limit_clause {
            None => (None, None),
            Some(LimitClause::OffsetCommaLimit { .. }) => {
                return Err(Error::unsupported("LIMIT with a comma (use OFFSET)"));
            }
            Some(LimitClause::LimitOffset { limit, offset, limit_by }) => {
                refuse_any([(!limit_by.is_empty(), "LIMIT BY")])?;
                (
                    row_count("OFFSET", offset.as_ref().map(|it| &it.value))?,
                    row_count("LIMIT", limit.as_ref())?,
                )
            }
        };
        Ok(Clauses {
            distinct: matches!(distinct, Some(Distinct::Distinct)),
            projection,
            from,
            selection: selection.as_ref(),
            group_by,
            having: having.as_ref(),
            order_by: order_by.as_ref().map(|order_by| &order_by.kind),
            offset: offset.unwrap_or(0),
            limit,
        })
    }
}

fn row_count(clause: &str, expr: Option<&Expr>) -> Result<Option<u64>> {
    let Some(expr) = expr else { return Ok(None) };
    if matches!(expr, Expr::Value(value) if value.value == ast::Value::Null) {
        return Ok(None);
    }
    literal::count(expr).map(Some).ok_or_else(|| {
        Error::query(format!("{clause} takes a whole number from 0 up, not {}", shown(expr)))
    })
}
