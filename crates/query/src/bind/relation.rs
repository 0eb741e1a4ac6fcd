//! One item of `FROM`, as names see it.

use std::cell::OnceCell;
use std::sync::Arc;

use bitsift_value::{Error, Field, Result, fold_case, nesting, unique_names};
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
    /// Whether its name also stands for its one column, as `i` does in `FROM range(3) AS i`.
    pub names_its_column: bool,
    values: Values,
    /// Columns that `USING` has joined: what the bare name now stands for, or `None` if another
    /// relation has that.
    pub merged: HashMap<usize, Option<Expr>>,
    by_name: OnceCell<HashMap<String, usize>>,
}

enum Values {
    Stored {
        /// Ids from this one on, and last that of `rowid`.
        first: ColumnId,
        /// With the fields of objects, which have no bare names.
        all: Arc<[Field]>,
        /// If it has such fields, where among them the others are.
        places: Vec<usize>,
    },
    Computed(Vec<Expr>),
}

impl Default for Values {
    fn default() -> Self {
        Values::Computed(Vec::new())
    }
}

impl Relation {
    pub fn stored(all: Arc<[Field]>, first: ColumnId) -> Relation {
        let (mut fields, mut places) = (all.clone(), Vec::new());
        if all.iter().any(|it| nesting::is_field(&it.name)) {
            places.extend((0..all.len()).filter(|&at| !nesting::is_field(&all[at].name)));
            fields = places.iter().map(|&at| all[at].clone()).collect();
            places.push(all.len());
        }
        Relation { fields, values: Values::Stored { first, all, places }, ..Relation::default() }
    }

    /// Each column that its table stores, with its name.
    pub fn stored_columns(&self) -> impl Iterator<Item = (&str, Expr)> {
        let (first, all) = match &self.values {
            Values::Stored { first, all, .. } => (*first, &all[..]),
            Values::Computed(_) => (0, &[][..]),
        };
        (first..).zip(all).map(|(id, it)| (it.name.as_str(), Expr::column(id, it.data_type)))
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
        found.or((matches!(self.values, Values::Stored { .. })
            && name.eq_ignore_ascii_case("rowid"))
        .then_some(fields.len()))
    }

    pub fn has(&self, id: ColumnId) -> bool {
        match &self.values {
            Values::Stored { first, all, .. } => (*first..=first + all.len()).contains(&id),
            Values::Computed(values) => values.iter().any(|it| it.reads(id)),
        }
    }

    pub fn column_name(&self, at: usize) -> &str {
        self.fields.get(at).map_or("rowid", |field| &field.name)
    }

    /// A column after the relation's name.
    pub fn value(&self, at: usize) -> Expr {
        match &self.values {
            Values::Stored { first, places, .. } => Expr::column(
                first + places.get(at).unwrap_or(&at),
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
