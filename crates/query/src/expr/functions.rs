//! The table of scalar functions, and the checks of their arguments.

use bitsift_value::{DataType, Error, Fault, Result, excerpt};

use super::{
    Expr, bits, cast, json, list_search, lists, logic, math, printf, regexp, round, series, text,
    time, width_bucket,
};

/// A function that SQL can call on the values of one row.
///
/// ```
/// use bitsift_query::ScalarFunction;
///
/// assert_eq!(ScalarFunction::named("lcase").unwrap().names[0], "lower");
/// ```
#[derive(Debug)]
pub struct ScalarFunction {
    /// Its name in lower case, and then its aliases.
    pub names: &'static [&'static str],
    /// What goes between its parentheses, with the optional parts in brackets.
    pub parameters: &'static str,
    /// One line on what it gives.
    pub help: &'static str,
    bind: fn(&Call) -> Result<Expr>,
}

const FAMILIES: &[&[ScalarFunction]] = &[
    logic::FUNCTIONS,
    cast::FUNCTIONS,
    math::FUNCTIONS,
    width_bucket::FUNCTIONS,
    round::FUNCTIONS,
    bits::FUNCTIONS,
    text::FUNCTIONS,
    printf::FUNCTIONS,
    regexp::FUNCTIONS,
    time::FUNCTIONS,
    time::construct::FUNCTIONS,
    time::difference::FUNCTIONS,
    lists::FUNCTIONS,
    list_search::FUNCTIONS,
    series::FUNCTIONS,
    json::FUNCTIONS,
];

/// An entry of the table. `bind` checks the arguments of a call, and makes its expression.
pub(super) const fn function(
    names: &'static [&'static str],
    parameters: &'static str,
    help: &'static str,
    bind: fn(&Call) -> Result<Expr>,
) -> ScalarFunction {
    ScalarFunction { names, parameters, help, bind }
}

impl ScalarFunction {
    /// Every function, with related ones together.
    pub fn all() -> impl Iterator<Item = &'static ScalarFunction> {
        FAMILIES.iter().copied().flatten()
    }

    /// The one that has this name or alias, in lower case.
    pub fn named(name: &str) -> Option<&'static ScalarFunction> {
        // A few hundred names, nearly all ruled out by their length, need no index.
        ScalarFunction::all().find(|function| function.names.contains(&name))
    }
}

/// A function's name in lower case, and its arguments.
pub(crate) struct Call<'a> {
    pub name: &'a str,
    pub arguments: Vec<Expr>,
}

pub(crate) fn call(name: &str, arguments: Vec<Expr>) -> Result<Expr> {
    let function = ScalarFunction::named(name).ok_or_else(|| unknown(&excerpt(name)))?;
    (function.bind)(&Call { name, arguments })
}

fn unknown(name: &str) -> Error {
    let likeness = |known: &str| {
        strsim::normalized_damerau_levenshtein(name, known) + strsim::jaro_winkler(name, known)
    };
    let known = ScalarFunction::all().flat_map(|function| function.names);
    let nearest = known.max_by(|a, b| likeness(a).total_cmp(&likeness(b))).unwrap_or(&"");
    let error = Error::unsupported(format!("the function {name}")).because(Fault::UnknownFunction);
    if likeness(nearest) < 1.3 {
        error
    } else {
        error.with_help(format!("did you mean {nearest}?"))
    }
}

impl Call<'_> {
    /// The arguments as these types, of which the last `optional` may be left out.
    pub fn typed(&self, types: &[DataType], optional: usize) -> Result<Vec<Expr>> {
        let convert = |(argument, &wanted): (&Expr, &DataType)| {
            let converts = argument.is_untyped()
                || argument.data_type == wanted
                || wanted == DataType::Double && argument.data_type.is_number()
                || wanted.scale() == Some(0) && argument.data_type.scale() == Some(0)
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

    /// The arguments as they are, if there are so many. Otherwise `expected` describes them.
    pub fn exactly<const N: usize>(&self, expected: &str) -> Result<[Expr; N]> {
        self.arguments.clone().try_into().map_err(|_| self.misuse(expected))
    }

    /// The type of an argument; text if it is left out.
    pub fn type_at(&self, at: usize) -> DataType {
        self.arguments.get(at).map_or(DataType::Text, |it| it.data_type)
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
        let (name, given) = (self.name, excerpt(&given.join(", ")));
        let error = Error::query(format!("{name} takes ({expected}), not ({given})"));
        match ScalarFunction::named(name) {
            Some(it) if name.starts_with(char::is_alphabetic) => {
                error.with_help(format!("write {name}({})", it.parameters))
            }
            _ => error,
        }
    }
}
