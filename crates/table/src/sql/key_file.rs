//! `x IN (FROM 'file')`: a saved bitmap, a list of keys, or a query on a table.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::sync::Arc;

use bitsift_bitmap::{Roaring64, Roaring64View};
use bitsift_io::{BitmapFile, Input, KeyKind, PathContext, Position};
use bitsift_value::spelling::{DateOrder, Moment, is_null_marker};
use bitsift_value::{Cell, Column, DataType, Error, Result, Value, excerpt, fold_case};
use encoding_rs_io::DecodeReaderBytesBuilder;
use sqlparser::ast::{self, SelectItem};

use super::clauses::Clauses;
use super::scope::Scope;
use super::{from, select};
use crate::exec::{Budget, Claim};
use crate::expr::cast::cast;
use crate::expr::{Comparison, Expr, Function, KeySet, Ranges, Spot, logic};
use crate::plan::{Grouping, Mode, Query};
use crate::{Builder, Index, exec};

/// A bit for each possible key is taken while that is no more than this.
const MOST_DENSE_BYTES: u64 = 64 << 20;
/// Up to this many keys become ranges, which let blocks be skipped.
const MOST_RANGES: usize = 1024;

pub(super) fn among(scope: &Scope, subject: Expr, query: &ast::Query) -> Result<Expr> {
    let clauses = Clauses::of(query)?;
    let file = match clauses.from {
        [only] if only.joins.is_empty() => from::plain_table(&only.relation)?.0.0[0].as_ident(),
        _ => None,
    };
    let name = &file
        .ok_or_else(|| Error::unsupported("a subquery that reads no one file or table"))?
        .value;
    let is_file = file.is_some_and(|file| file.quote_style == Some('\''));
    let located = if is_file { super::Setting::locate(name)? } else { name.into() };
    let (path, budget) = (&*located, Budget::new(scope.index.memory));
    let is_bare = query.to_string() == format!("SELECT * FROM {}", clauses.from[0])
        && matches!(clauses.projection, [SelectItem::Wildcard(_)]);
    if subject.data_type.element().is_some() {
        return Err(Error::query("IN (FROM ...) takes single values, and this is a list"));
    } else if !is_file {
        return among_rows(scope, subject, scope.index, bind(scope, scope.index, query)?, &budget);
    } else if !is_bare || bitsift_ingest::has_schema(path) {
        let bound = bind_file(scope, name, path, &subject, query);
        let test =
            bound.and_then(|(table, query)| among_rows(scope, subject, &table, query, &budget));
        return test.map_err(|error| match error {
            Error::Query(problem) => Error::input(path, problem.to_string()),
            other => other,
        });
    }
    let input = Input::open(path, &std::env::temp_dir())?;
    let (bytes, mut keys) = (input.map()?, Keys::new(subject.data_type, &budget));
    if let Some(BitmapFile { kind, members, .. }) = BitmapFile::open(&bytes, path)? {
        return among_members(subject, &members, kind, keys, path);
    }
    keys.add_lines(scope, &input, subject.as_column().map(|it| &*scope.field(it).name))?;
    keys.test(subject)
}

fn bind(outer: &Scope, table: &Index, query: &ast::Query) -> Result<Query> {
    let query = select::bind(Scope::new(table, Some(outer)), query, Mode::Run)?;
    let problem = "IN takes one column; name it, as in IN (SELECT id FROM 'file')";
    if query.fields.len() == 1 { Ok(query) } else { Err(Error::query(problem)) }
}

