//! Functions of JSON text, and the fields of objects.

use std::sync::Arc;

use bitsift_value::json::{Item, Kind};
use bitsift_value::{Cell, DataType, Error, Result, excerpt, sort_key};

use super::cast::cast;
use super::functions::{ScalarFunction, function};
use super::json_path::{self, Step};
use super::{Call, Expr, Function, RowFunction};

const TEXT: DataType = DataType::Text;

pub(super) const FUNCTIONS: &[ScalarFunction] = &[
    function(
        &["json_extract_string", "json_extract_path_text"],
        "json, path",
        "`json->>path`: the value at `path` as text. A string loses its quotes, and `null` is NULL",
        |call| extract(call, Reading::Text),
    ),
    function(
        &["json_extract", "json_extract_path"],
        "json, path",
        "`json->path`: the value at `path` as JSON",
        |call| extract(call, Reading::Json),
    ),
    function(
        &["json_exists"],
        "json, path",
        "Whether it has a value at `path`, be it `null`",
        |call| {
            call.exactly::<2>("a text and a path")?;
            at_path(call, DataType::Boolean, |found, _| Ok(Some(found.is_some().into())))
        },
    ),
    function(
        &["json_type"],
        "json [, path]",
        "`OBJECT`, `ARRAY`, `VARCHAR`, `BOOLEAN`, `UBIGINT`, `BIGINT`, `DOUBLE` or `NULL`",
        |call| {
            at_path(call, TEXT, |found, output| {
                let name = found.map_or(Cell::Null, |it| Cell::Text(type_name(it).as_bytes()));
                RowFunction::result(name, output)
            })
        },
    ),
    function(&["json_keys"], "json [, path]", "The keys of an object, as a list", |call| {
        at_path(call, TEXT.list().unwrap_or(TEXT), |found, output| {
            let Some(found) = found else { return Ok(None) };
            let mut spare = Vec::new();
            found.for_each_member(|name, _| {
                sort_key::write_element(Cell::Text(name.text(&mut spare)), output)
            });
            Ok(Some(0))
        })
    }),
    function(
        &["json_array_length"],
        "json [, path]",
        "The number of an array's elements; 0 for any other value",
        |call| {
            at_path(call, DataType::BigInt, |found, _| {
                let mut length = 0;
                Ok(found.inspect(|it| it.for_each_element(|_| length += 1)).map(|_| length))
            })
        },
    ),
    function(&["json_valid"], "text", "Whether it is JSON", |call| {
        let is_valid = RowFunction::any("json_valid", |cells, _| {
            Ok(Some(Item::parse(cells[0].bytes()).is_ok().into()))
        });
        is_valid.of(DataType::Boolean, call.typed(&[TEXT], 0)?)
    }),
];

/// What is made of the value at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reading {
    /// `->`.
    Json,
    /// `->>`.
    Text,
    /// `.name`: what a column of this type holds for it.
    Field(DataType),
}

/// The value at a fixed path. It is computed from the text, unless a rewrite finds a column that has it.
#[derive(Clone, Debug)]
pub(crate) struct Member {
    pub path: Vec<Step>,
    pub reading: Reading,
    /// Whether a stored field would give the same values.
    pub may_be_stored: bool,
    /// Whether its values are known to be arrays.
    pub is_array: bool,
}

impl Member {
    /// The member that `expr` is, and the text that it is taken from.
    pub fn of(expr: &Expr) -> Option<(&Arc<Member>, &Expr)> {
        match expr.as_call()? {
            (Function::Row(RowFunction { member: Some(member), .. }), [text]) => {
                Some((member, text))
            }
            _ => None,
        }
    }

    pub fn data_type(&self) -> DataType {
        if let Reading::Field(own) = self.reading { own } else { TEXT }
    }

    /// The expression that takes it from `text`.
    pub fn taken_from(self, text: Expr) -> Result<Expr> {
        let path: String = self.path.iter().map(Step::to_string).collect();
        let name = match self.reading {
            Reading::Json => format!("json{path}"),
            Reading::Text if self.may_be_stored => format!("text{path}"),
            Reading::Text => format!("string{path}"),
            Reading::Field(own) => format!("{own} field{path}"),
        };
        let member = Arc::new(self);
        let own = member.clone();
        let mut function =
            RowFunction::any(name, move |it, output| own.write(it[0].bytes(), output));
        function.member = Some(member.clone());
        function.of(member.data_type(), vec![text])
    }

    pub fn find<'a>(&self, text: &'a [u8]) -> Result<Option<Item<'a>>> {
        json_path::find(text, &self.path)
    }

    /// As the body of a [`RowFunction`].
    pub fn write(&self, text: &[u8], output: &mut Vec<u8>) -> Result<Option<i128>> {
        self.reading.write(self.find(text)?, output)
    }
}

