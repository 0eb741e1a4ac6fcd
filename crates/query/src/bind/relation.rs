//! One item of `FROM`, as names see it.

use std::cell::OnceCell;
use std::sync::Arc;

use bitsift_value::{Error, Field, Result, fold_case, unique_names};
use foldhash::HashMap;
use sqlparser::ast::{TableAlias, TableAliasColumnDef};

use super::{is_same_name, refuse_any, shown};
use crate::expr::Expr;
use crate::plan::ColumnId;

/// Up to so many columns are searched one by one.
const FEW_COLUMNS: usize = 64;

#[derive(Default)]
pub(super) struct Relation {
    /// What `FROM` calls it.
    pub name: Option<String>,
    /// What it also answers to, such as `t`. An alias hides those.
    pub other_names: Vec<String>,
    pub fields: Arc<[Field]>,
    values: Values,
    /// Columns that `USING` has joined: what the bare name now stands for, or `None` if another
    /// relation has that.
    pub merged: HashMap<usize, Option<Expr>>,
    by_name: OnceCell<HashMap<String, usize>>,
}

enum Values {
    /// Ids from this one on, and last that of `rowid`.
    Stored(ColumnId),
    Computed(Vec<Expr>),
}

impl Default for Values {
    fn default() -> Self {
        Values::Computed(Vec::new())
    }
}

impl Relation {
    pub fn stored(fields: Arc<[Field]>, first: ColumnId) -> Relation {
        Relation { fields, values: Values::Stored(first), ..Relation::default() }
    }

    /// A name that repeats gains `_1`.
    pub fn computed(names: &[impl AsRef<str>], values: Vec<Expr>) -> Relation {
        let fields = unique_names(names)
            .into_iter()
            .zip(&values)
            .map(|(name, it)| Field { name, data_type: it.data_type });
        Relation {
            fields: fields.collect(),
            values: Values::Computed(values),
            ..Relation::default()
        }
    }

    pub fn named(self, name: &str) -> Relation {
        Relation { name: Some(name.into()), ..self }
    }

    pub fn aliased(mut self, alias: Option<&TableAlias>) -> Result<Relation> {
        let Some(TableAlias { explicit: _, name, columns, at }) = alias else { return Ok(self) };
        refuse_any([(at.is_some(), "AT after an alias")])?;
        if !columns.is_empty() {
            let names = renamed(self.fields.iter().map(|it| it.name.clone()).collect(), columns)?;
            self = Relation::computed(&names, (0..names.len()).map(|at| self.value(at)).collect());
        }
        Ok(Relation { name: Some(name.value.clone()), other_names: Vec::new(), ..self })
    }

    /// The position of a column. That of `rowid` is just past the fields.
    pub fn find(&self, name: &str) -> Option<usize> {
        let fields = &self.fields;
        let by_name =
            || (0..fields.len()).rev().map(|at| (fold_case(&fields[at].name), at)).collect();
        let found = match fields.len() {
            ..=FEW_COLUMNS => fields.iter().position(|field| is_same_name(&field.name, name)),
            _ => self.by_name.get_or_init(by_name).get(&fold_case(name)).copied(),
        };
        found.or((matches!(self.values, Values::Stored(_)) && name.eq_ignore_ascii_case("rowid"))
            .then_some(fields.len()))
    }

    pub fn has(&self, id: ColumnId) -> bool {
        match &self.values {
            Values::Stored(first) => (*first..=first + self.fields.len()).contains(&id),
            Values::Computed(values) => values.iter().any(|it| it.reads(id)),
        }
    }

    pub fn column_name(&self, at: usize) -> &str {
        self.fields.get(at).map_or("rowid", |field| &field.name)
    }

    /// A column after the relation's name.
    pub fn value(&self, at: usize) -> Expr {
        match &self.values {
            Values::Stored(first) => Expr::column(
                first + at,
                self.fields.get(at).map_or(bitsift_value::DataType::BigInt, |it| it.data_type),
            ),
            Values::Computed(values) => values[at].clone(),
        }
    }

    /// A column by its bare name, or in `*`.
    pub fn bare_value(&self, at: usize) -> Option<Expr> {
        self.merged.get(&at).cloned().unwrap_or_else(|| Some(self.value(at)))
    }
}

/// `names` with the first of them replaced by those of an alias.
pub(super) fn renamed(
    mut names: Vec<String>,
    columns: &[TableAliasColumnDef],
) -> Result<Vec<String>> {
    refuse_any([(
        columns.iter().any(|it| it.data_type.is_some()),
        "a type in a list of column names",
    )])?;
    if let Some(extra) = columns.get(names.len()) {
        let problem = format!(
            "there are {} columns, and so none to call {}",
            names.len(),
            shown(&extra.name)
        );
        return Err(crate::sql::locate(Error::query(problem), extra.name.span));
    }
    names.iter_mut().zip(columns).for_each(|(name, new)| name.clone_from(&new.name.value));
    Ok(names)
}
