//! Schemas, the system tables in them, and the casts and calls that only PostgreSQL has.

use std::sync::Arc;

use bitsift_value::{DataType, Error, Fault, Result, excerpt};
use sqlparser::ast::{self, Ident, ObjectName};

use super::expression::ExprBinder;
use super::objects::passed_on;
use super::relation::Relation;
use super::scope::Scope;
use super::wanted_tables::SystemScan;
use super::{Binder, is_same_name, shown};
use crate::expr::cast::cast;
use crate::expr::{self, Expr, Function, RowFunction};
use crate::plan::Plan;
use crate::postgres::{self, OidAlias, Rows, Schema, SystemTable};
use crate::sql::unwrap_parentheses;

/// The function whose rows have the fields `x` and `n`: an element, and its position.
pub(super) const EXPAND_ARRAY: &str = "_pg_expandarray";

impl Binder<'_> {
    /// The last part of `[[database.]schema.]table`, and its schema.
    pub(super) fn qualified<'n>(
        &self,
        name: &'n ObjectName,
    ) -> Result<(Option<Schema>, &'n Ident)> {
        let word = |at: usize| name.0[at].as_ident().filter(|it| it.quote_style != Some('\''));
        if let count @ (2 | 3) = name.0.len()
            && let Some(schema) = word(count - 2).and_then(|it| Schema::named(&it.value))
            && let Some(table) = word(count - 1)
        {
            let database = word(0).filter(|_| count == 3);
            return match database.filter(|it| !is_same_name(&it.value, &self.system.database())) {
                Some(other) => Err(Error::query(format!("there is no database {}", shown(other)))
                    .with_help(format!("this one is {}", excerpt(&self.system.database())))),
                None => Ok((Some(schema), table)),
            };
        }
        let help = |error: Error| match self.catalog.has_paths() {
            true => error,
            false => error.with_help("the tables are in the schema public"),
        };
        Ok((None, super::from::one_word(name).map_err(help)?))
    }

    /// The same for a table that has to be the user's.
    pub(super) fn user_table<'n>(&self, name: &'n ObjectName) -> Result<&'n Ident> {
        match self.qualified(name)? {
            (None | Some(Schema::Public), table) => Ok(table),
            _ => Err(Error::unsupported(format!(
                "this statement on the system table {}",
                shown(name)
            ))),
        }
    }

    /// The system table that a name means, if any. Without a schema, the user's tables come first.
    pub(super) fn system_table(
        &self,
        schema: Option<Schema>,
        name: &str,
    ) -> Result<Option<&'static SystemTable>> {
        match schema {
            Some(Schema::Public) => Ok(None),
            Some(schema) => SystemTable::named(schema, name).map(Some).ok_or_else(|| {
                Error::query(format!("there is no table {}.{}", schema.name(), excerpt(name)))
                    .because(Fault::UnknownTable)
            }),
            None if !name.get(..3).is_some_and(|it| it.eq_ignore_ascii_case("pg_")) => Ok(None),
            None => {
                let classes = self.system.classes()?;
                let is_visible = |oid| classes.iter().any(|it| it.oid == oid && it.is_visible);
                Ok(SystemTable::named(Schema::Catalog, name).filter(|it| is_visible(it.oid)))
            }
        }
    }

    pub(super) fn scan_system(&self, table: &'static SystemTable) -> Result<(Plan, Relation)> {
        let rows = match table.rows {
            Rows::Listed(list) => list(&self.system)?,
            Rows::None | Rows::OfColumns(_) => Vec::new(),
        };
        let (batch, fields) = (Arc::new(table.batch(&rows)), table.fields());
        let ids = self.arena.ids(fields.iter().map(|it| it.data_type));
        let names: Vec<&str> = fields.iter().map(|it| it.name.as_str()).collect();
        let relation =
            Relation::computed(&names, ids.clone().map(|id| self.arena.expr(id)).collect());
        let scan = SystemScan { table, ids: ids.clone(), batch: batch.clone() };
        self.system_scans.borrow_mut().push(scan);
        Ok((Plan::Values { batch, columns: ids.collect() }, relation.named(table.name)))
    }

    /// A cast that PostgreSQL's types of oids have a part in, or `None`.
    pub(super) fn cast_oid(
        &self,
        written: &ast::Expr,
        to: &ast::DataType,
        value: &Expr,
        lenient: bool,
    ) -> Result<Option<Expr>> {
        match (alias_named(to), alias_of(written)) {
            (Some(alias), _) => self.system.oid_of(alias, value.clone(), lenient).map(Some),
            (_, Some(alias)) if super::literal::data_type(to)? == DataType::Text => {
                self.system.name_of(alias, value.clone()).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// What a select list shows for `value`: a `regclass` and the like are names there.
    pub(super) fn shown_value(&self, written: &ast::Expr, value: Expr) -> Result<Expr> {
        match alias_of(written) {
            Some(alias) => self.system.name_of(alias, value),
            None => Ok(value),
        }
    }

    /// PostgreSQL's name for an item with no alias, if that calls one of its functions or the
    /// statement reads a system table.
    pub(super) fn postgres_label(&self, written: &ast::Expr) -> Option<String> {
        let reads_system = !self.system_scans.borrow().is_empty();
        match unwrap_parentheses(written) {
            ast::Expr::Function(call) => {
                let name = call.name.0.last()?.as_ident()?.value.to_ascii_lowercase();
                (reads_system || postgres::function(&name).is_some()).then_some(name)
            }
            ast::Expr::Cast { expr, data_type, .. } => self.postgres_label(expr).or_else(|| {
                alias_named(data_type).map(|_| data_type.to_string().to_ascii_lowercase())
            }),
            ast::Expr::Identifier(name) if reads_system => Some(name.value.clone()),
            ast::Expr::CompoundIdentifier(parts) if reads_system => {
                Some(parts.last()?.value.clone())
            }
            _ => None,
        }
    }

    /// The field `name` of `record`, if that comes from [`EXPAND_ARRAY`].
    pub(super) fn record_field(&self, record: &Expr, name: &str) -> Result<Option<Expr>> {
        let Some(at) = ["x", "n"].iter().position(|it| it.eq_ignore_ascii_case(name)) else {
            return Ok(None);
        };
        let mut source = record.clone();
        let data_type = loop {
            match source.as_call() {
                Some((Function::Row(it), fields)) if it.name == EXPAND_ARRAY => {
                    break fields[at].data_type;
                }
                _ => match &passed_on(&source, self)[..] {
                    [only] if *only != source && self.has_records.get() => source = only.clone(),
                    _ => return Ok(None),
                },
            }
        };
        let field = RowFunction::any(format!("field {at}"), move |it, output| {
            let fields = it[0].text().trim_matches(['(', ')']).split(',').nth(at);
            Ok(fields
                .filter(|it| !it.is_empty())
                .inspect(|it| output.extend(it.bytes()))
                .map(|_| 0))
        });
        cast(field.of(DataType::Text, vec![record.clone()])?, data_type).map(Some)
    }
}

impl Scope<'_> {
    /// `parts` without the `[database.]schema` before the name of a table, which at least `after` follow.
    pub(super) fn without_schema<'p, 'i>(
        &self,
        parts: &'p [&'i Ident],
        after: usize,
    ) -> &'p [&'i Ident] {
        let names = |it: &Relation, name: &Ident| {
            it.name.iter().chain(&it.other_names).any(|it| is_same_name(it, &name.value))
        };
        let relations = || self.enclosing().flat_map(|it| &it.relations);
        let is_table_at = |&at: &usize| {
            at + after < parts.len()
                && Schema::named(&parts[at - 1].value).is_some()
                && relations().any(|it| names(it, parts[at]))
                && !relations().any(|it| names(it, parts[0]) || it.find(&parts[0].value).is_some())
        };
        &parts[(1..=2).find(is_table_at).unwrap_or(0)..]
    }
}

