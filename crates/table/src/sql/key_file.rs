//! `x IN (FROM 'file')`: a saved bitmap, a list of keys, or a query on a table.

use std::path::Path;
use std::sync::Arc;

use bitsift_bitmap::{Roaring64, Roaring64View};
use bitsift_io::lines::{LineFormat, LineReader};
use bitsift_io::{BitmapFile, Input, KeyKind};
use sqlparser::ast::{self, SelectItem};

use super::clauses::Clauses;
use super::scope::Scope;
use super::{from, select};
use crate::data::{Cell, Column, fold_case};
use crate::error::excerpt;
use crate::expr::{Comparison, Expr, Function, KeySet, Ranges, Spot, logic};
use crate::plan::Mode;
use crate::spelling::is_null_marker;
use crate::{Builder, DataType, Error, Index, Result, Value, exec};

/// Up to this many keys become ranges, which let blocks be skipped.
const MOST_RANGES: usize = 1024;

pub(super) fn among(scope: &Scope, subject: Expr, query: &ast::Query) -> Result<Expr> {
    let clauses = Clauses::of(query)?;
    let file = match clauses.from {
        [only] if only.joins.is_empty() => from::plain_table(&only.relation)?.0.0[0].as_ident(),
        _ => None,
    };
    let name = &file
        .ok_or_else(|| Error::Unsupported("a subquery that reads no one file or table".into()))?
        .value;
    let (path, mut keys) =
        (Path::new(name), Keys { values: Column::new(subject.data_type, 0), has_null: false });
    let is_bare = query.to_string() == format!("SELECT * FROM {}", clauses.from[0])
        && matches!(clauses.projection, [SelectItem::Wildcard(_)]);
    if subject.data_type.element().is_some() {
        return Err(Error::Query("IN (FROM ...) takes single values, and this is a list".into()));
    } else if file.is_some_and(|file| file.quote_style != Some('\'')) {
        keys.add_answer(scope, scope.index, query)?;
    } else if !is_bare || crate::ingest::has_schema(path) {
        let table = open_table(scope, path, &subject, clauses.projection);
        table.and_then(|table| keys.add_answer(scope, &table, query)).map_err(
            |error| match error {
                Error::Query(problem) | Error::Option(problem) => {
                    Error::input(path, problem.trim_start_matches("--type: "))
                }
                other => other,
            },
        )?;
    } else {
        let input = Input::open(path, &std::env::temp_dir())?;
        let bytes = input.map()?;
        match BitmapFile::open(&bytes, path)? {
            Some(BitmapFile { kind, members, .. }) => {
                return among_members(subject, &members, kind, keys, path);
            }
            None => {
                keys.add_lines(scope, &input, subject.as_column().map(|it| &*scope.field(it).name))?
            }
        }
    }
    keys.test(subject)
}

fn open_table(scope: &Scope, path: &Path, subject: &Expr, listed: &[SelectItem]) -> Result<Index> {
    let mut builder = Builder { memory: scope.index.memory, ..Builder::default() };
    // `007` and `1.50` must keep their spelling.
    if let ([SelectItem::UnnamedExpr(ast::Expr::Identifier(column))], DataType::Text) =
        (listed, subject.data_type)
    {
        builder.read.types.push((column.value.clone(), DataType::Text));
    }
    let index = if Index::is_at(path) {
        Index::open(path)?
    } else {
        builder.build_transient(&[path])?.index
    };
    Ok(Index { names: [path.to_string_lossy().into_owned()].into(), ..index })
}

fn among_members(
    subject: Expr,
    members: &Roaring64View,
    kind: KeyKind,
    mut keys: Keys,
    path: &Path,
) -> Result<Expr> {
    let (is_text, count) = (subject.data_type == DataType::Text, members.len());
    if !is_text && subject.data_type.scale() != Some(0) {
        let problem =
            format!("a bitmap holds whole numbers or addresses, and not a {}", subject.data_type);
        return Err(Error::input(path, problem));
    } else if !is_text && count <= MOST_RANGES as u64 {
        members.iter().for_each(|member| keys.values.push_key(member.into()));
        return keys.test(subject);
    }
    let bounds = members.min().zip(members.max()).filter(|_| !is_text);
    let dense = bounds.and_then(|(min, max)| {
        KeySet::dense(min.into(), max.into(), count, members.iter().map(i128::from))
    });
    let bitmap =
        |members: Roaring64| KeySet::Bitmap { members, are_addresses: kind == KeyKind::Addresses };
    logic::test(
        Function::Among(Arc::new(dense.unwrap_or_else(|| bitmap(members.to_roaring())))),
        subject,
    )
}

