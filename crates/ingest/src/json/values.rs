//! Turns the values of one column of a chunk into its type, and gathers their evidence on the way.

use std::ops::Range;
use std::path::Path;

use bitsift_value::json::{Item, Kind};
use bitsift_value::spelling::{DecimalMark, IsoReader, ShortNumber};
use bitsift_value::{
    Cell, Column, DataType, Interner, Result, Strings, float_key, power_of_ten, sort_key,
};

use super::survey::Survey;
use crate::ReadOptions;
use crate::sparse::Piece;
use crate::text::{ColumnFormat, Example, Numbers};

/// Once a chunk has so many distinct objects, and they are most of its rows, repeats are not looked for.
const MANY_OBJECTS: usize = 512;

/// Where a value is in its chunk.
#[derive(Clone, Copy)]
pub(super) struct Token {
    pub row: u32,
    pub start: u32,
    pub end: u32,
    pub kind: Kind,
    /// Whether it is not yet compact.
    pub is_loose: bool,
}

impl Token {
    #[inline(always)]
    fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// That of a string, without its quotes.
    #[inline(always)]
    fn content(self) -> Range<usize> {
        self.start as usize + 1..self.end as usize - 1
    }
}

/// What tokens refer to.
#[derive(Clone, Copy)]
pub(super) struct Tile<'a> {
    pub text: &'a [u8],
    pub path: &'a Path,
    /// Of each row.
    pub lines: &'a [u64],
    pub options: &'a ReadOptions,
}

pub(super) struct ColumnParser {
    pub survey: Survey,
    format: ColumnFormat,
    /// `None` when only evidence is wanted.
    column: Option<Column>,
    /// The row of each of its values.
    rows: Vec<u32>,
    texts: Interner,
    /// All its texts, in place of those, once they have proved to be mostly distinct.
    unshared: Option<Strings>,
    /// Lists as they are written, and the id of each among the texts.
    lists: Option<Box<(Interner, Vec<u32>)>>,
    misfit: Option<Example>,
    /// Whether this chunk has a value that is not NULL.
    pub has_values: bool,
}

impl ColumnParser {
    /// One that only adds to `survey`.
    pub fn new(survey: Survey) -> Self {
        let (rows, texts, unshared, lists, misfit) = Default::default();
        let (format, column) = (ColumnFormat::TEXT, None);
        ColumnParser {
            survey,
            format,
            column,
            rows,
            texts,
            unshared,
            lists,
            misfit,
            has_values: false,
        }
    }

    /// One that also reads the values of a `surveyed` column, for a table whose type for it is `wanted`.
    pub fn reading(surveyed: &Survey, mut format: ColumnFormat, wanted: DataType) -> Self {
        if wanted.element().unwrap_or(wanted) == DataType::Text {
            format.data_type = DataType::Text;
        }
        let own = surveyed
            .data_type(format.data_type)
            .filter(|own| own.element().is_some() == wanted.element().is_some());
        let own = own.unwrap_or(DataType::Text);
        format.data_type = own.element().unwrap_or(own);
        let column = Some(Column::new(own, 0));
        ColumnParser { format, column, ..ColumnParser::new(surveyed.continuation()) }
    }

    pub fn take(&mut self, mut tokens: &[Token], tile: Tile) {
        if self.column.is_some() {
            self.rows.extend(tokens.iter().map(|it| it.row));
        }
        let mut spare = Vec::new();
        loop {
            let plain = if self.has_values { self.take_plain(tokens, tile) } else { 0 };
            let Some((&token, rest)) = tokens[plain..].split_first() else { return };
            if self.take_any(token, tile, &mut spare).is_none() {
                let item = Item { written: &tile.text[token.range()], kind: token.kind };
                let line = tile.lines[token.row as usize];
                self.misfit
                    .get_or_insert_with(|| Example::new(tile.path, line, item.text(&mut spare)));
            }
            tokens = rest;
        }
    }

    /// Its values, unless one does not fit; `None` if it only gathered evidence.
    pub fn piece(&mut self, name: &str, rows: usize) -> Option<Result<Piece>> {
        let mut values = self.column.take()?;
        if let Some(misfit) = &self.misfit {
            return Some(Err(misfit.misfit(name, values.data_type)));
        }
        match self.unshared.take() {
            Some(mut texts) => {
                texts.shrink_to_fit();
                *values.strings_mut() = texts;
            }
            None => values = values.with_texts(std::mem::take(&mut self.texts)),
        }
        let own = std::mem::take(&mut self.rows);
        Some(Ok(Piece { values, rows: (own.len() < rows).then_some(own) }))
    }

