//! Turns one chunk into columns, and gathers its evidence on the way.

use bitsift_value::spelling::{is_null_marker, is_placeholder};
use bitsift_value::{Column, DataType, Field, Interner, Prepared, Result};

use super::File;
use super::fields::{FieldSpan, Quoting};
use super::plain::Fields;
use super::rows::{Irregular, Splitter, Tile};
use crate::ReadOptions;
use crate::text::{Chunk, ColumnFormat, Evidence, Example};

/// Where a field is not plain, its neighbours seldom are.
const FIELDS_AFTER_MISS: usize = 32;

pub(super) struct Parser<'a> {
    pub file: &'a File<'a>,
    pub fields: &'a [Field],
    pub options: &'a ReadOptions,
    /// The table's evidence so far.
    pub known: &'a [Evidence],
    /// `None` to gather evidence only.
    pub formats: Option<&'a [ColumnFormat]>,
}

/// In the order of the file's columns.
pub(super) struct Parsed {
    /// The values, or the first one that does not fit its format.
    pub columns: Result<Vec<Column>>,
    pub evidence: Vec<Evidence>,
    pub irregular: Irregular,
}

pub(super) struct ColumnParser {
    pub format: ColumnFormat,
    pub evidence: Evidence,
    /// `None` when only evidence is wanted.
    pub column: Option<Column>,
    pub texts: Interner,
    /// Texts on their way into those.
    pub tagged: Vec<Option<Prepared>>,
    misfit: Option<Example>,
}

impl Parser<'_> {
    pub fn parse(&self, chunk: &Chunk) -> Result<Parsed> {
        let width = self.file.places.len();
        let most_rows = (chunk.lines as usize + 1).min(chunk.text.len() / width + 1);
        let start = |&place: &usize| self.column_parser(place, most_rows);
        let mut columns: Vec<ColumnParser> = self.file.places.iter().map(start).collect();
        let splitter = Splitter::new(self.file, self.options, chunk);
        let irregular = splitter.run(|tile| self.parse_tile(&chunk.text, tile, &mut columns))?;
        self.finish(columns, irregular)
    }

    fn parse_tile(&self, text: &[u8], Tile { spans, lines }: &Tile, columns: &mut [ColumnParser]) {
        let (width, nulls) = (columns.len(), &self.options.nulls[..]);
        for (at, column) in columns.iter_mut().enumerate() {
            let mut row = 0;
            while row < lines.len() {
                let plain = column.take_plain(Fields {
                    text,
                    spans: &spans[row * width + at..],
                    width,
                    nulls,
                });
                let others = if plain == 0 { FIELDS_AFTER_MISS } else { 1 };
                let rows = row + plain..lines.len().min(row + plain + others);
                self.parse_fields(
                    column,
                    text,
                    rows.map(|row| (spans[row * width + at], &lines[row])),
                );
                row += plain + others;
            }
        }
    }

    fn column_parser(&self, place: usize, rows: usize) -> ColumnParser {
        let format = self.formats.map(|formats| formats[place]);
        ColumnParser {
            format: format.unwrap_or(ColumnFormat::TEXT),
            evidence: self.known[place].continuation(),
            column: format.map(|format| Column::new(format.data_type, rows)),
            texts: Interner::default(),
            tagged: Vec::new(),
            misfit: None,
        }
    }

    #[inline(never)]
    fn parse_fields<'a>(
        &self,
        parser: &mut ColumnParser,
        text: &[u8],
        spans: impl Iterator<Item = (FieldSpan, &'a u64)>,
    ) {
        let ColumnParser { format, evidence, column, texts, misfit, .. } = parser;
        let mut spare = Vec::new();
        for (span, &line) in spans {
            let content = span.content(text, &self.file.dialect.syntax, &mut spare);
            let example = || Example::new(self.file.input.name(), line, content);
            if span.is_absent() || self.options.nulls.iter().any(|null| null.as_bytes() == content)
            {
                column.iter_mut().for_each(Column::push_null);
                continue;
            }
            let value = if span.quoting == Quoting::Bare { content } else { content.trim_ascii() };
            let is_marker = is_null_marker(value);
            if is_marker {
                evidence.markers += 1;
                evidence.marker.get_or_insert_with(example);
            }
            let is_placeholder = evidence.ways != 0 && is_placeholder(value);
            if is_placeholder {
                evidence.placeholders += 1;
                evidence.placeholder.get_or_insert_with(example);
            }
            let is_missing = is_marker || is_placeholder || value.is_empty();
            let mut key = None;
            match evidence.ways {
                _ if is_missing => {}
                0 => evidence.observe_text(value),
                _ => key = evidence.observe(value, *format, example),
            }
            let Some(column) = column else { continue };
            match key {
                _ if format.data_type == DataType::Text => {
                    column.push_text_id(texts.intern(content))
                }
                Some(key) => column.push_key(key),
                None if is_missing => column.push_null(),
                None => drop(misfit.get_or_insert_with(example)),
            }
        }
    }

    fn finish(&self, parsers: Vec<ColumnParser>, irregular: Irregular) -> Result<Parsed> {
        let mut parsed = Parsed { columns: Ok(Vec::new()), evidence: Vec::new(), irregular };
        for (parser, &place) in parsers.into_iter().zip(&self.file.places) {
            let misfit_error =
                |example: &Example, data_type| example.misfit(&self.fields[place].name, data_type);
            if let Evidence { forced: Some(forced), first_text: Some(first_text), .. } =
                &parser.evidence
            {
                return Err(misfit_error(first_text, *forced));
            }
            match (&mut parsed.columns, parser.column, parser.misfit) {
                (Ok(_), _, Some(misfit)) => {
                    parsed.columns = Err(misfit_error(&misfit, parser.format.data_type))
                }
                (Ok(columns), Some(column), None) => columns.push(column.with_texts(parser.texts)),
                _ => {}
            }
            parsed.evidence.push(parser.evidence);
        }
        Ok(parsed)
    }
}