/// Keys that are compared with text are read as text, so that `1.1` does not become `1.10`.
fn bind_file(
    scope: &Scope,
    name: &str,
    path: &Path,
    subject: &Expr,
    query: &ast::Query,
) -> Result<(Index, Query)> {
    let read = |texts: Vec<(String, DataType)>| -> Result<(Index, Query)> {
        let mut builder = Builder { memory: scope.index.memory, ..Builder::default() };
        builder.read.types = texts;
        let index = match Index::is_at(path) {
            true => Index::open(path)?,
            false => builder.build_transient(&[path])?.index,
        };
        let names = [name.to_owned()].into();
        let table = Index { names, memory: scope.index.memory, ..index };
        bind(scope, &table, query).map(|query| (table, query))
    };
    let (table, typed) = read(Vec::new())?;
    let mut columns = Vec::new();
    if subject.data_type == DataType::Text && !subject.is_untyped() && !Index::is_at(path) {
        list_spelled_columns(&typed.outputs[0], typed.grouping.as_ref(), &mut columns);
    }
    let is_computed = typed.grouping.as_ref().is_some_and(|it| {
        (0..it.aggregates.len()).any(|at| typed.outputs[0].reads(it.keys.len() + at))
    });
    let fields = columns.iter().filter_map(|&column| table.fields.get(column));
    let texts: Vec<_> = fields
        .filter(|it| !it.data_type.has_bytes())
        .map(|it| (it.name.clone(), DataType::Text))
        .collect();
    let is_decimal = |&column: &usize| table.field(column).data_type.scale() > Some(0);
    let padded =
        columns.iter().copied().find(is_decimal).filter(|_| !bitsift_ingest::has_schema(path));
    match (if texts.is_empty() || is_computed { None } else { read(texts).ok() }, padded) {
        (Some(as_text), _) => Ok(as_text),
        (None, Some(column)) => Err(Error::query(format!(
            "{} is used as a number, which loses the spelling that text is compared by",
            excerpt(&table.field(column).name)
        ))),
        (None, None) => Ok((table, typed)),
    }
}

/// Adds the table's columns whose spelling can show in `value`.
fn list_spelled_columns(value: &Expr, grouping: Option<&Grouping>, columns: &mut Vec<usize>) {
    match (value.as_column(), grouping, value.as_call()) {
        (Some(column), None, _) => columns.push(column),
        (Some(place), Some(Grouping { keys, .. }), _) if place < keys.len() => {
            list_spelled_columns(&keys[place], None, columns)
        }
        (Some(place), Some(Grouping { keys, aggregates, .. }), _) => {
            let aggregate = &aggregates[place - keys.len()];
            let picked =
                aggregate.argument.iter().filter(|it| it.data_type == aggregate.data_type());
            picked.for_each(|it| list_spelled_columns(it, None, columns))
        }
        (.., Some((function, arguments)))
            if value.data_type == DataType::Text
                || matches!(function, Function::Case | Function::Coalesce) =>
        {
            for argument in arguments.iter().filter(|it| it.data_type != DataType::Boolean) {
                list_spelled_columns(argument, grouping, columns);
            }
        }
        _ => {}
    }
}

fn among_rows(
    scope: &Scope,
    subject: Expr,
    table: &Index,
    query: Query,
    budget: &Budget,
) -> Result<Expr> {
    let data_type = query.fields[0].data_type;
    // As with `=`, an exact number is rounded to meet a float.
    let is_rounded = data_type.is_float() && subject.data_type.scale().is_some();
    let subject =
        if subject.is_untyped() || is_rounded { cast(subject, data_type)? } else { subject };
    // Only a whole number has one spelling.
    if subject.data_type == DataType::Text
        && data_type != DataType::Text
        && data_type.scale() != Some(0)
    {
        return Err(Error::query(format!(
            "a text cannot be compared with keys that are {data_type}; CAST one to the other's type"
        )));
    }
    let (answer, mut keys) =
        (exec::run(table, || Ok(query))?, Keys::new(subject.data_type, budget));
    scope.notices.borrow_mut().extend_from_slice(answer.notices());
    for batch in answer {
        for cell in batch?.columns[0].cells() {
            keys.add(cell, data_type)?;
        }
    }
    keys.test(subject)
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
        members
            .iter()
            .try_for_each(|member| keys.add(Cell::Key(member.into()), DataType::UBigInt))?;
        return keys.test(subject);
    }
    // Scattered members each have a node of their own.
    keys.claim.set(200 * count.min(members.max().unwrap_or(0) >> 32) as usize)?;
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
struct Keys<'a> {
    /// Those that are not yet in `set`.
    values: Column,
    set: Option<KeySet>,
    has_null: bool,
    /// Unlike an empty set, one whose keys all lie outside the type makes `NULL IN` it unknown.
    is_empty: bool,
    budget: &'a Budget,
    claim: Claim<'a>,
}