    /// `None` if the value does not fit the column.
    fn take_any(&mut self, token: Token, tile: Tile, spare: &mut Vec<u8>) -> Option<()> {
        let item = Item { written: &tile.text[token.range()], kind: token.kind };
        let own = self.column.as_ref().map(|it| it.data_type);
        let is_list = own.is_some_and(|it| it.element().is_some());
        self.has_values |= item.kind != Kind::Null;
        match item.kind {
            Kind::List => {
                self.survey.has_lists = true;
                if is_list || own.is_none() {
                    return self.take_list(item, token, tile, spare);
                }
                self.elements(item, token, tile, spare);
            }
            Kind::Array => self.survey.has_arrays = true,
            Kind::Object => self.survey.has_objects = true,
            _ => {
                let (cell, is_null) = self.scalar(item, token, tile, spare);
                self.survey.has_scalars |= !is_null;
                // The fields of an object in a string would be found in its text, and not in their columns.
                self.survey.is_opaque |= item.is_string() && starts_object(item);
                self.push(cell.filter(|_| is_null || !is_list)?);
                return Some(());
            }
        }
        if own == Some(DataType::Text) {
            self.push(Cell::Text(if token.is_loose { item.text(spare) } else { item.written }));
            if self.texts.strings().len() >= MANY_OBJECTS.max(self.rows.len() / 2) {
                self.unshared = Some(std::mem::take(&mut self.texts).into_strings());
            }
        }
        own.is_none_or(|it| it == DataType::Text).then_some(())
    }

    fn take_list(
        &mut self,
        item: Item,
        token: Token,
        tile: Tile,
        spare: &mut Vec<u8>,
    ) -> Option<()> {
        let mut lists = self.lists.take().unwrap_or_default();
        let known = lists.0.intern(item.written) as usize;
        let mut fits = Some(());
        if known == lists.1.len() {
            fits = self.elements(item, token, tile, spare);
            lists.1.push(if self.column.is_some() { self.texts.intern(spare) } else { 0 });
        }
        self.column.iter_mut().for_each(|column| column.push_text_id(lists.1[known]));
        self.lists = Some(lists);
        fits
    }

    /// Takes in the elements of `item`, and makes `list` hold them.
    fn elements(&mut self, item: Item, token: Token, tile: Tile, list: &mut Vec<u8>) -> Option<()> {
        let (mut fits, mut spare) = (Some(()), Vec::new());
        list.clear();
        item.for_each_element(|element| match self.scalar(element, token, tile, &mut spare).0 {
            Some(cell) => sort_key::write_element(cell, list),
            None => fits = None,
        });
        fits
    }

