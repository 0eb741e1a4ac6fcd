//! Calls of functions of every kind.

use bitsift_value::{DataType, Error, Result};
use sqlparser::ast::{
    self, FunctionArg, FunctionArgExpr, FunctionArgumentClause, FunctionArguments, NullTreatment,
};

use super::aggregate::{self, Call};
use super::expression::{ExprBinder, misplaced};
use super::system::{EXPAND_ARRAY, subscripts};
use super::{refuse_any, shown, window};
use crate::expr::{Comparison, Expr, Function, logic, width_bucket};
use crate::plan::{Aggregate, Needed};
use crate::sql::locate;

/// The names of the scalar, aggregate and window functions, in lower case.
pub fn function_names() -> impl Iterator<Item = &'static str> {
    let scalar = crate::ScalarFunction::all().flat_map(|it| it.names).copied();
    let all = scalar.chain(aggregate::names()).chain(window::NAMES);
    all.filter(|name| name.starts_with(char::is_alphabetic))
}

impl ExprBinder<'_> {
    pub(super) fn function(self, function: &ast::Function) -> Result<Expr> {
        let span = function.name.0.first().and_then(|it| it.as_ident()).map(|it| it.span);
        self.call(function).map_err(|error| span.into_iter().fold(error, locate))
    }

    fn call(self, function: &ast::Function) -> Result<Expr> {
        let ast::Function {
            name,
            uses_odbc_syntax: _,
            parameters,
            args,
            within_group,
            filter,
            null_treatment,
            over,
        } = function;
        let name = super::from::one_word(name)
            .map_err(|_| Error::unsupported(format!("the function {}", shown(name))))?
            .value
            .to_ascii_lowercase();
        let (distinct, arguments, clauses) = match args {
            FunctionArguments::None => (false, &[][..], &[][..]),
            FunctionArguments::Subquery(query) if name == "array" => return self.array_of(query),
            FunctionArguments::Subquery(_) => {
                return Err(Error::unsupported(format!("{} of a subquery", shown(&name))));
            }
            FunctionArguments::List(ast::FunctionArgumentList {
                duplicate_treatment,
                args,
                clauses,
            }) => (
                *duplicate_treatment == Some(ast::DuplicateTreatment::Distinct),
                &args[..],
                &clauses[..],
            ),
        };
        let (mut order, mut nulls) = (&[][..], *null_treatment);
        for clause in clauses {
            match clause {
                FunctionArgumentClause::OrderBy(keys) => order = keys,
                FunctionArgumentClause::IgnoreOrRespectNulls(treatment) => nulls = Some(*treatment),
                other => return Err(Error::unsupported(format!("{} inside a call", shown(other)))),
            }
        }
        refuse_any([
            (*parameters != FunctionArguments::None, "a call with two lists of arguments"),
            (nulls.is_some() && over.is_none(), "IGNORE NULLS or RESPECT NULLS without OVER"),
        ])?;
        let argument = |argument| match argument {
            &FunctionArg::Unnamed(FunctionArgExpr::Expr(ref expr)) => Some(Ok(expr)),
            FunctionArg::Unnamed(FunctionArgExpr::Wildcard)
                if name == "count" && arguments.len() == 1 =>
            {
                None
            }
            other => {
                Some(Err(Error::unsupported(format!("the argument {} of {name}", shown(other)))))
            }
        };
        let arguments = arguments.iter().filter_map(argument).collect::<Result<Vec<_>>>()?;
        let call = Call {
            name: &name,
            arguments,
            distinct,
            order,
            within_group,
            filter: filter.as_deref(),
        };
        let allow =
            |place: Option<&str>| place.map_or(Ok(()), |place| Err(misplaced(&name, place)));
        match over {
            Some(over) => allow(self.no_windows_in).and_then(|()| {
                window::bind(self, &call, over, nulls == Some(NullTreatment::IgnoreNulls))
            }),
            None if aggregate::is_aggregate(&name) => {
                allow(self.no_aggregates_in).and_then(|()| self.aggregate(&call))
            }
            None if window::needs_window(&name) => Err(Error::query(format!("{name} needs OVER"))),
            None => {
                let scalar = self.scalar(&call)?;
                if call.has_modifiers() {
                    return Err(Error::query(format!(
                        "{name} is no aggregate, so it takes no DISTINCT, FILTER or ORDER BY"
                    )));
                }
                Ok(scalar)
            }
        }
    }

    fn aggregate(self, call: &Call) -> Result<Expr> {
        let (scope, is_outer) = (self.scope, std::cell::Cell::new(false));
        let column = |aggregate: Aggregate| {
            // In SQL such an aggregate is over the rows of the query whose columns it reads.
            if scope.enclosing().skip(1).any(|it| !it.relations.is_empty()) {
                let read = Needed::by(aggregate.exprs()).ids();
                let is_around = |&id: &usize| {
                    scope.enclosing().skip(1).flat_map(|it| &it.relations).any(|it| it.has(id))
                };
                is_outer.update(|it| it || !read.is_empty() && read.iter().all(is_around));
            }
            scope.pending.borrow_mut().aggregate(aggregate, &scope.binder.arena)
        };
        let value = aggregate::bind(self.on_rows("another aggregate"), call, &column)?;
        refuse_any([(
            is_outer.get(),
            "an aggregate that reads only columns of the query around it",
        )])?;
        Ok(value.expect("it is an aggregate"))
    }

    /// The element of `list`, for each of which the select list gives a row.
    pub(super) fn unnested(self, list: Expr) -> Result<Expr> {
        if let Some(place) = self.no_windows_in.filter(|&place| place != "GROUP BY") {
            return Err(Error::query(format!("unnest cannot be in {place}"))
                .with_help("put it in FROM, as in FROM t, unnest(tags) AS u(tag)"));
        }
        let (pending, binder) = (&self.scope.pending, self.scope.binder);
        binder
            .unnest(list, |list, element| pending.borrow_mut().unnest(list, element, &binder.arena))
    }

    fn scalar(self, call: &Call) -> Result<Expr> {
        let (pending, arena) = (&self.scope.pending, &self.scope.binder.arena);
        let values = |binder: ExprBinder| binder.bind_all(call.arguments.iter().copied());
        match (call.name, call.arguments.len()) {
            ("random", 0) => Expr::apply(
                Function::Random(arena.column(DataType::Double).0),
                DataType::Double,
                Vec::new(),
            ),
            ("grouping" | "grouping_id", 1..64) => {
                self.no_aggregates_in.map_or(Ok(()), |place| Err(misplaced(&call.name, place)))?;
                let keys = values(self.on_rows("grouping"))?;
                Ok(pending.borrow_mut().grouping(keys, arena))
            }
            // As one list, the edges would be rounded to a common type.
            ("width_bucket", 2) if let ast::Expr::Array(edges) = call.arguments[1] => {
                let mut values =
                    self.bind_all([call.arguments[0]].into_iter().chain(&edges.elem))?;
                width_bucket::of_edges(values.remove(0), values)
            }
            ("unnest", 1) => self.unnested(values(self.without_windows("unnest"))?.remove(0)),
            ("generate_subscripts", 2) => {
                let mut values = values(self.without_windows("unnest"))?;
                let is_first =
                    logic::compare(values.remove(1), Comparison::Equal, Expr::integer(1))?;
                let (list, none) = (values.remove(0), Expr::null(DataType::Text));
                self.unnested(logic::case(vec![(is_first, subscripts(list)?)], none)?)
            }
            // No table is a partition, so it gives no row.
            ("pg_partition_ancestors", 1) => {
                values(self.without_windows("unnest"))?;
                self.unnested(Expr::null(DataType::BigInt.list().expect("it is no list")))
            }
            (EXPAND_ARRAY, 1) => {
                self.expand_array(values(self.without_windows("unnest"))?.remove(0))
            }
            ("struct_extract", 2) => match &values(self)?[..] {
                [object, key]
                    if key.is_untyped()
                        && let Some(key) = key.as_constant() =>
                {
                    self.field(object.clone(), key.text(), &shown(call.arguments[0]))
                }
                _ => Err(Error::query("struct_extract takes a name in 'quotes'")),
            },
            (name, _) => self.extracted(self.call_on(name, values(self)?, &call.arguments)?),
        }
    }
}
