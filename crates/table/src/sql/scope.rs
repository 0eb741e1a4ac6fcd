//! The names that a query can use.

use std::cell::RefCell;

use sqlparser::ast::{self, Ident, ObjectName};

use super::shown;
use crate::data::{find_field, fold_case, no_such_column};
use crate::error::excerpt;
use crate::expr::{ELEMENT, Expr};
use crate::store::ROWID;
use crate::{Error, Field, Index, Result};

pub(super) struct Scope<'a> {
    pub index: &'a Index,
    /// False without `FROM`.
    pub has_table: bool,
    /// Other names for the table, and for what `unnest` joins to it.
    pub table_aliases: Vec<String>,
    /// The column that `unnest` adds.
    pub element: Option<Field>,
    /// The names given with `AS` so far, in lower case.
    pub aliases: Vec<(String, Expr)>,
    pub notices: RefCell<Vec<String>>,
}

impl<'a> Scope<'a> {
    pub fn new(index: &'a Index) -> Self {
        let (table_aliases, aliases, notices) = Default::default();
        Scope { index, has_table: true, table_aliases, element: None, aliases, notices }
    }

    pub fn check_table(&self, name: &ObjectName) -> Result<()> {
        match name.0.as_slice() {
            [only] if only.as_ident().is_some_and(|name| self.is_table(name)) => Ok(()),
            _ => Err(self.no_such_table(name)),
        }
    }

    fn is_table(&self, name: &Ident) -> bool {
        let names = self.table_aliases.iter().chain(self.index.names.iter()).map(String::as_str);
        names
            .chain(["t"])
            .any(|known| known == name.value || fold_case(known) == fold_case(&name.value))
    }

    fn no_such_table(&self, name: &impl std::fmt::Display) -> Error {
        let (name, table) = (shown(name), excerpt(&self.index.names[0]));
        Error::Query(format!("there is no table {name}; this one is called t or \"{table}\""))
    }

    /// What `*` stands for.
    pub fn all_columns(&self) -> Result<impl Iterator<Item = (Expr, String)>> {
        self.require_table()?;
        let columns = (0..self.index.fields.len()).chain(self.element.as_ref().map(|_| ELEMENT));
        Ok(columns.map(|column| (self.expr(column), self.field(column).name.clone())))
    }

    fn require_table(&self) -> Result<()> {
        let problem = || Error::Query("the query has no FROM; the table is called t".into());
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
        let folded = fold_case(&name.value);
        self.aliases.iter().rfind(|(alias, _)| *alias == folded).map(|(_, expr)| expr)
    }

    /// The column that `name` is, after the name of its table if that is given.
    pub fn column(&self, table: Option<&Ident>, name: &Ident) -> Result<Expr> {
        self.require_table()?;
        if let Some(table) = table.filter(|table| !self.is_table(table)) {
            if find_field(&self.index.fields, &table.value).is_some() {
                return Err(Error::Unsupported(format!("a field of the column {}", shown(table))));
            }
            return Err(self.no_such_table(table));
        }
        let column = find_field(self.element.as_slice(), &name.value)
            .map(|_| ELEMENT)
            .or_else(|| find_field(&self.index.fields, &name.value))
            .or(name.value.eq_ignore_ascii_case("rowid").then_some(ROWID));
        column.map(|column| self.expr(column)).ok_or_else(|| {
            let hint =
                if name.quote_style == Some('"') { " (text goes in 'single quotes')" } else { "" };
            Error::Query(no_such_column(&self.index.fields, &name.value) + hint)
        })
    }
}

pub(super) fn unwrap_parentheses(mut expr: &ast::Expr) -> &ast::Expr {
    while let ast::Expr::Nested(inner) = expr {
        expr = inner;
    }
    expr
}
