//! What the values of one JSON column say of its type, and how to read them as that type.

use std::borrow::Cow;
use std::path::Path;

use bitsift_value::{Cell, Column, DataType, Error, Interner, Result, sort_key};
use serde_json::value::RawValue;

use super::records::{Name, write_compact};
use crate::ReadOptions;
use crate::rules::Rules;
use crate::sparse::Piece;
use crate::text::{ColumnFormat, Evidence, Example, way};

/// Where a value stands.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub path: &'a Path,
    pub line: u64,
    pub options: &'a ReadOptions,
}

/// A value that is no array or object.
struct Scalar<'a> {
    text: Cow<'a, str>,
    is_string: bool,
}

impl Place<'_> {
    fn parse<'a, T: serde::Deserialize<'a>>(self, json: &'a str) -> Result<T> {
        serde_json::from_str(json).map_err(|fault| {
            Error::at_line(self.path, self.line, format!("this is not JSON: {fault} of a value"))
        })
    }

    /// `None` for NULL.
    fn scalar(self, json: &str) -> Result<Option<Scalar<'_>>> {
        let is_string = json.starts_with('"');
        let text = match is_string {
            true if json.contains('\\') => self.parse::<Name>(json)?.0,
            true => json[1..json.len() - 1].into(),
            false => json.into(),
        };
        let is_null = json == "null" || self.options.nulls.iter().any(|null| *null == text);
        Ok((!is_null).then_some(Scalar { text, is_string }))
    }
}

fn is_nested(json: &str) -> bool {
    json.starts_with(['[', '{'])
}

/// Takes in a value, and returns its key under `format`; NULL for the empty text.
fn observe(
    evidence: &mut Evidence,
    scalar: &Scalar,
    format: ColumnFormat,
    place: Place,
) -> Option<Cell<'static>> {
    let text = scalar.text.as_bytes();
    if text.is_empty() || evidence.ways == 0 {
        return text.is_empty().then_some(Cell::Null);
    }
    let is_special = ["nan", "inf", "-inf", "infinity", "-infinity"]
        .iter()
        .any(|it| scalar.text.eq_ignore_ascii_case(it));
    // Digits in quotes are text, unless the user says otherwise.
    if evidence.forced.is_none() || !scalar.is_string {
        evidence.ways &=
            if scalar.is_string && !is_special { way::MOMENT } else { way::POINT | way::BOOLEAN };
    }
    evidence.observe(text, format, || Example::new(place.path, place.line, text)).map(Cell::Key)
}

/// What the values of a column have been.
#[derive(Clone)]
pub(super) struct Survey {
    /// Of its single values, or of its lists' elements.
    pub evidence: Evidence,
    has_scalars: bool,
    has_lists: bool,
    /// Whether it has an object, or an array that is no list of single values.
    has_others: bool,
}

impl Survey {
    pub fn new(name: &str, rules: &Rules) -> Survey {
        let mut evidence = rules.evidence(name, |it| it.element().unwrap_or(it), true);
        // A number's point is JSON's, whatever the user says of texts.
        if evidence.ways & way::NUMBER != 0 {
            evidence.ways |= way::POINT;
        }
        Survey { evidence, has_scalars: false, has_lists: false, has_others: false }
    }

    pub fn add(&mut self, json: &str, place: Place) -> Result<()> {
        let elements: Vec<&RawValue> =
            if json.starts_with('[') { place.parse(json)? } else { Vec::new() };
        if json.starts_with('{') || elements.iter().any(|element| is_nested(element.get())) {
            self.has_others = true;
            return Ok(());
        }
        self.has_lists |= is_nested(json);
        for element in elements.iter().map(|it| it.get()).chain((!is_nested(json)).then_some(json))
        {
            if let Some(scalar) = place.scalar(element)? {
                self.has_scalars |= !is_nested(json);
                observe(&mut self.evidence, &scalar, ColumnFormat::TEXT, place);
            }
        }
        Ok(())
    }

