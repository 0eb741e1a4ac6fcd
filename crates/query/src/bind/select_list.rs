//! The select list, and the clauses that refer to its items.

use bitsift_value::{Error, Result, fold_case};
use sqlparser::ast::{
    self, ExcludeSelectItem, Ident, ObjectName, OrderByExpr, OrderByKind, OrderByOptions,
    OrderBySort, RenameSelectItem, SelectItem, SelectItemQualifiedWildcardKind,
    WildcardAdditionalOptions,
};

use super::expression::ExprBinder;
use super::relation::Relation;
use super::scope::Scope;
use super::{is_same_name, literal, refuse_any, shown};
use crate::expr::Expr;
use crate::plan::SortKey;
use crate::sql::{label, unwrap_parentheses};

/// The values with their names. The aliases join the scope.
pub(super) fn bind(
    scope: &mut Scope,
    projection: &[SelectItem],
) -> Result<(Vec<Expr>, Vec<String>)> {
    let mut items = Vec::new();
    for item in projection {
        match item {
            SelectItem::UnnamedExpr(syntax) => {
                let value = ExprBinder::after_groups(scope, None).bind(syntax)?;
                let spelled =
                    |table, name| scope.column(table, name).ok().map(|it| it.1.to_owned());
                let name = match unwrap_parentheses(syntax) {
                    ast::Expr::Identifier(name) => spelled(None, name),
                    ast::Expr::CompoundIdentifier(parts) => match &parts[..] {
                        [table, name] if let Some(own) = spelled(Some(table), name) => Some(own),
                        _ => parts.last().map(|field| field.value.clone()),
                    },
                    _ => None,
                };
                let name = name.or_else(|| scope.binder.postgres_label(syntax));
                let value = scope.binder.shown_value(syntax, value)?;
                items.push((value, name.unwrap_or_else(|| label(syntax))));
            }
            SelectItem::ExprWithAlias { expr, alias } => {
                let value = ExprBinder::after_groups(scope, None).bind(expr)?;
                let value = scope.binder.shown_value(expr, value)?;
                scope.aliases.insert(fold_case(&alias.value), value.clone());
                items.push((value, alias.value.clone()));
            }
            SelectItem::Wildcard(_) if scope.relations.is_empty() => {
                return Err(Error::query("the query has no FROM, and so no columns for *"));
            }
            SelectItem::Wildcard(options) => items.extend(wildcard(
                scope,
                &Vec::from_iter(&scope.relations),
                Relation::bare_value,
                options,
            )?),
            SelectItem::QualifiedWildcard(
                SelectItemQualifiedWildcardKind::ObjectName(table),
                options,
            ) if let Some(parts) =
                table.0.iter().map(|it| it.as_ident()).collect::<Option<Vec<_>>>() =>
            {
                let parts = scope.without_schema(&parts, 0);
                let relations = scope.relations_named(parts[0]);
                if parts.len() == 1 && (relations.is_ok() || scope.column(None, parts[0]).is_err())
                {
                    items.extend(wildcard(
                        scope,
                        &relations?[..1],
                        |it, at| Some(it.value(at)),
                        options,
                    )?);
                    continue;
                }
                let (values, names): (_, Vec<_>) =
                    ExprBinder::after_groups(scope, None).all_fields(parts)?.into_iter().unzip();
                let fields = Relation::computed(&names, values);
                items.extend(wildcard(scope, &[&fields], Relation::bare_value, options)?)
            }
            other => return Err(Error::unsupported(shown(other))),
        }
    }
    if items.is_empty() {
        Err(Error::query("the query selects no column"))
    } else {
        Ok(items.into_iter().unzip())
    }
}