    /// Takes in a single value. Returns its cell if it fits the format, and whether it stands for NULL.
    fn scalar<'s>(
        &mut self,
        item: Item<'s>,
        token: Token,
        Tile { path, lines, options, .. }: Tile,
        spare: &'s mut Vec<u8>,
    ) -> (Option<Cell<'s>>, bool) {
        let text = item.text(spare);
        if item.kind == Kind::Null || options.nulls.iter().any(|null| null.as_bytes() == text) {
            return (Some(Cell::Null), true);
        }
        let example = || Example::new(path, lines[token.row as usize], text);
        let key = self.survey.observe(text, item, self.format, example);
        (if self.format.data_type == DataType::Text { Some(Cell::Text(text)) } else { key }, false)
    }

    #[inline]
    fn push(&mut self, cell: Cell) {
        match (&mut self.column, cell, &mut self.unshared) {
            (None, ..) => {}
            (Some(column), Cell::Text(text), Some(texts)) => column.push_text_id(texts.push(text)),
            (Some(column), Cell::Text(text), None) => column.push_text_id(self.texts.intern(text)),
            (Some(column), other, _) => column.push(other),
        }
    }

    /// Tight loops for the values that teach it nothing new. Returns how many of the first `tokens` it took.
    fn take_plain(&mut self, tokens: &[Token], Tile { text, options, .. }: Tile) -> usize {
        let (evidence, own) = (&self.survey.evidence, self.column.as_ref().map(|it| it.data_type));
        let is_text = own.is_none_or(|it| it == DataType::Text);
        match evidence.takes_plain_numbers() {
            _ if let (Some(texts), Some(column)) = (&mut self.unshared, &mut self.column) => {
                let is_plain = |it: &&Token| it.kind == Kind::Object && !it.is_loose;
                let push = |it: &Token| column.push_text_id(texts.push(&text[it.range()]));
                tokens.iter().take_while(is_plain).map(push).count()
            }
            _ if !options.nulls.is_empty() || !self.survey.has_scalars => 0,
            _ if evidence.ways == 0 && is_text => self.take_texts(tokens, text),
            Some(takes_point) if own.is_none_or(DataType::is_number) => {
                let reads_point = own.is_none() || self.format.mark == DecimalMark::Point;
                self.take_numbers(
                    tokens,
                    text,
                    takes_point && reads_point && self.survey.has_fractions,
                )
            }
            None if evidence.is_moment() && own.is_none_or(DataType::is_moment) => {
                self.take_moments(tokens, text)
            }
            _ => 0,
        }
    }

    /// Returns how many tokens it took, and how many of those were not NULL.
    #[inline(always)]
    fn take_keys(
        column: &mut Option<Column>,
        tokens: &[Token],
        mut key_of: impl FnMut(Token) -> Option<i64>,
    ) -> (usize, u64) {
        let (mut taken, mut values) = (0, 0);
        for &token in tokens {
            if token.kind == Kind::Null {
                column.iter_mut().for_each(Column::push_null);
            } else {
                let Some(key) = key_of(token) else { break };
                column.iter_mut().for_each(|it| it.push_key(key.into()));
                values += 1;
            }
            taken += 1;
        }
        (taken, values)
    }

    #[inline(never)]
    fn take_numbers(&mut self, tokens: &[Token], text: &[u8], takes_point: bool) -> usize {
        let own = self.column.as_ref().map_or(DataType::Double, |it| it.data_type);
        let (scale, range, mut seen) = (own.scale(), own.key_range(), Numbers::default());
        if own == DataType::Real {
            return 0;
        }
        let (taken, values) = ColumnParser::take_keys(&mut self.column, tokens, |token| {
            let number = match token.kind {
                Kind::Integer => ShortNumber::parse::<false>(text, token.range())?,
                Kind::Fraction if takes_point => ShortNumber::parse::<true>(text, token.range())?,
                _ => return None,
            };
            let key = match scale {
                Some(scale) => {
                    let unit = power_of_ten(u32::from(scale).checked_sub(number.scale)?);
                    let size = (number.digits as i64).checked_mul(unit.try_into().ok()?)?;
                    Some(if number.negative { -size } else { size })
                        .filter(|&it| range.contains(&it.into()))?
                }
                None => {
                    // Both operands are exact, so the one division rounds correctly.
                    let size =
                        number.digits as i64 as f64 / power_of_ten(number.scale) as i64 as f64;
                    float_key(if number.negative { -size } else { size }) as i64
                }
            };
            seen.observe_short(number);
            Some(key)
        });
        self.survey.evidence.add_plain_numbers(values, seen);
        taken
    }

    #[inline(never)]
    fn take_moments(&mut self, tokens: &[Token], text: &[u8]) -> usize {
        let (mut reader, format, evidence) =
            (IsoReader::default(), self.format, &mut self.survey.evidence);
        let (taken, values) = ColumnParser::take_keys(&mut self.column, tokens, |token| {
            let moment =
                reader.read(&text[(token.kind == Kind::String).then(|| token.content())?])?;
            let key = moment.key(format.data_type, format.order)?.try_into().ok()?;
            evidence.has_time |= moment.time.is_some();
            evidence.has_offset |= moment.offset.is_some();
            Some(key)
        });
        evidence.values += values;
        taken
    }

    #[inline(never)]
    fn take_texts(&mut self, tokens: &[Token], text: &[u8]) -> usize {
        let is_opaque = self.survey.is_opaque;
        let is_plain = |it: &&Token| {
            it.kind == Kind::String
                && (is_opaque || !matches!(text[it.start as usize + 1], b'{' | b' '))
        };
        let (plain, texts) = (tokens.iter().take_while(is_plain), &mut self.texts);
        let Some(column) = &mut self.column else { return plain.count() };
        let push = |it: &Token| {
            column.push_text_id(texts.intern_prepared(text, &texts.prepare(text, it.content())))
        };
        plain.map(push).count()
    }
}

fn starts_object(string: Item) -> bool {
    matches!(string.written[1], b'{' | b' ' | b'\\')
        && string.text(&mut Vec::new()).trim_ascii_start().starts_with(b"{")
}
