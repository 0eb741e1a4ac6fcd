//! The table of a query, and the names of its columns.

use sqlparser::ast::{Expr, Ident, ObjectName, TableAlias, TableFactor, TableWithJoins};

use super::{refuse_any, shown};
use crate::data::{find_field, fold_case, no_such_column};
use crate::error::excerpt;
use crate::plan::Source;
use crate::spelling::Moment;
use crate::store::ROWID;
use crate::{Error, Index, Result};

pub(super) struct Scope<'a> {
    pub index: &'a Index,
    alias: Option<&'a str>,
    /// Other names for columns, in lower case. A column's own name comes first.
    column_aliases: Vec<(String, Source)>,
}

impl<'a> Scope<'a> {
    pub fn new(index: &'a Index) -> Self {
        Scope { index, alias: None, column_aliases: Vec::new() }
    }

    pub fn from_clause(index: &'a Index, from: &'a [TableWithJoins]) -> Result<Self> {
        let relation = match from {
            [] => return Err(Error::Query("the query has no FROM; the table is called t".into())),
            [TableWithJoins { relation, joins }] if joins.is_empty() => relation,
            _ => return Err(Error::Unsupported("JOIN".into())),
        };
        let TableFactor::Table {
            name,
            alias,
            args,
            with_hints,
            version,
            with_ordinality,
            partitions,
            json_path,
            sample,
            index_directives,
            inheritance,
        } = relation
        else {
            let is_subquery = matches!(relation, TableFactor::Derived { .. });
            let construct =
                if is_subquery { "a subquery".into() } else { format!("FROM {}", shown(relation)) };
            return Err(Error::Unsupported(construct));
        };
        let has_hints =
            !with_hints.is_empty() || !index_directives.is_empty() || inheritance.is_some();
        let renames = |TableAlias { explicit: _, name: _, columns, at }: &TableAlias| {
            !columns.is_empty() || at.is_some()
        };
        refuse_any([
            (args.is_some(), "a table function"),
            (sample.is_some(), "TABLESAMPLE"),
            (*with_ordinality, "WITH ORDINALITY"),
            (!partitions.is_empty(), "PARTITION"),
            (has_hints || version.is_some() || json_path.is_some(), "a table hint"),
            (alias.as_ref().is_some_and(renames), "renaming columns in FROM"),
        ])?;
        Scope::new(index).check_table(name)?;
        Ok(Scope {
            index,
            alias: alias.as_ref().map(|alias| alias.name.value.as_str()),
            ..Scope::new(index)
        })
    }

    pub fn with_aliases(&self, column_aliases: Vec<(String, Source)>) -> Self {
        Scope { column_aliases, ..*self }
    }

    pub fn check_table(&self, name: &ObjectName) -> Result<()> {
        match name.0.as_slice() {
            [only] if only.as_ident().is_some_and(|name| self.is_table(name)) => Ok(()),
            _ => Err(self.no_such_table(name)),
        }
    }

    fn is_table(&self, name: &Ident) -> bool {
        let mut names =
            self.alias.into_iter().chain(["t"]).chain(self.index.names.iter().map(String::as_str));
        names.any(|known| known == name.value || fold_case(known) == fold_case(&name.value))
    }

    fn no_such_table(&self, name: &impl std::fmt::Display) -> Error {
        let (name, table) = (shown(name), excerpt(&self.index.names[0]));
        Error::Query(format!("there is no table {name}; this one is called t or \"{table}\""))
    }

    pub fn all_columns(&self) -> impl Iterator<Item = Source> {
        (0..self.index.fields.len()).map(|column| self.source(column))
    }

    fn source(&self, column: usize) -> Source {
        Source { column, data_type: self.index.field(column).data_type }
    }

    pub fn name(&self, source: Source) -> &'a str {
        &self.index.field(source.column).name
    }

    /// The column that `expr` names, or `None` if it is no name.
    pub fn column(&self, expr: &Expr) -> Result<Option<Source>> {
        let name = match unwrap_parentheses(expr) {
            Expr::Identifier(name) => name,
            Expr::CompoundIdentifier(parts) => match parts.as_slice() {
                [table, name] if self.is_table(table) => name,
                _ => return Err(self.no_such_table(&parts[0])),
            },
            _ => return Ok(None),
        };
        match find_field(&self.index.fields, &name.value) {
            Some(column) => Ok(Some(self.source(column))),
            None if name.value.eq_ignore_ascii_case("rowid") => Ok(Some(self.source(ROWID))),
            None => {
                let folded = fold_case(&name.value);
                if let Some(&(_, source)) =
                    self.column_aliases.iter().rfind(|(alias, _)| *alias == folded)
                {
                    return Ok(Some(source));
                }
                let hint = if name.quote_style == Some('"') {
                    " (text goes in 'single quotes')"
                } else {
                    ""
                };
                Err(Error::Query(no_such_column(&self.index.fields, &name.value) + hint))
            }
        }
    }
}

pub(super) fn unwrap_parentheses(mut expr: &Expr) -> &Expr {
    while let Expr::Nested(inner) = expr {
        expr = inner;
    }
    expr
}

/// Names the construct at the top of an expression that cannot stand where it does.
pub(super) fn unsupported(expr: &Expr) -> Error {
    let expr = unwrap_parentheses(expr);
    let construct = match expr {
        Expr::Subquery(_) | Expr::Exists { .. } => return Error::Unsupported("a subquery".into()),
        Expr::Function(function) if function.over.is_some() => "a window function (OVER)".into(),
        Expr::Function(function) => format!("the function {}", shown(&function.name)),
        Expr::BinaryOp { .. }
            if Moment::parse(shown(expr).replace(' ', "").as_bytes()).is_some() =>
        {
            return Error::Query(format!(
                "a date goes in quotes, as in '{}'",
                shown(expr).replace(' ', "")
            ));
        }
        Expr::BinaryOp { op, .. } => format!("the operator {op}"),
        Expr::Case { .. } => "CASE".into(),
        Expr::Cast { .. } => "CAST".into(),
        Expr::Value(_) => "a constant here".into(),
        _ => return Error::Unsupported(format!("the expression {}", shown(expr))),
    };
    Error::Unsupported(format!("{construct}, in {},", shown(expr)))
}
