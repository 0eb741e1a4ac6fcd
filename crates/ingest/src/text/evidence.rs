//! What a column's values so far allow its type to be.

use std::path::Path;
use std::sync::Arc;

use bitsift_io::Term;
use bitsift_value::spelling::{
    Amount, DateOrder, DecimalMark, Form, Moment, Number, ShortNumber, is_typed, parse_boolean,
};
use bitsift_value::{DataType, Error, excerpt};
use serde::{Deserialize, Deserializer, Serialize};

use super::decide::ColumnFormat;

/// The ways to read a column, as bits. A value strikes out those that cannot read it.
pub(crate) mod way {
    pub const BOOLEAN: u8 = 1;
    pub const POINT: u8 = 2;
    pub const COMMA: u8 = 4;
    pub const DAY_FIRST: u8 = 8;
    pub const MONTH_FIRST: u8 = 16;
    pub const NUMBER: u8 = POINT | COMMA;
    pub const MOMENT: u8 = DAY_FIRST | MONTH_FIRST;
}

/// The letters that stand for booleans, as bits.
pub(crate) mod letter {
    pub const T: u8 = 1;
    pub const F: u8 = 2;
    pub const BOTH: u8 = T | F;
}

const VALUES_AFTER_FIRST_TEXT: u8 = 20;

/// A value and where it stands, for a message. Each column has room for several, so it is one word.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(into = "SentExample", from = "SentExample")]
pub(crate) struct Example(Arc<Occurrence>);

/// Its path, line and text.
type SentExample = (String, u64, String);

impl From<Example> for SentExample {
    fn from(it: Example) -> SentExample {
        (it.path.to_string_lossy().into(), it.line, it.text.clone())
    }
}

impl From<SentExample> for Example {
    fn from((path, line, text): SentExample) -> Example {
        Example(Arc::new(Occurrence { path: Path::new(&path).into(), line, text }))
    }
}

/// One of those that [`Amount`] knows.
type Symbol = &'static str;

fn known_symbol<'de, D: Deserializer<'de>>(sent: D) -> Result<Option<Symbol>, D::Error> {
    Ok(Option::<String>::deserialize(sent)?.and_then(|it| Amount::symbol(&it)))
}

impl std::ops::Deref for Example {
    type Target = Occurrence;

    fn deref(&self) -> &Occurrence {
        &self.0
    }
}

#[derive(Debug)]
pub(crate) struct Occurrence {
    pub path: Box<Path>,
    pub line: u64,
    pub text: String,
}

impl Example {
    #[cold]
    pub fn new(path: &Path, line: u64, text: &[u8]) -> Example {
        let text = excerpt(&String::from_utf8_lossy(text));
        Example(Arc::new(Occurrence { path: path.into(), line, text }))
    }

    /// The same, so many `lines` further on.
    pub fn moved_down(self, lines: u64) -> Example {
        let (path, text) = (self.path.clone(), self.text.clone());
        Example(Arc::new(Occurrence { path, line: self.line + lines, text }))
    }

    /// The error for a value that the type of its `column` does not hold.
    pub fn misfit(&self, column: &str, data_type: DataType) -> Error {
        let (name, text) = (excerpt(column), &self.text);
        let remedy = match data_type {
            _ if data_type.is_number() => {
                format!("set {} if it has the other mark, ", Term::Decimal)
            }
            _ if data_type.is_moment() => {
                format!("set {} if it has the other order, ", Term::DateOrder)
            }
            _ => String::new(),
        };
        self.error(format!(
            "\"{text}\" in column {name} does not fit the type {data_type}; \
             mend it, {remedy}name it with {}, or give a new index another type with {}",
            Term::Nulls,
            Term::Types
        ))
    }