    pub fn absorb(&mut self, later: Survey) {
        self.evidence.absorb(later.evidence);
        self.has_scalars |= later.has_scalars;
        self.has_lists |= later.has_lists;
        self.has_others |= later.has_others;
    }

    /// Whether its values are kept as they are written.
    pub fn is_json(&self) -> bool {
        self.has_others || self.has_lists && self.has_scalars
    }

    /// Given that of its single values; `None` if it has only NULLs.
    pub fn data_type(&self, scalar: DataType) -> Option<DataType> {
        match self {
            _ if self.is_json() => Some(DataType::Text),
            Survey { has_lists: true, .. } => scalar.list(),
            Survey { has_scalars, .. } => has_scalars.then_some(scalar),
        }
    }
}

/// Makes one column of a chunk.
pub(super) struct Reader<'a> {
    name: &'a str,
    format: ColumnFormat,
    evidence: Evidence,
    column: Column,
    /// The row of each of its values.
    rows: Vec<u32>,
    texts: Interner,
    bytes: Vec<u8>,
}

impl<'a> Reader<'a> {
    /// The table's type for it is `wanted`.
    pub fn new(name: &'a str, survey: &Survey, mut format: ColumnFormat, wanted: DataType) -> Self {
        if wanted.element().unwrap_or(wanted) == DataType::Text {
            format.data_type = DataType::Text;
        }
        let own = survey
            .data_type(format.data_type)
            .filter(|own| own.element().is_some() == wanted.element().is_some());
        let column = Column::new(own.unwrap_or(DataType::Text), 0);
        let (rows, texts, bytes) = Default::default();
        Reader {
            name,
            format,
            evidence: survey.evidence.continuation(),
            column,
            rows,
            texts,
            bytes,
        }
    }

    pub fn has_row(&self, row: u32) -> bool {
        self.rows.last() == Some(&row)
    }

    pub fn add(&mut self, row: u32, json: &str, place: Place) -> Result<()> {
        let data_type = self.column.data_type;
        // Only a file that has changed since its survey has a value of another shape.
        let misfit =
            || Example::new(place.path, place.line, json.as_bytes()).misfit(self.name, data_type);
        if is_nested(json) && !data_type.has_bytes()
            || !is_nested(json) && data_type.element().is_some() && place.scalar(json)?.is_some()
        {
            return Err(misfit());
        }
        self.rows.push(row);
        let mut bytes = std::mem::take(&mut self.bytes);
        bytes.clear();
        if self.column.data_type.element().is_some() && is_nested(json) {
            for element in place.parse::<Vec<&RawValue>>(json)? {
                let scalar = place.scalar(element.get())?;
                sort_key::write_element(
                    self.cell(scalar.as_ref(), self.format.data_type, place)?,
                    &mut bytes,
                );
            }
            self.column.push_text_id(self.texts.intern(&bytes));
        } else if is_nested(json) {
            write_compact(json, &mut bytes);
            self.column.push_text_id(self.texts.intern(&bytes));
        } else {
            let scalar = place.scalar(json)?;
            match self.cell(scalar.as_ref(), self.column.data_type, place)? {
                Cell::Text(text) => self.column.push_text_id(self.texts.intern(text)),
                other => self.column.push(other),
            }
        }
        self.bytes = bytes;
        Ok(())
    }

    fn cell<'s>(
        &mut self,
        scalar: Option<&'s Scalar>,
        data_type: DataType,
        place: Place,
    ) -> Result<Cell<'s>> {
        match scalar {
            None => Ok(Cell::Null),
            Some(scalar) if data_type == DataType::Text => Ok(Cell::Text(scalar.text.as_bytes())),
            Some(scalar) => {
                observe(&mut self.evidence, scalar, self.format, place).ok_or_else(|| {
                    Example::new(place.path, place.line, scalar.text.as_bytes())
                        .misfit(self.name, data_type)
                })
            }
        }
    }

    pub fn finish(self) -> Piece {
        Piece { values: self.column.with_texts(self.texts), rows: Some(self.rows) }
    }
}