impl ExprBinder<'_> {
    /// A row for each element of `list`, as the text `(element,position)`.
    pub(super) fn expand_array(self, list: Expr) -> Result<Expr> {
        if list.data_type.element() != Some(DataType::BigInt) {
            return Err(Error::query(format!("{EXPAND_ARRAY} takes a list of whole numbers")));
        }
        self.scope.binder.has_records.set(true);
        let fields = vec![self.unnested(list.clone())?, self.unnested(subscripts(list)?)?];
        let record = RowFunction::spelled(EXPAND_ARRAY, |it, output| {
            let element = bitsift_value::Value::of_cell(it[0], DataType::BigInt);
            output.extend(format!("({element},{})", it[1].key()).bytes())
        });
        record.seeing_nulls().of(DataType::Text, fields)
    }
}

/// The positions that `list` has.
pub(super) fn subscripts(list: Expr) -> Result<Expr> {
    expr::call("generate_series", vec![Expr::integer(1), expr::call("array_length", vec![list])?])
}

fn alias_named(data_type: &ast::DataType) -> Option<OidAlias> {
    match data_type {
        ast::DataType::Regclass => Some(OidAlias::Class),
        other => OidAlias::named(&super::literal::custom_name(other)?),
    }
}

/// The kind of oid that a value is, as far as its syntax tells.
fn alias_of(written: &ast::Expr) -> Option<OidAlias> {
    match unwrap_parentheses(written) {
        ast::Expr::Cast { data_type, .. } => alias_named(data_type),
        ast::Expr::Function(call) => {
            let name = &call.name.0[0].as_ident()?.value;
            name.get(..6).filter(|it| it.eq_ignore_ascii_case("to_reg"))?;
            OidAlias::named(&name[3..].to_ascii_lowercase())
        }
        _ => None,
    }
}
