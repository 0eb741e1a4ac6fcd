//! The names that a query can use.

use std::cell::{Cell, OnceCell, RefCell};

use bitsift_store::ROWID;
use bitsift_value::{Error, Field, Result, excerpt, find_field, fold_case, no_such_column};
use foldhash::HashMap;
use sqlparser::ast::{self, Ident, ObjectName};

use super::shown;
use crate::Index;
use crate::expr::{ELEMENT, Expr};

/// An alias used twice in the next alias, again and again, doubles an expression each time.
const MOST_EXPANDED_OPERATIONS: u32 = 1 << 20;
/// Up to so many columns are searched one by one.
const FEW_COLUMNS: usize = 64;

pub(super) struct Scope<'a> {
    pub index: &'a Index,
    /// That of the query which this one is a subquery of.
    pub outer: Option<&'a Scope<'a>>,
    /// False without `FROM`.
    pub has_table: bool,
    /// What `FROM` calls the table, and what `unnest` joins to it.
    pub written_names: Vec<String>,
    /// Whether the table also answers to `t` and to its index's names. An alias hides those.
    pub has_usual_names: bool,
    /// The column that `unnest` adds.
    pub element: Option<Field>,
    /// The names given with `AS` so far, in lower case.
    pub aliases: HashMap<String, Expr>,
    pub notices: RefCell<Vec<String>>,
    expanded_operations: Cell<u32>,
    columns_by_name: OnceCell<HashMap<String, usize>>,
}

fn is_same_name(a: &str, b: &str) -> bool {
    a == b || fold_case(a) == fold_case(b)
}

impl<'a> Scope<'a> {
    pub fn new(index: &'a Index, outer: Option<&'a Scope<'a>>) -> Self {
        Scope {
            index,
            outer,
            has_table: true,
            written_names: Vec::new(),
            has_usual_names: true,
            element: None,
            aliases: Default::default(),
            notices: Default::default(),
            expanded_operations: Default::default(),
            columns_by_name: Default::default(),
        }
    }

    /// For the name in `FROM`, or before `.*`.
    pub fn check_table(&self, name: &ObjectName) -> Result<()> {
        match name.0.as_slice() {
            [only] if let Some(name) = only.as_ident() => self.check_qualifier(name),
            _ => Err(self.no_such_table(name)),
        }
    }

    pub fn is_usual_name(&self, name: &Ident) -> bool {
        let names = self.index.names.iter().map(String::as_str);
        names.chain(["t"]).any(|known| is_same_name(known, &name.value))
    }

    /// This scope and those around it, from the inside out.
    fn enclosing(&self) -> impl Iterator<Item = &Scope<'a>> {
        std::iter::successors(Some(self), |scope| scope.outer)
    }

    /// A name that some `FROM` spells comes before one that a table merely answers to.
    fn check_qualifier(&self, name: &Ident) -> Result<()> {
        let spells = |it: &Scope| it.written_names.iter().any(|it| is_same_name(it, &name.value));
        let answers = |it: &Scope| it.has_usual_names && it.is_usual_name(name);
        match self.enclosing().position(spells).or_else(|| self.enclosing().position(answers)) {
            Some(0) => Ok(()),
            Some(_) => Err(correlated(name)),
            None if self.find_column(&name.value).is_some() => {
                Err(Error::unsupported(format!("a field of the column {}", shown(name))))
            }
            None => Err(self.no_such_table(name)),
        }
    }

    pub fn no_such_table(&self, name: &impl std::fmt::Display) -> Error {
        let known = match self.written_names.first().filter(|_| !self.has_usual_names) {
            Some(alias) => excerpt(alias),
            None => format!("t or \"{}\"", excerpt(&self.index.names[0])),
        };
        Error::query(format!("there is no table {}; this one is called {known}", shown(name)))
    }

    /// What `*` stands for.
    pub fn all_columns(&self) -> Result<impl Iterator<Item = (Expr, String)>> {
        self.require_table()?;
        let columns = (0..self.index.fields.len()).chain(self.element.as_ref().map(|_| ELEMENT));
        Ok(columns.map(|column| (self.expr(column), self.field(column).name.clone())))
    }

    fn require_table(&self) -> Result<()> {
        let problem = || Error::query("the query has no FROM; the table is called t");
        self.has_table.then_some(()).ok_or_else(problem)
    }

    pub fn field(&self, column: usize) -> &Field {
        self.element
            .as_ref()
            .filter(|_| column == ELEMENT)
            .unwrap_or_else(|| self.index.field(column))
    }

    pub fn expr(&self, column: usize) -> Expr {
        Expr::column(column, self.field(column).data_type)
    }

    pub fn alias(&self, name: &Ident) -> Option<&Expr> {
        self.aliases.get(&fold_case(&name.value))
    }

    /// A copy of what an alias stands for.
    pub fn expand(&self, alias: &Expr) -> Result<Expr> {
        self.expanded_operations.update(|count| count.saturating_add(alias.size));
        if self.expanded_operations.get() > MOST_EXPANDED_OPERATIONS {
            let problem =
                format!("the aliases stand for over {MOST_EXPANDED_OPERATIONS} operations");
            return Err(Error::query(problem));
        }
        Ok(alias.clone())
    }

    pub fn find_column(&self, name: &str) -> Option<usize> {
        let fields = &self.index.fields;
        let by_name =
            || (0..fields.len()).rev().map(|at| (fold_case(&fields[at].name), at)).collect();
        let stored = || match fields.len() {
            ..=FEW_COLUMNS => find_field(fields, name),
            _ => self.columns_by_name.get_or_init(by_name).get(&fold_case(name)).copied(),
        };
        find_field(self.element.as_slice(), name)
            .map(|_| ELEMENT)
            .or_else(stored)
            .or(name.eq_ignore_ascii_case("rowid").then_some(ROWID))
            .filter(|_| self.has_table)
    }

    /// The column that `name` is, after the name of its table if that is given.
    pub fn column(&self, table: Option<&Ident>, name: &Ident) -> Result<Expr> {
        self.require_table()?;
        table.map_or(Ok(()), |table| self.check_qualifier(table))?;
        let is_outer =
            |it: &Scope| it.find_column(&name.value).is_some() || it.alias(name).is_some();
        match self.find_column(&name.value) {
            Some(column) => Ok(self.expr(column)),
            None if table.is_none() && self.enclosing().skip(1).any(is_outer) => {
                Err(correlated(name))
            }
            None => {
                let hint = if name.quote_style == Some('"') {
                    " (text goes in 'single quotes')"
                } else {
                    ""
                };
                Err(Error::query(no_such_column(&self.index.fields, &name.value) + hint))
            }
        }
    }
}

fn correlated(name: &Ident) -> Error {
    Error::unsupported(format!(
        "a correlated subquery, which takes {} from the query around it,",
        shown(name)
    ))
}

pub(super) fn unwrap_parentheses(mut expr: &ast::Expr) -> &ast::Expr {
    while let ast::Expr::Nested(inner) = expr {
        expr = inner;
    }
    expr
}