impl Reading {
    fn write(self, found: Option<Item>, output: &mut Vec<u8>) -> Result<Option<i128>> {
        let (Some(item), mut spare) = (found, Vec::new()) else { return Ok(None) };
        match (self, item.kind) {
            (Reading::Json, _) | (Reading::Text, Kind::Fraction) => item.write_json(output),
            (_, Kind::Null) => return Ok(None),
            (Reading::Text, _) => output.extend_from_slice(item.text(&mut spare)),
            (Reading::Field(own), _) => {
                let cell = item.cell(own, true, &mut spare).ok_or_else(|| {
                    let written = excerpt(Cell::Text(item.written).text());
                    Error::query(format!("{written} does not fit its field's type {own}"))
                        .with_help("->> reads a field as text")
                })?;
                return RowFunction::result(cell, output);
            }
        }
        Ok(Some(0))
    }
}

fn type_name(item: Item) -> &'static str {
    let number = Cell::Text(item.written);
    match item.kind {
        Kind::Null => "NULL",
        Kind::Boolean => "BOOLEAN",
        Kind::Integer if number.text().parse::<u64>().is_ok() => "UBIGINT",
        Kind::Integer if number.text().parse::<i64>().is_ok() => "BIGINT",
        Kind::Integer | Kind::Fraction | Kind::Special => "DOUBLE",
        Kind::String | Kind::Escaped => "VARCHAR",
        Kind::List | Kind::Array => "ARRAY",
        Kind::Object => "OBJECT",
    }
}

/// The text, and the path or the position in an array if there is one.
fn arguments(call: &Call) -> Result<Vec<Expr>> {
    let is_position = call.type_at(1).scale() == Some(0);
    call.typed(&[TEXT, if is_position { DataType::BigInt } else { TEXT }], 1)
}

fn steps(path: Cell) -> Result<Vec<Step>> {
    match path {
        Cell::Key(at) => Ok(vec![Step::Index(at as i64)]),
        text => json_path::parse(text.text()),
    }
}

fn fixed_steps(arguments: &[Expr]) -> Result<Option<Vec<Step>>> {
    let Some(path) = arguments.get(1) else { return Ok(Some(Vec::new())) };
    path.as_constant().filter(|it| *it != Cell::Null).map(steps).transpose()
}

fn at_path(
    call: &Call,
    data_type: DataType,
    body: impl Fn(Option<Item>, &mut Vec<u8>) -> Result<Option<i128>> + Send + Sync + 'static,
) -> Result<Expr> {
    let arguments = arguments(call)?;
    let fixed = fixed_steps(&arguments)?;
    let function = RowFunction::any(call.name, move |cells, output| {
        let found = match &fixed {
            Some(path) => json_path::find(cells[0].bytes(), path),
            None => json_path::find(cells[0].bytes(), &steps(cells[1])?),
        };
        body(found?, output)
    });
    function.of(data_type, arguments)
}

fn extract(call: &Call, reading: Reading) -> Result<Expr> {
    call.exactly::<2>("a text and a path")?;
    let arguments = arguments(call)?;
    let Some(path) = fixed_steps(&arguments)? else {
        return at_path(call, TEXT, move |found, output| reading.write(found, output));
    };
    let (path, text) = match Member::of(&arguments[0]) {
        Some((inner, text)) if inner.reading == Reading::Json => {
            ([&inner.path[..], &path].concat(), text)
        }
        _ => (path, &arguments[0]),
    };
    Member { path, reading, may_be_stored: false, is_array: false }.taken_from(text.clone())
}

/// As in DuckDB, `http->>'status' = 404` compares numbers.
pub(super) fn as_number_beside(value: Expr, other: &Expr) -> Result<Expr> {
    let is_extracted = Member::of(&value).is_some_and(|it| it.0.reading == Reading::Text);
    match is_extracted && other.as_constant().is_some() && other.data_type.is_number() {
        true if other.data_type.is_float() => cast(value, DataType::Double),
        // With no decimals, `403.6` would be rounded and then be equal.
        true => cast(value, DataType::exact(18)),
        false => Ok(value),
    }
}

/// `object[key]` as text, for a key that differs from row to row.
pub(crate) fn by_key(object: Expr, key: Expr) -> Result<Expr> {
    let function = RowFunction::any("field", |cells, output| {
        let found = json_path::find(cells[0].bytes(), &[Step::Key(cells[1].text().into())])?;
        Reading::Field(TEXT).write(found, output)
    });
    function.of(TEXT, vec![object, key])
}