fn wildcard(
    scope: &Scope,
    relations: &[&Relation],
    value: fn(&Relation, usize) -> Option<Expr>,
    options: &WildcardAdditionalOptions,
) -> Result<Vec<(Expr, String)>> {
    let WildcardAdditionalOptions {
        wildcard_token: _,
        opt_ilike,
        opt_exclude,
        opt_except,
        opt_replace,
        opt_rename,
        opt_alias,
    } = options;
    refuse_any([(
        opt_ilike.is_some() || opt_except.is_some() || opt_alias.is_some(),
        "* with ILIKE, EXCEPT or AS",
    )])?;
    let mut items: Vec<(&Relation, Expr, String)> = Vec::new();
    for &relation in relations {
        items.extend((0..relation.fields.len()).filter_map(|at| {
            Some((relation, value(relation, at)?, relation.column_name(at).to_owned()))
        }));
    }
    let unknown = |name: &Ident| {
        scope
            .column(None, name)
            .err()
            .unwrap_or_else(|| Error::query(format!("* has no column {}", shown(name))))
    };
    let excluded = match opt_exclude {
        None => &[][..],
        Some(ExcludeSelectItem::Single(name)) => std::slice::from_ref(name),
        Some(ExcludeSelectItem::Multiple(names)) => names,
    };
    for ObjectName(parts) in excluded {
        let (table, name) = match parts.iter().map(|part| part.as_ident()).collect::<Vec<_>>()[..] {
            [Some(name)] => (None, name),
            [Some(table), Some(name)] => (Some(scope.relations_named(table)?[0]), name),
            _ => return Err(Error::unsupported("a name of three parts")),
        };
        let is_excluded = |it: &mut (&Relation, Expr, String)| {
            is_same_name(&it.2, &name.value) && table.is_none_or(|table| std::ptr::eq(table, it.0))
        };
        items.extract_if(.., is_excluded).last().ok_or_else(|| unknown(name))?;
    }
    let place = |items: &[(&Relation, Expr, String)], name: &Ident| {
        items.iter().position(|it| is_same_name(&it.2, &name.value)).ok_or_else(|| unknown(name))
    };
    for replaced in opt_replace.iter().flat_map(|it| &it.items) {
        let at = place(&items, &replaced.column_name)?;
        items[at].1 = ExprBinder::after_groups(scope, None).bind(&replaced.expr)?;
    }
    let renamed = match opt_rename {
        None => &[][..],
        Some(RenameSelectItem::Single(one)) => std::slice::from_ref(one),
        Some(RenameSelectItem::Multiple(several)) => several,
    };
    let places = renamed.iter().map(|it| place(&items, &it.ident)).collect::<Result<Vec<_>>>()?;
    places.into_iter().zip(renamed).for_each(|(at, it)| items[at].2.clone_from(&it.alias.value));
    Ok(items.into_iter().map(|(_, value, name)| (value, name)).collect())
}

/// The output that a constant is the position of.
pub(super) fn at_position(
    clause: &str,
    outputs: &[Expr],
    syntax: &ast::Expr,
) -> Result<Option<Expr>> {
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

/// Here a bare name is an item of the select list sooner than a column.
pub(super) fn listed_or_bound(
    binder: ExprBinder,
    clause: &str,
    outputs: &[Expr],
    names: &[String],
    syntax: &ast::Expr,
) -> Result<Expr> {
    let listed = match unwrap_parentheses(syntax) {
        ast::Expr::Identifier(name) => {
            let by_name =
                || names.iter().position(|it| is_same_name(it, &name.value)).map(|at| &outputs[at]);
            binder.scope.alias(name).or_else(by_name).cloned()
        }
        _ => at_position(clause, outputs, syntax)?,
    };
    listed.map_or_else(|| binder.bind(syntax), Ok)
}

pub(super) fn sort_key(
    expr: Expr,
    OrderByOptions { sort, nulls_first }: &OrderByOptions,
) -> Result<SortKey> {
    refuse_any([(matches!(sort, Some(OrderBySort::Using(_))), "ORDER BY with USING")])?;
    Ok(SortKey {
        expr,
        descending: matches!(sort, Some(OrderBySort::Desc)),
        nulls_first: nulls_first.unwrap_or(false),
    })
}

/// The keys of any `ORDER BY`, whose values `bind` binds.
pub(super) fn sort_keys(
    keys: &[OrderByExpr],
    bind: impl Fn(&ast::Expr) -> Result<Expr>,
) -> Result<Vec<SortKey>> {
    let key = |OrderByExpr { expr, options, with_fill }: &OrderByExpr| {
        refuse_any([(with_fill.is_some(), "WITH FILL")])?;
        sort_key(bind(expr)?, options)
    };
    keys.iter().map(key).collect()
}

pub(super) fn order(
    binder: ExprBinder,
    outputs: &[Expr],
    names: &[String],
    order_by: Option<&OrderByKind>,
) -> Result<Vec<SortKey>> {
    match order_by {
        None => Ok(Vec::new()),
        Some(OrderByKind::All(options)) => {
            outputs.iter().map(|expr| sort_key(expr.clone(), options)).collect()
        }
        Some(OrderByKind::Expressions(keys)) => {
            sort_keys(keys, |key| listed_or_bound(binder, "ORDER BY", outputs, names, key))
        }
    }
}
