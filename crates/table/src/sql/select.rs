//! `SELECT`: resolves what is listed, grouped and ordered.

use sqlparser::ast::{
    self, Expr, OrderByExpr, OrderByKind, OrderByOptions, OrderBySort, SelectItem,
    SelectItemQualifiedWildcardKind, WildcardAdditionalOptions,
};

use super::clauses::Clauses;
use super::literal::Literal;
use super::scope::{Scope, unwrap_parentheses};
use super::term::Term;
use super::{condition, refuse_any, shown};
use crate::data::fold_case;
use crate::error::excerpt;
use crate::plan::{Grouping, Mode, Predicate, Query, SortKey, Source};
use crate::{Error, Field, Index, Result};

/// The select list.
struct Listed<'a> {
    scope: &'a Scope<'a>,
    terms: Vec<Term>,
    names: Vec<String>,
    /// The names given with `AS`, in lower case.
    aliases: Vec<(String, Term)>,
}

pub(super) fn bind(index: &Index, query: &ast::Query, mode: Mode) -> Result<Query> {
    let clauses = Clauses::of(query)?;
    let scope = Scope::from_clause(index, clauses.from)?;
    let listed = Listed::bind(&scope, clauses.projection)?;
    let columns =
        listed.aliases.iter().filter_map(|(alias, term)| Some((alias.clone(), term.column()?)));
    let with_aliases = scope.with_aliases(columns.collect());
    let filter = clauses
        .selection
        .map_or(Ok(Predicate::Constant(true)), |it| condition::bind(&with_aliases, it))?;
    let order = listed.order(clauses.order_by)?;
    let mut grouping = listed.grouping(&clauses, order.iter().map(|(term, _)| *term))?;

    let mut place = |term| place(&scope, term, grouping.as_mut());
    let outputs = listed.terms.iter().map(|&term| place(term)).collect::<Result<Vec<Source>>>()?;
    let sort_key = |(term, OrderByOptions { sort, nulls_first }): (Term, &OrderByOptions)| {
        refuse_any([(matches!(sort, Some(OrderBySort::Using(_))), "ORDER BY with USING")])?;
        let descending = matches!(sort, Some(OrderBySort::Desc));
        Ok(SortKey { source: place(term)?, descending, nulls_first: nulls_first.unwrap_or(false) })
    };
    let order = order.into_iter().map(sort_key).collect::<Result<_>>()?;
    let named = listed.names.into_iter().zip(&outputs);
    let fields = named.map(|(name, source)| Field { name, data_type: source.data_type }).collect();
    Ok(Query {
        mode,
        filter,
        grouping,
        outputs,
        order,
        offset: clauses.offset,
        limit: clauses.limit,
        fields,
    })
}

/// Where a term's values are found: in the table, or else among the keys and aggregates.
fn place(scope: &Scope, term: Term, grouping: Option<&mut Grouping>) -> Result<Source> {
    match (term, grouping) {
        (Term::Column(source), None) => Ok(source),
        (Term::Column(source), Some(grouping)) => {
            match grouping.keys.iter().position(|&key| key == source) {
                Some(column) => Ok(Source { column, ..source }),
                None => Err(Error::Query(format!(
                    "the column {} must be in GROUP BY, or inside an aggregate such as min",
                    excerpt(scope.name(source))
                ))),
            }
        }
        (Term::Aggregate(aggregate), Some(Grouping { keys, aggregates })) => {
            let at =
                aggregates.iter().position(|&known| known == aggregate).unwrap_or(aggregates.len());
            if at == aggregates.len() {
                aggregates.push(aggregate);
            }
            Ok(Source { column: keys.len() + at, data_type: aggregate.data_type() })
        }
        (Term::Aggregate(_), None) => unreachable!("a query with an aggregate is grouped"),
    }
}

