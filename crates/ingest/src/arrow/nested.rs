//! Lists of single values become list columns, and all else that nests becomes JSON text. The fields of a
//! struct are columns too.

use std::collections::HashSet;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType as Arrow;
use bitsift_value::{Column, DataType, Strings, Value, Values, nesting, sort_key};

use super::flat;
use crate::nested_fields::Nested;

/// What a column of single values means, where Arrow's type does not say.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Leaf {
    Plain,
    Uuid,
    Int96,
    Interval,
}

/// `None` for a column that has only NULLs and no type.
pub(super) fn data_type(arrow: &Arrow) -> Option<DataType> {
    let known = match arrow {
        Arrow::Null => return None,
        Arrow::List(element) => flat::data_type(element.data_type()).and_then(DataType::list),
        other => flat::data_type(other),
    };
    known.or(Some(DataType::Text))
}

/// Whether it is a struct whose fields can all have columns.
fn is_split(arrow: &Arrow) -> bool {
    let mut seen = HashSet::new();
    matches!(arrow, Arrow::Struct(fields) if fields.iter().all(|it| nesting::is_storable(it.name()) && seen.insert(it.name())))
}

/// Adds the fields of what is at `path` in the column `root`, each after its parent. Returns whether it has any.
pub(super) fn add_fields(arrow: &Arrow, root: usize, path: &str, all: &mut Vec<Nested>) -> bool {
    let (Arrow::Struct(fields), true) = (arrow, is_split(arrow)) else { return false };
    for field in fields {
        let (path, own) = (nesting::child(path, field.name()), field.data_type());
        let (data_type, is_split) = (data_type(own), is_split(own));
        all.push(Nested {
            root,
            path: path.clone(),
            data_type,
            is_split,
            is_array: matches!(own, Arrow::List(_)),
            has_fractions: false,
        });
        add_fields(own, root, &path, all);
    }
    true
}

/// The column of `array`, and those of the fields that [`add_fields`] lists. `coarse` is the same array with
/// INT96 timestamps in milliseconds.
pub(crate) fn with_fields(
    array: &ArrayRef,
    coarse: &ArrayRef,
    leaves: &[Leaf],
) -> (Column, Vec<Column>) {
    let (node, mut fields) = (Node::new(array, coarse, &mut leaves.iter()), Vec::new());
    (node.into_column(&[], &mut fields), fields)
}

/// The same for an array whose maker may not have checked its texts; `None` if one is not UTF-8.
pub(super) fn with_checked_fields(array: &ArrayRef) -> Option<(Column, Vec<Column>)> {
    let (node, mut fields) = (Node::new(array, array, &mut [].iter()), Vec::new());
    node.is_utf8().then(|| (node.into_column(&[], &mut fields), fields))
}

struct Node<'a> {
    array: &'a ArrayRef,
    shape: Shape<'a>,
}

enum Shape<'a> {
    Flat(Column),
    List(&'a [i32], Box<Node<'a>>),
    Map(&'a [i32], Box<[Node<'a>; 2]>),
    Struct(Vec<(&'a str, Node<'a>)>),
}

impl<'a> Node<'a> {
    fn new(array: &'a ArrayRef, coarse: &ArrayRef, leaves: &mut std::slice::Iter<Leaf>) -> Self {
        let shape = match array.data_type() {
            Arrow::List(_) => {
                let (list, coarse) = (array.as_list::<i32>(), coarse.as_list::<i32>());
                Shape::List(
                    list.value_offsets(),
                    Box::new(Node::new(list.values(), coarse.values(), leaves)),
                )
            }
            Arrow::Map(..) => {
                let (map, coarse) = (array.as_map(), coarse.as_map());
                let keys = Node::new(map.keys(), coarse.keys(), leaves);
                Shape::Map(
                    map.value_offsets(),
                    Box::new([keys, Node::new(map.values(), coarse.values(), leaves)]),
                )
            }
            Arrow::Struct(fields) => {
                let columns = array.as_struct().columns().iter().zip(coarse.as_struct().columns());
                let nodes = columns.map(|(array, coarse)| Node::new(array, coarse, leaves));
                Shape::Struct(fields.iter().map(|field| field.name().as_str()).zip(nodes).collect())
            }
            _ => Shape::Flat(match leaves.next() {
                Some(Leaf::Uuid) => flat::uuids(array),
                Some(Leaf::Int96) => flat::int96(array, coarse),
                Some(Leaf::Interval) => flat::intervals(array),
                _ => flat::column(array),
            }),
        };
        Node { array, shape }
    }