/// Keys in the type of what they are compared with.
struct Keys {
    values: Column,
    has_null: bool,
}

impl Keys {
    fn add(&mut self, constant: &Expr) -> Result<()> {
        let value = Spot::of(constant, self.values.data_type)?.into_value();
        value.iter().for_each(|value| self.values.push(value.cell()));
        Ok(())
    }

    fn add_answer(&mut self, scope: &Scope, index: &Index, query: &ast::Query) -> Result<()> {
        let answer = exec::run(index, || select::bind(index, query, Mode::Run))?;
        if answer.fields().len() != 1 {
            return Err(Error::Query(
                "IN takes one column; name it, as in IN (SELECT id FROM 'file')".into(),
            ));
        }
        scope.notices.borrow_mut().extend_from_slice(answer.notices());
        for batch in answer {
            let column = &batch?.columns[0];
            for cell in column.cells() {
                match cell {
                    Cell::Null => self.has_null = true,
                    _ if column.data_type.shares_keys_with(self.values.data_type) => {
                        self.values.push(cell)
                    }
                    _ if self.values.data_type == DataType::Text => self.values.push(Cell::Text(
                        Value::of_cell(cell, column.data_type).to_string().as_bytes(),
                    )),
                    _ => self.add(&Expr::constant(cell.into(), column.data_type))?,
                }
            }
        }
        Ok(())
    }

    /// A key a line. The first is a header if it is the `column`'s name, or cannot be a key.
    fn add_lines(&mut self, scope: &Scope, input: &Input, column: Option<&str>) -> Result<()> {
        let (path, is_text) = (input.name(), self.values.data_type == DataType::Text);
        let is_csv =
            crate::ingest::ending(path).is_some_and(|ending| ending == "csv" || ending == "tsv");
        let (mut reader, mut number, mut is_first) =
            (LineReader::open(&[path], LineFormat::default()), 0, true);
        while let Some(wave) = reader.next_wave()? {
            for line in wave.iter().flat_map(|chunk| chunk.lines()) {
                number += 1;
                let fault = |problem: String| Error::at_line(path, number, problem);
                let line = str::from_utf8(line)
                    .map_err(|_| fault("this is neither UTF-8 text nor a saved bitmap".into()))?;
                if line.trim().is_empty() || !is_text && is_null_marker(line.trim().as_bytes()) {
                    continue;
                }
                let key = if is_csv {
                    sole_field(line).map_err(fault)?
                } else {
                    line.trim_ascii().into()
                };
                let is_name =
                    column.is_some_and(|column| fold_case(column) == fold_case(key.trim()));
                let added =
                    if is_first && is_name { None } else { Some(self.add(&Expr::text(&key))) };
                match added {
                    Some(Ok(())) => {}
                    Some(Err(_)) if !is_first || !key.trim().starts_with(char::is_alphabetic) => {
                        return Err(fault(format!(
                            "\"{}\" is no {}",
                            excerpt(&key),
                            self.values.data_type
                        )));
                    }
                    _ if is_name && (is_csv || !is_text) => {}
                    _ => scope.notices.borrow_mut().push(format!(
                        "{}: the first line, \"{}\", is taken as a header",
                        path.display(),
                        excerpt(&key)
                    )),
                }
                is_first = false;
            }
        }
        Ok(())
    }

    fn test(self, subject: Expr) -> Result<Expr> {
        let equal = |cell: Cell| {
            Ranges::compared(Comparison::Equal, Spot::at(cell.into(), subject.data_type))
        };
        let function = match self.values.len() {
            0 if !self.has_null => return Ok(Expr::boolean(false)),
            ..=MOST_RANGES => Function::Within(Ranges::union(self.values.cells().map(equal))),
            _ => Function::Among(Arc::new(KeySet::of_values(&self.values))),
        };
        let test = logic::test(function, subject)?;
        if self.has_null { logic::any(vec![test, Expr::null(DataType::Boolean)]) } else { Ok(test) }
    }
}

/// The value in a line of a CSV file that has one column.
fn sole_field(line: &str) -> std::result::Result<String, String> {
    match line.trim().strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(quoted) if !quoted.replace("\"\"", "").contains('"') => {
            Ok(quoted.replace("\"\"", "\""))
        }
        None if !line.contains([',', ';', '\t']) && !line.trim().starts_with('"') => {
            Ok(line.trim().into())
        }
        _ => {
            Err("this is more than one key; name the column, as in IN (SELECT id FROM 'file')"
                .into())
        }
    }
}