    pub fn error(&self, problem: String) -> Error {
        Error::at_line(&self.path, self.line, problem)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Evidence {
    /// The type that it must have; then only the conventions are in question.
    pub forced: Option<DataType>,
    /// Whether the user chose that type, and so accepts `007` as 7 and the rounding of floats.
    is_chosen: bool,
    /// Whether the decimal mark, and the order of dates, were given.
    pub knows_mark: bool,
    pub knows_order: bool,
    /// The [`way`]s that have read every value.
    pub ways: u8,
    /// How many values some way has read.
    pub values: u64,
    /// The numbers under each decimal mark.
    pub point: Numbers,
    pub comma: Numbers,
    pub has_time: bool,
    pub has_offset: bool,
    /// Whether a value is written otherwise than any type prints it.
    pub is_respelled: bool,
    /// How often NA and its like were seen, and the first one.
    pub markers: u64,
    pub marker: Option<Example>,
    /// The same for signs such as `-` and `..`.
    pub placeholders: u64,
    pub placeholder: Option<Example>,
    /// The currency or percent sign that its numbers may have, how many have it, and the first.
    #[serde(deserialize_with = "known_symbol")]
    pub symbol: Option<Symbol>,
    pub amounts: u64,
    pub amount: Option<Example>,
    /// Whether its numbers are added to others that they must be like, and whether those had `%`.
    pub has_stored_numbers: bool,
    pub had_percent: bool,
    /// The first number such as `3.10`, whose last zero may be data.
    pub padded: Option<Example>,
    /// The [`letter`]s that it has, and whether earlier files showed that those are booleans.
    pub letters: u8,
    pub knows_letters: bool,
    /// The first value that two conventions read differently, or that only one reads.
    pub locale_dependent: Option<Example>,
    /// The first number with thousands separators under each decimal mark.
    pub grouped: [Option<Example>; 2],
    /// The first date without its century.
    pub short_year: Option<Example>,
    /// The value that made the column text.
    pub first_text: Option<Example>,
    /// Each value that struck out some ways, and those that it left.
    narrowings: Vec<(u8, Example)>,
    /// How many values right after it would have had a type, and whether that count is final.
    pub typed_after: u8,
    after_ended: bool,
}

/// What a type must hold to keep every digit of some numbers.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Numbers {
    pub whole_digits: u32,
    pub scale: u32,
    /// A bit for each number of decimals seen, up to 63.
    pub scales: u64,
    pub negative: bool,
    pub negative_zero: bool,
    pub beyond_signed: bool,
    pub beyond_unsigned: bool,
    /// Some have an exponent, or are infinite or NaN.
    pub needs_float: bool,
    /// Some have 16 or more significant digits.
    pub long: bool,
    /// Some are not what their nearest double prints as.
    pub not_doubles: bool,
    /// Some have digits that are data, and that a double would lose.
    pub too_precise: bool,
}

impl Numbers {
    #[inline(always)]
    fn observe(&mut self, number: Number) {
        self.whole_digits = self.whole_digits.max(number.whole_digits);
        self.scale = self.scale.max(number.scale);
        self.scales |= 1 << number.scale.min(63);
        self.negative |= number.negative;
        self.negative_zero |= number.negative && number.to_double() == 0.0;
        self.needs_float |= number.form != Form::Plain;
        if number.form == Form::Plain && number.whole_digits + number.scale > 15 {
            self.observe_large(number);
        }
    }

    #[inline(always)]
    pub fn observe_short(&mut self, number: ShortNumber) {
        self.whole_digits = self.whole_digits.max(number.whole_digits);
        self.scale = self.scale.max(number.scale);
        self.scales |= 1 << number.scale;
        self.negative_zero |= number.negative & (number.digits == 0);
        self.negative |= number.negative;
    }

    fn observe_large(&mut self, number: Number) {
        let whole = number.floor_units(0).0;
        self.beyond_signed |= i64::try_from(whole).is_err();
        self.beyond_unsigned |= u64::try_from(whole).is_err();
        if number.is_long() && !self.too_precise {
            self.long = true;
            let is_integer = number.scale == 0;
            if (is_integer || !self.not_doubles) && !number.survives_as_double() {
                self.not_doubles = true;
                self.too_precise = is_integer;
            }
            self.too_precise |= number.is_longer_than_doubles();
        }
    }

