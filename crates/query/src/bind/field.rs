//! Names of several parts, subscripts, and the fields of objects that they reach.

use bitsift_value::{Cell, DataType, Error, Field, Result, excerpt, nearest_name};
use sqlparser::ast::{self, AccessExpr, Ident, Subscript};

use super::expression::ExprBinder;
use super::objects::{Found, Objects};
use super::{is_same_name, shown};
use crate::expr::{self, Expr, Member, Reading, Step, json};
use crate::sql::{locate, quote_name};

/// The most keys that an error lists.
const MOST_LISTED: usize = 12;

impl ExprBinder<'_> {
    /// A column, perhaps after its table, and then its fields. A table wins over a column of its name.
    pub(super) fn dotted(self, parts: &[&Ident]) -> Result<Expr> {
        let parts = self.scope.without_schema(parts, 1);
        let (value, used) = match parts {
            [table, name, ..] => match self.scope.column(Some(table), name) {
                Ok((column, _)) => (column, 2),
                Err(error) => match self.name(table) {
                    Ok(column) if column.data_type == DataType::Text => (column, 1),
                    Ok(column) if self.scope.relations_named(table).is_err() => (column, 1),
                    Err(several) if self.scope.own_column(&table.value).is_err() => {
                        return Err(several);
                    }
                    _ => return Err(error),
                },
            },
            _ => (self.name(parts[0])?, 1),
        };
        (used..parts.len()).try_fold(value, |object, at| {
            let path: Vec<String> = parts[..at].iter().map(|it| it.to_string()).collect();
            let field = self.field(object, &parts[at].value, &path.join("."));
            field.map_err(|error| locate(error, parts[at].span))
        })
    }

    /// A value with subscripts and fields after it.
    pub(super) fn accessed(self, root: &ast::Expr, mut chain: &[AccessExpr]) -> Result<Expr> {
        let mut written = shown(root);
        let mut value = match root {
            ast::Expr::Identifier(first) => {
                let mut parts = vec![first];
                while let [AccessExpr::Dot(ast::Expr::Identifier(name)), rest @ ..] = chain {
                    written += &chain[0].to_string();
                    parts.push(name);
                    chain = rest;
                }
                self.dotted(&parts)?
            }
            _ => self.bind(root)?,
        };
        for (at, access) in chain.iter().enumerate() {
            let syntax = Some(root).filter(|_| at == 0);
            value = match access {
                AccessExpr::Dot(ast::Expr::Identifier(name)) => {
                    self.field(value, &name.value, &written).map_err(|it| locate(it, name.span))?
                }
                AccessExpr::Subscript(Subscript::Index { index }) => match self.bind(index)? {
                    index if index.data_type != DataType::Text && self.is_array(&value, syntax) => {
                        self.call_on("list_extract", vec![value, index], &[])?
                    }
                    index => self.subscript(value, index, at + 1 < chain.len(), &written)?,
                },
                AccessExpr::Subscript(Subscript::Slice {
                    lower_bound,
                    upper_bound,
                    stride: None,
                }) => {
                    let end = |end: &Option<ast::Expr>, usual| {
                        end.as_ref().map_or(Ok(Expr::integer(usual)), |it| self.bind(it))
                    };
                    let ends = [end(lower_bound, 1)?, end(upper_bound, -1)?];
                    let arguments = [value].into_iter().chain(ends).collect();
                    self.call_on("list_slice", arguments, syntax.as_slice())?
                }
                other => return Err(Error::unsupported(format!("{} after a value", shown(other)))),
            };
            written += &access.to_string();
        }
        Ok(value)
    }

    /// A number picks a text's character, unless the text is a field or `has_more` after it, and is an array.
    fn subscript(self, value: Expr, index: Expr, has_more: bool, written: &str) -> Result<Expr> {
        let is_nested = has_more || Member::of(&value).is_some();
        match index.as_constant() {
            _ if value.data_type != DataType::Text => {}
            Some(Cell::Text(key)) if index.is_untyped() => {
                return self.field(value, Cell::Text(key).text(), written);
            }
            None if index.data_type == DataType::Text => return json::by_key(value, index),
            Some(Cell::Key(at)) if is_nested && index.data_type == DataType::BigInt => {
                let step =
                    Step::Index(if at == 0 { i64::MAX } else { at as i64 - i64::from(at > 0) });
                let found = Objects::of(&value, self.scope.binder).find(&step)?;
                if found.has_arrays {
                    return member(value, step, &found);
                }
            }
            _ => {}
        }
        expr::call("list_extract", vec![value, index])
    }

    /// The field `name`, in any letter case, of an `object` that the statement calls `written`.
    pub(super) fn field(self, object: Expr, name: &str, written: &str) -> Result<Expr> {
        let written = excerpt(written);
        if object.data_type != DataType::Text {
            return Err(Error::query(format!(
                "{written} is {}, and has no fields",
                object.data_type
            )));
        }
        if let Some(field) = self.scope.binder.record_field(&object, name)? {
            return Ok(field);
        }
        let (objects, step) = (Objects::of(&object, self.scope.binder), Step::Key(name.into()));
        let found = objects.find(&step)?;
        if found.is_there {
            return member(object, step, &found);
        } else if let Some(key) = found.keys.iter().find(|it| is_same_name(it, name)) {
            let step = Step::Key(key.clone());
            return member(object, step.clone(), &objects.find(&step)?);
        } else if !objects.are_known {
            return member(object, step, &found);
        } else if found.is_map() || !found.has_values {
            return Ok(Expr::null(DataType::Text));
        }
        let missing = format!("{written} has no field \"{}\"", excerpt(name));
        let keys =
            found.keys.iter().map(|it| Field { name: it.clone(), data_type: DataType::Text });
        let Some(nearest) = nearest_name(&Vec::from_iter(keys), name) else {
            return Err(Error::query(missing).with_help(match self.is_array(&object, None) {
                true => format!("it holds arrays; take {written}[1] or unnest({written})"),
                false => "it holds no JSON object with a key".into(),
            }));
        };
        let mut listed: Vec<String> =
            found.keys.iter().take(MOST_LISTED).map(|it| excerpt(&quote_name(it))).collect();
        listed.extend((found.keys.len() > MOST_LISTED).then(|| "...".into()));
        Err(Error::query(format!("{missing}; did you mean \"{nearest}\"?"))
            .with_help(format!("its fields are {}", listed.join(", "))))
    }

    /// `object.*`.
    pub(super) fn all_fields(self, parts: &[&Ident]) -> Result<Vec<(Expr, String)>> {
        let written = Vec::from_iter(parts.iter().map(|it| it.to_string())).join(".");
        let object = self.dotted(parts)?;
        let found = Objects::of(&object, self.scope.binder).keys()?;
        if found.keys.is_empty() || found.is_map() {
            return Err(Error::query(format!("{} has no fixed fields for *", excerpt(&written)))
                .with_help("json_keys lists the keys of each row"));
        }
        let field = |key: &String| Ok((self.field(object.clone(), key, &written)?, key.clone()));
        found.keys.iter().map(field).collect()
    }

    /// Lets `->>` read a stored field, if that has the text as it is written.
    pub(super) fn extracted(self, value: Expr) -> Result<Expr> {
        let binder = self.scope.binder;
        match Member::of(&value) {
            Some((member, text))
                if member.reading == Reading::Text && Objects::of(text, binder).are_verbatim() =>
            {
                binder.has_members.set(true);
                Member { may_be_stored: true, ..Member::clone(member) }.taken_from(text.clone())
            }
            _ => Ok(value),
        }
    }
}

pub(super) fn member(object: Expr, step: Step, found: &Found) -> Result<Expr> {
    let reading = Reading::Field(found.data_type.unwrap_or(DataType::Text));
    let is_array = found.finds_arrays && !found.finds_others;
    Member { path: vec![step], reading, may_be_stored: true, is_array }.taken_from(object)
}
