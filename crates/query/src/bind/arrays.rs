//! Arrays of objects, and deeper arrays. Their type is text, but they must never answer as text where a
//! list would answer otherwise.

use bitsift_value::{DataType, Error, Result};
use foldhash::HashSet;
use sqlparser::ast;

use super::Binder;
use super::expression::ExprBinder;
use super::field::member;
use super::objects::{Objects, passed_on};
use super::table_function::element_type;
use crate::expr::{self, Call, Expr, Member, Step, json_array};
use crate::postgres;
use crate::sql::unwrap_parentheses;

impl Binder<'_> {
    /// Whether `value` takes any of its texts from a column or a field of arrays.
    fn has_arrays(&self, value: &Expr) -> bool {
        let (mut pending, mut seen) = (vec![value.clone()], HashSet::default());
        while let Some(value) = pending.pop() {
            if value.data_type != DataType::Text || !seen.insert(value.clone()) {
                continue;
            }
            let stored = value.as_column().and_then(|id| self.stored_column(id));
            match (stored, Member::of(&value)) {
                (Some((table, column)), _) if table.has_arrays(column) => return true,
                (_, Some((member, _))) if member.is_array => return true,
                _ => pending.extend(passed_on(&value, self)),
            }
        }
        false
    }

    /// Reads `json`, which is an element of `array`, in the type that holds all its elements.
    fn element(&self, array: &Expr, json: Expr) -> Result<Expr> {
        member(json, Step::Element, &Objects::of(array, self).find(&Step::Element)?)
    }

    /// The elements of a list or an array. `add` makes the column for those of a list.
    pub(super) fn unnest(
        &self,
        value: Expr,
        add: impl FnOnce(Expr, DataType) -> Result<Expr>,
    ) -> Result<Expr> {
        if !self.has_arrays(&value) {
            let element = element_type(&value)?;
            return add(value, element);
        }
        let json = add(json_array::elements(value.clone())?, DataType::Text)?;
        json.as_column().into_iter().for_each(|id| self.arena.note_source(id, &value));
        self.element(&value, json)
    }
}

impl ExprBinder<'_> {
    /// Whether `value`, which is `written` so, is an array. A cast asks for its text.
    pub(super) fn is_array(self, value: &Expr, written: Option<&ast::Expr>) -> bool {
        !matches!(written.map(unwrap_parentheses), Some(ast::Expr::Cast { .. }))
            && self.scope.binder.has_arrays(value)
    }

    /// Calls a scalar function, whose first arguments are `written` so.
    pub(super) fn call_on(
        self,
        name: &str,
        arguments: Vec<Expr>,
        written: &[&ast::Expr],
    ) -> Result<Expr> {
        let call = Call { name, arguments };
        let is_array = |at: usize| {
            call.arguments.get(at).is_some_and(|it| self.is_array(it, written.get(at).copied()))
        };
        match name {
            "len" | "length" | "char_length" | "character_length" | "array_length"
            | "list_length"
                if is_array(0) =>
            {
                json_array::length(&call)
            }
            "list_extract" | "list_element" | "array_extract" if is_array(0) => {
                self.scope.binder.element(&call.arguments[0], json_array::pick(&call)?)
            }
            "list_slice" | "array_slice" if is_array(0) => json_array::slice(&call),
            "list_value" | "array_value" | "list_pack" => expr::call(name, call.arguments),
            "concat" | "concat_ws" if (0..call.arguments.len()).any(is_array) => Err(refusal(name)),
            "contains" | "reverse" if is_array(0) => Err(refusal(name)),
            _ if (name.starts_with("list_") || name.starts_with("array_")) && is_array(0) => {
                Err(refusal(name))
            }
            _ if let Some(bind) =
                postgres::function(name).or_else(|| postgres::overload(&call)) =>
            {
                bind(&call, &self.scope.binder.system)
            }
            _ => expr::call(name, call.arguments),
        }
    }
}

pub(super) fn refusal(name: &str) -> Error {
    Error::unsupported(format!("{name} of an array of objects or of arrays"))
        .with_help("unnest(x) gives its elements, and x::VARCHAR its JSON text")
}
