//! Calls by name, and the checks of their arguments.

use bitsift_value::{DataType, Error, Result, excerpt};

use super::{Expr, cast, lists, logic, math, regexp, text, time};

/// A function's name in lower case, and its arguments.
pub(crate) struct Call<'a> {
    pub name: &'a str,
    pub arguments: Vec<Expr>,
}

pub(crate) fn call(name: &str, arguments: Vec<Expr>) -> Result<Expr> {
    let call = Call { name, arguments };
    for family in [lists::call, logic::call, math::call, text::call, regexp::call, time::call] {
        if let Some(expr) = family(&call)? {
            return Ok(expr);
        }
    }
    Err(Error::unsupported(format!("the function {}", excerpt(name))))
}

impl Call<'_> {
    /// The arguments as these types, of which the last `optional` may be left out.
    pub fn typed(&self, types: &[DataType], optional: usize) -> Result<Vec<Expr>> {
        let convert = |(argument, &wanted): (&Expr, &DataType)| {
            let converts = argument.is_untyped()
                || argument.data_type == wanted
                || wanted == DataType::Double && argument.data_type.is_number()
                || wanted == DataType::BigInt && argument.data_type.scale() == Some(0)
                || wanted.is_timestamp() && argument.data_type.is_moment();
            converts.then(|| cast::cast(argument.clone(), wanted))
        };
        let converted: Option<Vec<_>> = self.arguments.iter().zip(types).map(convert).collect();
        let counts = types.len() - optional..=types.len();
        match converted.filter(|_| counts.contains(&self.arguments.len())) {
            Some(converted) => converted.into_iter().collect(),
            None => {
                let name = |(at, it): (usize, &DataType)| match at < *counts.start() {
                    true => it.to_string(),
                    false => format!("perhaps {it}"),
                };
                Err(self.misuse(&types.iter().enumerate().map(name).collect::<Vec<_>>().join(", ")))
            }
        }
    }

    /// The type of the first argument, if it `suits`, and otherwise `usual`.
    pub fn first_type(&self, suits: fn(DataType) -> bool, usual: DataType) -> DataType {
        self.arguments.first().map(|it| it.data_type).filter(|&it| suits(it)).unwrap_or(usual)
    }

    /// An argument that has to be a quoted text; empty if it is left out.
    pub fn quoted(&self, at: usize) -> Result<&str> {
        match self.arguments.get(at) {
            None => Ok(""),
            Some(text) if text.is_untyped() => Ok(text.as_constant().map_or("", |it| it.text())),
            Some(_) => Err(self.misuse(&format!("a text in 'quotes' as argument {}", at + 1))),
        }
    }

    pub fn misuse(&self, expected: &str) -> Error {
        let given: Vec<String> = self.arguments.iter().map(|it| it.data_type.to_string()).collect();
        Error::query(format!(
            "{} takes ({expected}), not ({})",
            self.name,
            excerpt(&given.join(", "))
        ))
    }
}