    fn absorb(&mut self, other: Numbers) {
        self.whole_digits = self.whole_digits.max(other.whole_digits);
        self.scale = self.scale.max(other.scale);
        self.scales |= other.scales;
        self.negative |= other.negative;
        self.negative_zero |= other.negative_zero;
        self.beyond_signed |= other.beyond_signed;
        self.beyond_unsigned |= other.beyond_unsigned;
        self.needs_float |= other.needs_float;
        self.long |= other.long;
        self.not_doubles |= other.not_doubles;
        self.too_precise |= other.too_precise;
    }
}

impl Evidence {
    pub fn new(
        forced: Option<DataType>,
        is_chosen: bool,
        mark: Option<DecimalMark>,
        order: Option<DateOrder>,
    ) -> Evidence {
        let mut ways = match forced {
            None => way::BOOLEAN | way::NUMBER | way::MOMENT,
            Some(DataType::Text) => 0,
            Some(DataType::Boolean) => way::BOOLEAN,
            Some(forced) if forced.is_number() => way::NUMBER,
            Some(_) => way::MOMENT,
        };
        match mark {
            Some(DecimalMark::Point) => ways &= !way::COMMA,
            Some(DecimalMark::Comma) => ways &= !way::POINT,
            None => {}
        }
        match order {
            Some(DateOrder::DayFirst) => ways &= !way::MONTH_FIRST,
            Some(DateOrder::MonthFirst) => ways &= !way::DAY_FIRST,
            None => {}
        }
        Evidence {
            forced,
            is_chosen,
            knows_mark: mark.is_some(),
            knows_order: order.is_some(),
            ways,
            ..Evidence::default()
        }
    }

    /// The start for a later chunk, which need not try the ways that are struck out.
    pub fn continuation(&self) -> Evidence {
        let Evidence { forced, is_chosen, ways, point, comma, symbol, .. } = *self;
        Evidence { forced, is_chosen, ways, point, comma, symbol, ..Evidence::default() }
    }

    /// If plain numbers would leave the ways as they are, whether they may have a point.
    #[inline]
    pub fn takes_plain_numbers(&self) -> Option<bool> {
        (self.ways == way::POINT || self.ways == way::NUMBER)
            .then_some(self.ways == way::POINT && self.locale_dependent.is_some())
    }

    /// Takes in so many of those.
    pub fn add_plain_numbers(&mut self, count: u64, numbers: Numbers) {
        self.values += count;
        self.point.absorb(numbers);
        if self.ways == way::NUMBER {
            self.comma.absorb(numbers);
        }
    }

    /// Whether it can only be a column of dates or timestamps.
    pub fn is_moment(&self) -> bool {
        self.ways != 0 && self.ways & !way::MOMENT == 0
    }

    /// Whether it is text, and further values tell nothing.
    pub fn is_plain_text(&self) -> bool {
        self.ways == 0 && (self.first_text.is_none() || self.after_ended)
    }

    /// Takes in a value that is not NULL, and returns its key under `format` if it has one.
    #[inline]
    pub fn observe(
        &mut self,
        text: &[u8],
        format: ColumnFormat,
        example: impl Fn() -> Example,
    ) -> Option<i128> {
        if let Some(takes_point) = self.takes_plain_numbers()
            && let Some(number) = Number::parse_short(text, b'.')
            && (self.forced.is_none() || !number.is_long())
            && (!number.has_mark || takes_point)
        {
            self.values += 1;
            self.point.observe(number);
            self.observe_padding(text, number, &example);
            if self.ways == way::NUMBER {
                self.comma.observe(number);
            }
            let fits = format.data_type.is_number()
                && (!number.has_mark || format.mark == DecimalMark::Point);
            return if fits { number.key(format.data_type) } else { None };
        }
        self.observe_any(text, format, &example)
    }

    #[inline]
    fn observe_padding(&mut self, text: &[u8], number: Number, example: impl Fn() -> Example) {
        if self.padded.is_none() && number.scale > 1 && text.ends_with(b"0") {
            self.padded = Some(example());
        }
    }

