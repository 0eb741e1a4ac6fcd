//! The names that one `SELECT` can use. A name that it lacks is looked for in the scopes around it.

use std::cell::RefCell;

use bitsift_value::{Error, Fault, Field, Result, excerpt, fold_case, no_such_column};
use foldhash::HashMap;
use sqlparser::ast::{Ident, NamedWindowDefinition};

use super::pending::Pending;
use super::query::Cte;
use super::relation::Relation;
use super::{Binder, is_same_name, shown};
use crate::expr::Expr;
use crate::plan::ColumnId;
use crate::sql::locate;

/// An alias used twice in the next alias, again and again, doubles an expression each time.
const MOST_EXPANDED_OPERATIONS: u32 = 1 << 20;

pub(super) struct Scope<'a> {
    pub binder: &'a Binder<'a>,
    pub outer: Option<&'a Scope<'a>>,
    /// What `WITH` has defined.
    pub ctes: Vec<Cte>,
    pub relations: Vec<Relation>,
    /// The names given with `AS` so far, in lower case.
    pub aliases: HashMap<String, Expr>,
    pub named_windows: &'a [NamedWindowDefinition],
    pub pending: RefCell<Pending>,
}

/// A column, and its name as its table spells it.
pub(super) type Named<'a> = (Expr, &'a str);

impl<'a> Scope<'a> {
    pub fn new(binder: &'a Binder<'a>, outer: Option<&'a Scope<'a>>) -> Self {
        let (ctes, relations, aliases, pending) = Default::default();
        Scope { binder, outer, ctes, relations, aliases, named_windows: &[], pending }
    }

    /// An empty one inside this.
    pub fn inner(&self) -> Scope<'_> {
        Scope::new(self.binder, Some(self))
    }

    /// This scope and those around it, from the inside out.
    pub fn enclosing(&self) -> impl Iterator<Item = &Scope<'a>> {
        std::iter::successors(Some(self), |scope| scope.outer)
    }

    /// The relations that go by `name`, from the inside out. A name that some `FROM` spells comes
    /// before one that a table merely answers to.
    pub fn relations_named(&self, name: &Ident) -> Result<Vec<&Relation>> {
        let spells =
            |it: &&Relation| it.name.as_ref().is_some_and(|it| is_same_name(it, &name.value));
        let answers =
            |it: &&Relation| it.other_names.iter().any(|it| is_same_name(it, &name.value));
        for is_named in [&spells as &dyn Fn(&&Relation) -> bool, &answers] {
            let mut found = Vec::new();
            for scope in self.enclosing() {
                let before = found.len();
                found.extend(scope.relations.iter().filter(is_named));
                if before == 0 && found.len() > 1 {
                    let problem =
                        Error::query(format!("several tables are called {}", shown(name)));
                    return Err(locate(problem.with_help("give each an alias"), name.span));
                }
            }
            if !found.is_empty() {
                return Ok(found);
            }
        }
        let known: Vec<&str> = self.relations.iter().filter_map(|it| it.name.as_deref()).collect();
        let problem = Error::query(format!("there is no table {} here", shown(name)))
            .because(Fault::UnknownTable);
        let help = if known.is_empty() {
            "name the column alone".into()
        } else {
            format!("those in FROM are called {}", excerpt(&known.join(", ")))
        };
        Err(locate(problem.with_help(help), name.span))
    }

    /// The column of this scope's own relations that a bare `name` is.
    pub fn own_column(&self, name: &str) -> Result<Option<Named<'_>>> {
        find_among(&self.relations, name).map(|found| {
            let (relation, at) = found.map(|(relation, at)| (&self.relations[relation], at))?;
            Some((relation.bare_value(at)?, relation.column_name(at)))
        })
    }

    /// The column that `name` is, after the name of its table if that is given.
    pub fn column<'s>(&'s self, table: Option<&Ident>, name: &'s Ident) -> Result<Named<'s>> {
        let missing = |fields: Vec<Field>| {
            let error =
                Error::query(no_such_column(&fields, &name.value)).because(Fault::UnknownColumn);
            let error = match (name.quote_style, fields.is_empty()) {
                (Some('"'), _) => error.with_help("text goes in 'single quotes'"),
                (_, true) => error.with_help("the query has no FROM"),
                _ => error,
            };
            locate(error, name.span)
        };
        if let Some(table) = table {
            let relations = self.relations_named(table)?;
            let found = relations
                .iter()
                .find_map(|it| it.find(&name.value).map(|at| (it.value(at), it.column_name(at))));
            return found.ok_or_else(|| missing(relations[0].fields.to_vec()));
        }
        for scope in self.enclosing() {
            if let Some(found) = scope.own_column(&name.value)? {
                return Ok(found);
            } else if let Some(alias) =
                scope.alias(name).filter(|it| !scope.pending.borrow().is_read_by(it))
            {
                return Ok((self.expand(alias)?, &name.value));
            }
        }
        if self.enclosing().any(|scope| scope.alias(name).is_some()) {
            let error = Error::unsupported(format!(
                "{}, the alias of an aggregate, a window function or a subquery, inside a subquery",
                shown(name)
            ));
            return Err(locate(error, name.span));
        }
        let is_named = |it: &&Relation| {
            it.names_its_column && it.name.as_ref().is_some_and(|it| is_same_name(it, &name.value))
        };
        if let Some(function) = self.enclosing().flat_map(|it| &it.relations).find(is_named) {
            return Ok((function.value(0), &name.value));
        }
        Err(missing(self.relations.iter().flat_map(|it| it.fields.iter().cloned()).collect()))
    }

    /// What messages call a column of its relations.
    pub fn name_of(&self, id: ColumnId) -> String {
        let in_relation = |it: &Relation| {
            (0..=it.fields.len())
                .filter(|_| it.has(id))
                .find(|&at| it.value(at).reads(id))
                .map(|at| excerpt(it.column_name(at)))
        };
        self.enclosing()
            .flat_map(|it| &it.relations)
            .find_map(in_relation)
            .unwrap_or("of a subquery".into())
    }

    pub fn alias(&self, name: &Ident) -> Option<&Expr> {
        if self.aliases.is_empty() { None } else { self.aliases.get(&fold_case(&name.value)) }
    }

    /// A copy of what an alias stands for.
    pub fn expand(&self, alias: &Expr) -> Result<Expr> {
        let expanded = &self.binder.expanded_operations;
        expanded.update(|count| count.saturating_add(alias.size));
        if expanded.get() > MOST_EXPANDED_OPERATIONS {
            return Err(Error::query(format!(
                "the aliases stand for over {MOST_EXPANDED_OPERATIONS} operations"
            )));
        } else if alias.is_volatile() {
            let error = Error::unsupported("the alias of a random value, inside another value,");
            return Err(error.with_help("select it in a subquery"));
        }
        Ok(alias.clone())
    }
}

/// Which of `relations` has a column with this bare `name`, and its position there.
pub(super) fn find_among(relations: &[Relation], name: &str) -> Result<Option<(usize, usize)>> {
    let mut found = relations.iter().enumerate().filter_map(|(number, relation)| {
        Some((
            number,
            relation.find(name).filter(|at| !matches!(relation.merged.get(at), Some(None)))?,
        ))
    });
    match (found.next(), found.next()) {
        (Some((first, _)), Some(_)) => {
            let (table, name) =
                (excerpt(relations[first].name.as_deref().unwrap_or("table")), excerpt(name));
            Err(Error::query(format!("several tables have a column {name}"))
                .because(Fault::AmbiguousColumn)
                .with_help(format!("say which, as in {table}.{name}")))
        }
        (only, _) => Ok(only),
    }
}
