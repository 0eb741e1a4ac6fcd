//! `SELECT`: resolves what is listed, grouped and ordered.

use bitsift_store::ROWID;
use bitsift_value::{DataType, Error, Field, Result, excerpt, fold_case};
use sqlparser::ast::{
    self, ExcludeSelectItem, OrderByExpr, OrderByKind, OrderByOptions, OrderBySort, SelectItem,
    SelectItemQualifiedWildcardKind, WildcardAdditionalOptions,
};

use super::clauses::Clauses;
use super::expression::Binder;
use super::label::label;
use super::scope::{Scope, unwrap_parentheses};
use super::{aggregate, from, literal, refuse_any, shown};
use crate::expr::{ELEMENT, Expr, Function, Kind, POSITION, Uses, logic};
use crate::plan::{Aggregate, Grouping, Measure, Mode, Predicate, Query, SortKey, Unnest};

pub(super) fn bind(scope: Scope, query: &ast::Query, mode: Mode) -> Result<Query> {
    let clauses = Clauses::of(query)?;
    let (mut scope, list) = from::bind(scope, clauses.from)?;
    let (mut outputs, names): (Vec<Expr>, Vec<String>) =
        listed(&mut scope, clauses.projection)?.into_iter().unzip();
    let scope = &scope;
    let condition = clauses
        .selection
        .map_or(Ok(Expr::boolean(true)), |it| Binder::new(scope, "WHERE").condition(it))?;
    let is_aggregated = |expr: &Expr| expr.uses == Uses::Aggregates;
    let keys = match clauses.group_by {
        Some(keys) => {
            keys.iter().map(|key| group_key(scope, &outputs, key)).collect::<Result<_>>()?
        }
        None => outputs
            .iter()
            .filter(|it| !is_aggregated(it) && it.uses != Uses::Nothing)
            .cloned()
            .collect::<Vec<_>>(),
    };
    let mut is_grouped =
        !keys.is_empty() || clauses.having.is_some() || outputs.iter().any(is_aggregated);
    let binder = Binder::with_aggregates(scope, is_grouped.then_some(&keys));
    let having = clauses.having.map(|having| binder.condition(having)).transpose()?;
    let mut order = order(binder, &outputs, clauses.order_by)?;
    is_grouped |= order.iter().any(|key| is_aggregated(&key.expr));

    let mut grouping =
        Grouping { keys, drops_repeats: clauses.distinct && is_grouped, ..Grouping::default() };
    let mut filter = condition.clone();
    if let Some(list) = list {
        let (of_elements, of_rows) =
            conjuncts(&condition).into_iter().partition(|it| it.reads(ELEMENT));
        (grouping.unnest, filter) =
            (Some(Unnest { list, condition: logic::all(of_elements)? }), logic::all(of_rows)?);
    }
    let mut having = having;
    if !scope.has_table {
        refuse_any([(is_grouped, "an aggregate without FROM")])?;
        (having, filter, is_grouped) = (Some(condition), Expr::boolean(false), true);
    } else if !is_grouped && clauses.distinct {
        (grouping.keys, is_grouped) = (outputs.clone(), true);
    } else if !is_grouped && grouping.unnest.is_some() {
        // Each element is a group of its own.
        grouping.keys = vec![scope.expr(ROWID), Expr::column(POSITION, DataType::BigInt)];
        grouping.keys.extend(outputs.iter().chain(order.iter().map(|key| &key.expr)).cloned());
        is_grouped = true;
    }
    if is_grouped {
        let lists = if clauses.distinct && !grouping.drops_repeats {
            "SELECT DISTINCT's list"
        } else {
            "GROUP BY, or inside an aggregate such as min"
        };
        let ordered = order.iter_mut().map(|key| &mut key.expr);
        let mut places =
            grouping.keys.iter().cloned().enumerate().map(|(at, key)| (key, at)).collect();
        for expr in outputs.iter_mut().chain(ordered).chain(&mut having) {
            *expr = over_groups(expr, &mut grouping, &mut places).map_err(|column| {
                Error::query(format!(
                    "the column {} must be in {lists}",
                    excerpt(&scope.field(column).name)
                ))
            })?;
        }
        grouping.having = having;
    }
    let fields =
        names.into_iter().zip(&outputs).map(|(name, it)| Field { name, data_type: it.data_type });
    Ok(Query {
        mode,
        filter: Predicate::of(&filter, true)?,
        grouping: is_grouped.then_some(grouping),
        fields: fields.collect(),
        outputs,
        order,
        offset: clauses.offset,
        limit: clauses.limit,
        notices: scope.notices.take(),
    })
}

fn conjuncts(condition: &Expr) -> Vec<Expr> {
    match condition.as_call() {
        Some((Function::And, parts)) => parts.to_vec(),
        _ => vec![condition.clone()],
    }
}

/// `expr` as it reads the keys and aggregates, which it adds to; or a column that is in neither.
/// `places` has the column of each.
fn over_groups(
    expr: &Expr,
    grouping: &mut Grouping,
    places: &mut foldhash::HashMap<Expr, usize>,
) -> std::result::Result<Expr, usize> {
    let place = match (&expr.kind, places.get(expr)) {
        _ if expr.uses == Uses::Nothing => return Ok(expr.clone()),
        (Kind::Aggregate(_), Some(&place)) => place,
        // The key keeps only an interval's length, and not whether that is 1 day or 24 hours.
        (_, Some(_)) if expr.data_type == DataType::Interval => {
            let least = Aggregate {
                measure: Measure::Min,
                argument: Some(expr.clone()),
                ..Aggregate::COUNT_ROWS
            };
            return over_groups(&Expr::aggregate(least), grouping, places);
        }
        (_, Some(&place)) => place,
        (Kind::Aggregate(aggregate), None) => {
            grouping.aggregates.push((**aggregate).clone());
            *places
                .entry(expr.clone())
                .or_insert(grouping.keys.len() + grouping.aggregates.len() - 1)
        }
        (&Kind::Column(column), _) => return Err(column),
        _ => return expr.map_arguments(|argument| over_groups(argument, grouping, places)),
    };
    Ok(Expr::column(place, expr.data_type))
}