impl<'a> Keys<'a> {
    fn new(data_type: DataType, budget: &'a Budget) -> Self {
        let (values, claim) = (Column::new(data_type, 0), budget.holder());
        Keys { values, set: None, has_null: false, is_empty: true, budget, claim }
    }

    fn add(&mut self, cell: Cell, data_type: DataType) -> Result<()> {
        let own = self.values.data_type;
        match cell {
            Cell::Null => self.has_null = true,
            _ if data_type.shares_keys_with(own) => self.values.push(cell),
            _ if own == DataType::Text => {
                self.values.push(Cell::Text(Value::of_cell(cell, data_type).to_string().as_bytes()))
            }
            _ => {
                let value = Spot::of(&Expr::constant(cell.into(), data_type), own)?.into_value();
                value.iter().for_each(|value| self.values.push(value.cell()));
            }
        }
        self.is_empty = false;
        if self.values.len() > MOST_RANGES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let own = self.values.data_type;
        let set = self.set.get_or_insert_with(|| KeySet::new(own));
        let values = std::mem::replace(&mut self.values, Column::new(own, 0));
        set.extend(&values, self.budget.batch_bytes(MOST_DENSE_BYTES), &mut |bytes| {
            self.claim.set(bytes)
        })
    }

    /// Adds a key as a data file spells it: a date is not cut from a time, and an offset counts.
    fn add_spelled(&mut self, key: &str) -> Result<()> {
        let moment = Moment::parse(key.as_bytes()).filter(|it| !it.ambiguous && !it.short_year);
        match moment
            .and_then(|it| it.nanos(DateOrder::DayFirst))
            .filter(|_| self.values.data_type.is_moment())
        {
            Some(nanos) => self.add(Cell::Key(nanos), DataType::Timestamp),
            None => self.add(Cell::Text(key.as_bytes()), DataType::Text),
        }
    }

    /// A key a line. The first is a header if it is the `column`'s name, or cannot be a key.
    fn add_lines(&mut self, scope: &Scope, input: &Input, column: Option<&str>) -> Result<()> {
        let (path, is_text) = (input.name(), self.values.data_type == DataType::Text);
        let is_csv =
            bitsift_ingest::ending(path).is_some_and(|ending| ending == "csv" || ending == "tsv");
        let bytes = input.decompressed(&Position::default())?;
        let (text, mut is_first) = (
            DecodeReaderBytesBuilder::new().strip_bom(true).utf8_passthru(true).build(bytes),
            true,
        );
        for (number, line) in (1..).zip(BufReader::new(text).split(b'\n')) {
            let line = &line.at("read", path)?;
            let fault = |problem: String| Error::at_line(path, number, problem);
            let line = str::from_utf8(line)
                .map_err(|_| fault("this is neither UTF-8 text nor a saved bitmap".into()))?;
            if line.trim().is_empty() || !is_text && is_null_marker(line.trim().as_bytes()) {
                continue;
            }
            let key = if is_csv {
                sole_field(line).map_err(fault)?
            } else if line.trim().starts_with('"') && line.trim().ends_with('"') {
                return Err(fault(
                    "this key is in quotes; only a file that ends in .csv has those taken off"
                        .into(),
                ));
            } else {
                line.trim_ascii().into()
            };
            let is_name = column.is_some_and(|column| fold_case(column) == fold_case(key.trim()));
            let added = if is_first && is_name { None } else { Some(self.add_spelled(&key)) };
            match added {
                Some(Ok(())) => {}
                Some(Err(full @ Error::Memory(_))) => return Err(full),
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
        Ok(())
    }

    fn test(mut self, subject: Expr) -> Result<Expr> {
        if self.is_empty {
            return Ok(Expr::boolean(false));
        } else if self.set.is_some() {
            self.flush()?;
        }
        let equal = |cell: Cell| {
            Ranges::compared(Comparison::Equal, Spot::at(cell.into(), subject.data_type))
        };
        let function = match self.set {
            Some(set) => Function::Among(Arc::new(set)),
            None => Function::Within(Ranges::union(self.values.cells().map(equal))),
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