    #[inline(never)]
    fn observe_any(
        &mut self,
        text: &[u8],
        format: ColumnFormat,
        example: &dyn Fn() -> Example,
    ) -> Option<i128> {
        let mut key = None;
        let mut readable = 0;
        self.is_respelled = self.is_respelled || !super::printed_form::is_printed_form(text);
        if self.ways & way::NUMBER != 0 {
            readable |= self.observe_number(text, format, example, &mut key);
        }
        if self.ways & way::MOMENT != 0 {
            readable |= self.observe_moment(text, format, example, &mut key);
        }
        if self.ways & way::BOOLEAN != 0
            && let is_letter = matches!(text, [b't' | b'f' | b'T' | b'F'])
            && let Some(truth) = parse_boolean(text, self.is_chosen || is_letter)
        {
            self.letters |= u8::from(is_letter) * if truth { letter::T } else { letter::F };
            readable |= way::BOOLEAN;
            key = (format.data_type == DataType::Boolean).then_some(truth.into());
        }
        if self.ways & !readable != 0 {
            self.ways &= readable;
            self.narrowings.push((self.ways, example()));
        }
        if self.ways == 0 {
            self.first_text.get_or_insert_with(example);
        } else {
            self.values += 1;
        }
        key
    }

    #[inline]
    fn observe_number(
        &mut self,
        text: &[u8],
        format: ColumnFormat,
        example: impl Fn() -> Example,
        key: &mut Option<i128>,
    ) -> u8 {
        let is_bare = text
            .first()
            .zip(text.last())
            .is_some_and(|(a, z)| a.is_ascii_digit() && z.is_ascii_digit());
        let amount = if is_bare { None } else { Amount::split(text) };
        if amount.zip(self.symbol).is_some_and(|(amount, known)| amount.symbol != known) {
            return 0;
        }
        let parse = |way, mark| {
            let number = match amount {
                _ if self.ways & way == 0 => return None,
                Some(amount) => amount.number(mark)?,
                None => Number::parse(text, mark)?,
            };
            // Such as 12E345, which is a code and not an overflow.
            let overflows = number.form == Form::Scientific && !number.is_near(number.to_double());
            let is_rounded = self.forced.is_some_and(DataType::is_float) && number.is_too_precise();
            (self.is_chosen || !number.is_code && !overflows && !is_rounded).then_some(number)
        };
        let point = parse(way::POINT, DecimalMark::Point);
        let comma = point
            .filter(|number| !number.has_mark)
            .or_else(|| parse(way::COMMA, DecimalMark::Comma));
        if self.locale_dependent.is_none() && point.or(comma).is_some_and(|number| number.has_mark)
        {
            self.locale_dependent = Some(example());
        }
        for (first, number) in self.grouped.iter_mut().zip([point, comma]) {
            if number.is_some_and(|number| number.is_grouped) {
                first.get_or_insert_with(&example);
            }
        }
        if let Some(amount) = amount.filter(|_| point.or(comma).is_some()) {
            (self.symbol, self.amounts) = (Some(amount.symbol), self.amounts + 1);
            self.amount.get_or_insert_with(&example);
        }
        let mut readable = 0;
        if let Some(number) = point {
            self.point.observe(number);
            self.observe_padding(text, number, &example);
            readable |= way::POINT;
        }
        if let Some(number) = comma.filter(|_| self.ways & way::COMMA != 0) {
            self.comma.observe(number);
            readable |= way::COMMA;
        }
        if format.data_type.is_number() {
            let number = if format.mark == DecimalMark::Point { point } else { comma };
            *key = number.and_then(|number| number.key(format.data_type));
        }
        readable
    }

    #[inline]
    fn observe_moment(
        &mut self,
        text: &[u8],
        format: ColumnFormat,
        example: impl Fn() -> Example,
        key: &mut Option<i128>,
    ) -> u8 {
        let compact = || Moment::parse_compact(text).filter(|_| self.is_chosen);
        let Some(moment) = Moment::parse(text).or_else(compact) else { return 0 };
        self.has_time |= moment.time.is_some();
        self.has_offset |= moment.offset.is_some();
        if moment.ambiguous {
            self.locale_dependent.get_or_insert_with(&example);
        }
        if moment.short_year {
            self.short_year.get_or_insert_with(&example);
        }
        if format.data_type == DataType::Date || format.data_type.is_timestamp() {
            *key = moment.key(format.data_type, format.order);
        }
        let bit = |order, way| if moment.days(order).is_some() { way } else { 0 };
        bit(DateOrder::DayFirst, way::DAY_FIRST) | bit(DateOrder::MonthFirst, way::MONTH_FIRST)
    }