/// The select list with its names. Its aliases join the scope.
fn listed(scope: &mut Scope, projection: &[SelectItem]) -> Result<Vec<(Expr, String)>> {
    let mut items = Vec::new();
    for item in projection {
        match item {
            SelectItem::UnnamedExpr(syntax) => {
                let expr = Binder::with_aggregates(scope, None).bind(syntax)?;
                let is_name = matches!(
                    unwrap_parentheses(syntax),
                    ast::Expr::Identifier(_) | ast::Expr::CompoundIdentifier(_)
                );
                let column = expr.as_column().filter(|_| is_name);
                items.push((
                    expr,
                    column.map_or_else(|| label(syntax), |it| scope.field(it).name.clone()),
                ));
            }
            SelectItem::ExprWithAlias { expr, alias } => {
                let expr = Binder::with_aggregates(scope, None).bind(expr)?;
                scope.aliases.insert(fold_case(&alias.value), expr.clone());
                items.push((expr, alias.value.clone()));
            }
            SelectItem::Wildcard(options) => items.extend(wildcard(scope, options)?),
            SelectItem::QualifiedWildcard(
                SelectItemQualifiedWildcardKind::ObjectName(table),
                options,
            ) if scope.element.is_none() => {
                scope.check_table(table)?;
                items.extend(wildcard(scope, options)?);
            }
            other => return Err(Error::unsupported(shown(other))),
        }
    }
    if items.is_empty() { Err(Error::query("the query selects no column")) } else { Ok(items) }
}

fn wildcard(scope: &Scope, options: &WildcardAdditionalOptions) -> Result<Vec<(Expr, String)>> {
    let others = WildcardAdditionalOptions { opt_exclude: None, ..options.clone() };
    if others != WildcardAdditionalOptions::default() {
        return Err(Error::unsupported(format!("*{}", shown(&others))));
    }
    let names = match &options.opt_exclude {
        None => &[][..],
        Some(ExcludeSelectItem::Single(name)) => std::slice::from_ref(name),
        Some(ExcludeSelectItem::Multiple(names)) => names,
    };
    let column = |name: &ast::ObjectName| match name.0.last().and_then(|last| last.as_ident()) {
        Some(name) => scope.column(None, name),
        None => Err(Error::unsupported(format!("EXCLUDE {}", shown(name)))),
    };
    let excluded = names.iter().map(column).collect::<Result<Vec<_>>>()?;
    Ok(scope.all_columns()?.filter(|(column, _)| !excluded.contains(column)).collect())
}

/// The output that a constant is the position of.
fn at_position(clause: &str, outputs: &[Expr], syntax: &ast::Expr) -> Result<Option<Expr>> {
    let unsigned = match unwrap_parentheses(syntax) {
        ast::Expr::UnaryOp { expr, .. } => expr,
        other => other,
    };
    if !matches!(unsigned, ast::Expr::Value(_)) {
        return Ok(None);
    }
    let output = literal::count(syntax)
        .and_then(|at| outputs.get(usize::try_from(at).ok()?.checked_sub(1)?));
    output.cloned().map(Some).ok_or_else(|| {
        let (written, count) = (shown(syntax), outputs.len());
        Error::query(format!(
            "{clause} {written} is neither a column nor a position from 1 to {count}"
        ))
    })
}

/// A column of the table comes before an alias here, and after it in `ORDER BY`.
fn group_key(scope: &Scope, outputs: &[Expr], syntax: &ast::Expr) -> Result<Expr> {
    match at_position("GROUP BY", outputs, syntax)? {
        Some(key) if key.uses == Uses::Aggregates => Err(aggregate::misplaced(syntax, "GROUP BY")),
        Some(key) => Ok(key),
        None => Binder::new(scope, "GROUP BY").bind(syntax),
    }
}

fn order(binder: Binder, outputs: &[Expr], order_by: Option<&OrderByKind>) -> Result<Vec<SortKey>> {
    let key = |expr: Expr, OrderByOptions { sort, nulls_first }: &OrderByOptions| {
        refuse_any([(matches!(sort, Some(OrderBySort::Using(_))), "ORDER BY with USING")])?;
        let descending = matches!(sort, Some(OrderBySort::Desc));
        Ok(SortKey { expr, descending, nulls_first: nulls_first.unwrap_or(false) })
    };
    let bind = |OrderByExpr { expr, options, with_fill }: &OrderByExpr| {
        refuse_any([(with_fill.is_some(), "WITH FILL")])?;
        let listed = match unwrap_parentheses(expr) {
            ast::Expr::Identifier(name) => binder.scope.alias(name).cloned(),
            _ => at_position("ORDER BY", outputs, expr)?,
        };
        key(listed.map_or_else(|| binder.bind(expr), Ok)?, options)
    };
    match order_by {
        None => Ok(Vec::new()),
        Some(OrderByKind::All(options)) => {
            outputs.iter().map(|expr| key(expr.clone(), options)).collect()
        }
        Some(OrderByKind::Expressions(keys)) => keys.iter().map(bind).collect(),
    }
}