impl<'a> Listed<'a> {
    fn bind(scope: &'a Scope<'a>, projection: &[SelectItem]) -> Result<Self> {
        let all = || {
            scope.all_columns().map(|source| (Term::Column(source), scope.name(source).to_owned()))
        };
        // `FROM t` alone selects everything.
        let mut items: Vec<(Term, String)> =
            if projection.is_empty() { all().collect() } else { Vec::new() };
        let mut aliases = Vec::new();
        for item in projection {
            let is_plain = |options: &WildcardAdditionalOptions| {
                *options == WildcardAdditionalOptions::default()
            };
            match item {
                SelectItem::UnnamedExpr(expr) => items.push(Term::bind(scope, expr)?),
                SelectItem::ExprWithAlias { expr, alias } => {
                    let term = Term::bind(scope, expr)?.0;
                    aliases.push((fold_case(&alias.value), term));
                    items.push((term, alias.value.clone()));
                }
                SelectItem::Wildcard(options) if is_plain(options) => items.extend(all()),
                SelectItem::QualifiedWildcard(
                    SelectItemQualifiedWildcardKind::ObjectName(table),
                    options,
                ) if is_plain(options) => {
                    scope.check_table(table)?;
                    items.extend(all());
                }
                other => return Err(Error::Unsupported(shown(other))),
            }
        }
        let (terms, names) = items.into_iter().unzip();
        Ok(Listed { scope, terms, names, aliases })
    }

    /// The listed term that `expr` is the position or the alias of.
    fn reference(&self, clause: &str, expr: &Expr) -> Result<Option<Term>> {
        if let Expr::Identifier(name) = unwrap_parentheses(expr) {
            let name = fold_case(&name.value);
            return Ok(self
                .aliases
                .iter()
                .rfind(|(alias, _)| *alias == name)
                .map(|&(_, term)| term));
        }
        let Some(literal) = Literal::parse(expr)? else { return Ok(None) };
        let term = literal
            .count()
            .and_then(|position| self.terms.get(usize::try_from(position).ok()?.checked_sub(1)?));
        let (expr, count) = (shown(expr), self.terms.len());
        let problem = || {
            Error::Query(format!(
                "{clause} {expr} is neither a column nor a position from 1 to {count}"
            ))
        };
        term.copied().map(Some).ok_or_else(problem)
    }

    fn order<'q>(
        &self,
        order_by: Option<&'q OrderByKind>,
    ) -> Result<Vec<(Term, &'q OrderByOptions)>> {
        let bind = |OrderByExpr { expr, options, with_fill }: &'q OrderByExpr| {
            refuse_any([(with_fill.is_some(), "WITH FILL")])?;
            match self.reference("ORDER BY", expr)? {
                Some(term) => Ok((term, options)),
                None => Ok((Term::bind(self.scope, expr)?.0, options)),
            }
        };
        match order_by {
            None => Ok(Vec::new()),
            Some(OrderByKind::All(options)) => {
                Ok(self.terms.iter().map(|&term| (term, options)).collect())
            }
            Some(OrderByKind::Expressions(keys)) => keys.iter().map(bind).collect(),
        }
    }

    /// The keys, if the query groups at all. Its aggregates are added as they are placed.
    fn grouping(
        &self,
        clauses: &Clauses,
        mut ordered: impl Iterator<Item = Term> + Clone,
    ) -> Result<Option<Grouping>> {
        let columns =
            || self.terms.iter().filter_map(|term| term.column()).collect::<Vec<Source>>();
        let mut keys = match clauses.group_by {
            Some(keys) => keys.iter().map(|key| self.group_key(key)).collect::<Result<_>>()?,
            None => columns(),
        };
        let aggregates =
            self.terms.iter().copied().chain(ordered.clone()).any(|term| term.column().is_none());
        let groups = aggregates || !keys.is_empty();
        if clauses.distinct && !groups {
            keys = columns();
        }
        let hides_a_key = keys.iter().any(|&key| !self.terms.contains(&Term::Column(key)));
        let orders_by_hidden = ordered.any(|term| !self.terms.contains(&term));
        refuse_any([
            (clauses.distinct && hides_a_key, "SELECT DISTINCT without every GROUP BY column"),
            (
                clauses.distinct && orders_by_hidden,
                "SELECT DISTINCT ordered by what it does not select",
            ),
        ])?;
        Ok((groups || clauses.distinct).then_some(Grouping { keys, aggregates: Vec::new() }))
    }

    /// A column of the table comes before an alias here, and after it in `ORDER BY`.
    fn group_key(&self, expr: &Expr) -> Result<Source> {
        let term = match Term::bind(self.scope, expr) {
            Ok((term, _)) => term,
            Err(error) => self.reference("GROUP BY", expr)?.ok_or(error)?,
        };
        term.column()
            .ok_or_else(|| Error::Query(format!("GROUP BY {} is an aggregate", shown(expr))))
    }
}