    fn is_utf8(&self) -> bool {
        match &self.shape {
            Shape::Flat(Column { values: Values::Text { strings, .. }, .. }) => {
                strings.iter().all(|it| it.is_ascii() || simdutf8::basic::from_utf8(it).is_ok())
            }
            Shape::Flat(_) => true,
            Shape::List(_, elements) => elements.is_utf8(),
            Shape::Map(_, entry) => entry.iter().all(Node::is_utf8),
            Shape::Struct(members) => members.iter().all(|(_, it)| it.is_utf8()),
        }
    }

    /// It is NULL in the rows where an object around it is, which `outer_nulls` marks if there are any.
    fn into_column(self, outer_nulls: &[bool], fields: &mut Vec<Column>) -> Column {
        let (array, rows) = (self.array, self.array.len());
        let is_null = |row: usize| array.is_null(row) || outer_nulls.get(row) == Some(&true);
        let nulls = || match array.null_count() + outer_nulls.len() {
            0 => Vec::new(),
            _ => (0..rows).map(is_null).collect(),
        };
        match self.shape {
            Shape::Flat(column) if outer_nulls.is_empty() => column,
            Shape::Flat(column) => {
                let nulls = (0..rows).map(|row| column.is_null(row) || outer_nulls[row]).collect();
                column.with_nulls(nulls).without_unused_texts()
            }
            Shape::List(offsets, ref elements) if let Shape::Flat(elements) = &elements.shape => {
                let mut lists = Strings::default();
                for (row, ends) in offsets.windows(2).enumerate() {
                    // A NULL may hide elements, which must not be stored.
                    let end = if is_null(row) { ends[0] } else { ends[1] };
                    let cells = (ends[0]..end).map(|at| elements.cell(at as usize));
                    lists.push_with(|list| {
                        cells.for_each(|cell| sort_key::write_element(cell, list))
                    });
                }
                let data_type = elements.data_type.list().unwrap_or(DataType::Text);
                Column::from_texts(data_type, lists, (0..rows as u32).collect(), nulls())
            }
            _ => {
                let present = (0..rows).map(|row| (!is_null(row)).then_some(row));
                let column = flat::spelled(present, |row, json| self.write(row, json));
                if let (Shape::Struct(members), true) = (self.shape, is_split(array.data_type())) {
                    let nulls = nulls();
                    for (_, member) in members {
                        let mut inner = Vec::new();
                        fields.push(member.into_column(&nulls, &mut inner));
                        fields.append(&mut inner);
                    }
                }
                column
            }
        }
    }

    fn write(&self, row: usize, json: &mut String) {
        fn enclose<T>(
            [open, close]: [char; 2],
            items: impl Iterator<Item = T>,
            json: &mut String,
            write: impl Fn(T, &mut String),
        ) {
            json.push(open);
            for (at, item) in items.enumerate() {
                json.extend((at > 0).then_some(','));
                write(item, json);
            }
            json.push(close);
        }
        let entries = |offsets: &[i32]| offsets[row] as usize..offsets[row + 1] as usize;
        match &self.shape {
            Shape::Flat(column) => {
                Value::of_cell(column.cell(row), column.data_type).write_json(json)
            }
            _ if self.array.is_null(row) => json.push_str("null"),
            Shape::List(offsets, elements) => {
                enclose(['[', ']'], entries(offsets), json, |at, json| elements.write(at, json))
            }
            Shape::Map(offsets, entry) => {
                enclose(['{', '}'], entries(offsets), json, |at, json| {
                    let mut key = String::new();
                    entry[0].write(at, &mut key);
                    if key.starts_with('"') {
                        json.push_str(&key)
                    } else {
                        Value::Text(&key).write_json(json)
                    }
                    json.push(':');
                    entry[1].write(at, json);
                })
            }
            Shape::Struct(fields) => {
                enclose(['{', '}'], fields.iter(), json, |(name, field), json| {
                    Value::Text(name).write_json(json);
                    json.push(':');
                    field.write(row, json);
                })
            }
        }
    }
}