    /// Takes in a value of a column that is text. A lone text among typed values, such as a row of
    /// units under the header, deserves a notice.
    #[inline]
    pub fn observe_text(&mut self, text: &[u8]) {
        if self.first_text.is_some() && !self.after_ended {
            let typed = is_typed(text);
            self.typed_after = if typed { self.typed_after + 1 } else { 0 };
            self.after_ended = !typed || self.typed_after == VALUES_AFTER_FIRST_TEXT;
        }
    }

    /// Whether its values, if it has any, are all such as `NA`, so that any type will do.
    pub fn is_untyped(&self) -> bool {
        self.forced.is_none() && self.ways != 0 && self.values == 0
    }

    /// Whether every field is known to have been empty.
    pub fn is_blank(&self) -> bool {
        self.is_untyped() && self.markers + self.placeholders == 0
    }

    /// Whether both were gathered for the same given type.
    pub fn has_rules_of(&self, other: &Evidence) -> bool {
        (self.forced, self.is_chosen) == (other.forced, other.is_chosen)
    }

    /// The same, with its examples so many `lines` further on.
    pub fn moved_down(mut self, lines: u64) -> Evidence {
        let Evidence { marker, placeholder, amount, padded, grouped: [point, comma], .. } =
            &mut self;
        let firsts = [marker, placeholder, amount, padded, point, comma];
        let move_down = |it: &mut Example| *it = it.clone().moved_down(lines);
        firsts.into_iter().flatten().for_each(move_down);
        let Evidence { locale_dependent, short_year, first_text, narrowings, .. } = &mut self;
        [locale_dependent, short_year, first_text].into_iter().flatten().for_each(move_down);
        narrowings.iter_mut().map(|it| &mut it.1).for_each(move_down);
        self
    }

    /// Adds what a later chunk showed.
    pub fn absorb(&mut self, later: Evidence) {
        if self.ways != 0 {
            self.values += later.values;
            // All this may in turn be added to what came before it.
            for (left, example) in &later.narrowings {
                let before = self.narrowings.last().map_or(self.ways, |it| it.0);
                if before & !left != 0 {
                    self.narrowings.push((before & left, example.clone()));
                }
            }
            // A value can suit its own chunk, and not those before.
            let clash = later.narrowings.into_iter().find(|(left, _)| left & self.ways == 0);
            (self.first_text, self.typed_after) = match clash {
                Some((1.., example)) => (Some(example), 0),
                _ => (later.first_text, later.typed_after),
            };
        }
        self.ways &= later.ways;
        if self.ways != 0 && self.symbol.zip(later.symbol).is_some_and(|(own, other)| own != other)
        {
            (self.ways, self.first_text) = (0, later.amount.clone());
        }
        self.symbol = self.symbol.or(later.symbol);
        self.amounts += later.amounts;
        self.amount = self.amount.take().or(later.amount);
        self.placeholders += later.placeholders;
        self.placeholder = self.placeholder.take().or(later.placeholder);
        self.padded = self.padded.take().or(later.padded);
        self.letters |= later.letters;
        self.point.absorb(later.point);
        self.comma.absorb(later.comma);
        self.has_time |= later.has_time;
        self.has_offset |= later.has_offset;
        self.is_respelled |= later.is_respelled;
        self.markers += later.markers;
        self.marker = self.marker.take().or(later.marker);
        self.locale_dependent = self.locale_dependent.take().or(later.locale_dependent);
        for (first, later) in self.grouped.iter_mut().zip(later.grouped) {
            *first = first.take().or(later);
        }
        self.short_year = self.short_year.take().or(later.short_year);
    }
}
