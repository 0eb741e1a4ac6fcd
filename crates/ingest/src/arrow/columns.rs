//! What Arrow's columns and their fields are in a table, and where they go.

use arrow_schema::{DataType as Arrow, Fields};
use bitsift_value::{Column, DataType, Result};

use super::nested;
use crate::destination::Destination;
use crate::nested_fields::{FieldsOut, Nested, Nesting};
use crate::{Piece, SparseBatch};

/// What a schema says of its columns.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Outline {
    /// Of each, unless it has only NULLs or is among the `blank_lists`, whose elements have no type.
    pub types: Vec<Option<DataType>>,
    pub blank_lists: Vec<usize>,
    pub nesting: Nesting,
}

impl Outline {
    /// Also returns their names.
    pub fn of(columns: &Fields) -> (Vec<String>, Outline) {
        let mut outline = Outline::default();
        for (at, column) in columns.iter().enumerate() {
            let (arrow, nesting) = (column.data_type(), &mut outline.nesting);
            let is_blank_list = matches!(arrow, Arrow::List(it) if it.data_type().is_null());
            outline.types.push(nested::data_type(arrow).filter(|_| !is_blank_list));
            outline.blank_lists.extend(is_blank_list.then_some(at));
            nesting.are_arrays.push(matches!(arrow, Arrow::List(_)) && !is_blank_list);
            nesting.are_split.push(nested::add_fields(arrow, at, "", &mut nesting.fields));
        }
        (columns.iter().map(|it| it.name().clone()).collect(), outline)
    }
}

/// Gives columns and their fields the table's types and places.
pub(crate) struct Placer<'a> {
    destination: &'a Destination<'a>,
    fields: &'a FieldsOut<'a>,
    /// All fields, in the order of the columns that they are in.
    nested: Vec<Nested>,
}

/// Some rows of a column, and of those of its fields that the table stores.
pub(crate) struct Placed {
    pub column: Column,
    fields: Vec<(usize, Piece)>,
}

impl<'a> Placer<'a> {
    pub fn new(
        columns: &Fields,
        destination: &'a Destination<'a>,
        fields: &'a FieldsOut<'a>,
    ) -> Self {
        Placer { destination, fields, nested: Outline::of(columns).1.nesting.fields }
    }

    /// Converts the column `at` and its fields, whose first row has so many before it.
    pub fn place(
        &self,
        at: usize,
        (column, own_fields): (Column, Vec<Column>),
        rows_before: u64,
    ) -> Result<Placed> {
        let column = self.destination.conform(at, column, Some(rows_before))?;
        let (to, mut fields) = (&self.fields.destination, Vec::new());
        for (own, field) in (self.nested.partition_point(|it| it.root < at)..).zip(own_fields) {
            if let Ok(at) = self.fields.kept.binary_search(&own) {
                fields.push((to.places[at], to.conform(at, field, Some(rows_before))?.into()));
            }
        }
        Ok(Placed { column, fields })
    }

    /// So many `rows` of the table, from all `columns` in their order.
    pub fn batch(&self, columns: Vec<Placed>, rows: usize) -> SparseBatch {
        let (own, fields): (Vec<Piece>, Vec<_>) =
            columns.into_iter().map(|it| (Piece::from(it.column), it.fields)).unzip();
        let mut batch = self.destination.arrange(own.into_iter().enumerate(), rows);
        batch.pieces.extend(fields.into_iter().flatten());
        batch
    }
}
