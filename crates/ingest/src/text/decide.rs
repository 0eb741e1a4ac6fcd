//! From the evidence to each column's type, and to what the user must be told or asked.

use bitsift_io::Term;
use bitsift_value::spelling::{Amount, DateOrder, DecimalMark};
use bitsift_value::{DataType, Error, Field, MAX_PRECISION, excerpt};

use super::evidence::{Evidence, Example, Numbers, Occurrence, letter, way};

/// The digits of a decimal that fits 64 bits.
const NARROW_PRECISION: u8 = 18;
/// Among this many typed values, one that makes its column text is worth a notice.
const TYPED_FOR_SURPRISE: u64 = 2;

/// Versions have at most so many digits after their point.
const VERSION_DIGITS: u32 = 3;

/// How to turn a column's text into values.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct ColumnFormat {
    pub data_type: DataType,
    pub mark: DecimalMark,
    pub order: DateOrder,
}

impl ColumnFormat {
    pub const TEXT: ColumnFormat = ColumnFormat {
        data_type: DataType::Text,
        mark: DecimalMark::Point,
        order: DateOrder::DayFirst,
    };

    /// Whether keys made under `other` are right under this one.
    pub fn agrees_with(&self, other: &ColumnFormat) -> bool {
        self.data_type.shares_keys_with(other.data_type)
            && (self.mark, self.order) == (other.mark, other.order)
    }
}

#[derive(Default)]
pub(crate) struct Decision {
    pub formats: Vec<ColumnFormat>,
    /// An ambiguity that only an option can settle. `formats` then hold a guess.
    pub doubt: Option<Error>,
    /// The columns whose formats are such a guess.
    pub doubted: Vec<usize>,
    pub remarks: Vec<String>,
}

pub(crate) fn decide(fields: &[Field], columns: &[Evidence], delimiter: u8) -> Decision {
    let mut judge =
        Judge { columns, delimiter, proven: 0, name: String::new(), decision: Decision::default() };
    judge.proven = judge.proven_ways();
    for (field, column) in fields.iter().zip(columns) {
        judge.name = excerpt(&field.name);
        if let Evidence { forced: Some(forced), first_text: Some(first_text), .. } = column {
            judge.decision.doubt.get_or_insert_with(|| first_text.misfit(&field.name, *forced));
        }
        let format = judge.format(column).inspect(|_| judge.tell_of_placeholders(column));
        let format = format.unwrap_or_else(|| judge.text(column));
        judge.decision.formats.push(format);
    }
    judge.decision
}

struct Judge<'a> {
    columns: &'a [Evidence],
    delimiter: u8,
    /// The conventions that some column has no alternative to.
    proven: u8,
    /// Of the column being decided.
    name: String,
    decision: Decision,
}

impl Judge<'_> {
    fn proven_ways(&self) -> u8 {
        let sure = self
            .columns
            .iter()
            .filter(|it| it.locale_dependent.is_some() && it.ways.is_power_of_two());
        let proven = sure.fold(0, |proven, column| proven | column.ways);
        // Between commas, "1,5" may as well be a list.
        if self.delimiter == b',' { proven & !way::COMMA } else { proven }
    }

    /// `None` for text.
    fn format(&mut self, column: &Evidence) -> Option<ColumnFormat> {
        if column.values == 0 || column.ways == 0 {
            let forced = column.forced.filter(|&forced| forced != DataType::Text);
            forced.map(|data_type| ColumnFormat { data_type, ..ColumnFormat::TEXT })
        } else if column.ways & way::NUMBER != 0 {
            self.number(column)
        } else if column.ways & way::MOMENT != 0 {
            self.moment(column)
        } else {
            self.boolean(column)
        }
    }

    /// One letter alone may as well be a unit or a sex, unless some column has both.
    fn boolean(&mut self, column: &Evidence) -> Option<ColumnFormat> {
        if column.letters != 0 && column.forced.is_none() && !column.knows_letters {
            let has_both = |it: &Evidence| it.ways == way::BOOLEAN && it.letters == letter::BOTH;
            if !has_both(column) && !self.columns.iter().any(has_both) {
                return None;
            }
            let name = &self.name;
            self.decision.remarks.push(format!(
                "column {name} is read as booleans, since it has only t and f; {} keeps the letters",
                Term::AsText(name)
            ));
        }
        Some(ColumnFormat { data_type: DataType::Boolean, ..ColumnFormat::TEXT })
    }

    fn tell_of_placeholders(&mut self, column: &Evidence) {
        if let Some(Occurrence { text, .. }) = column.placeholder.as_deref() {
            let (name, count) = (&self.name, column.placeholders);
            let remedy = match column.forced {
                Some(_) => String::new(),
                None => format!("; {} keeps it", Term::AsText(name)),
            };
            let remark =
                format!("\"{text}\" in column {name} is read as NULL ({count} in all){remedy}");
            self.decision.remarks.push(remark);
        }
    }

    fn text(&mut self, column: &Evidence) -> ColumnFormat {
        let typed = column.values + u64::from(column.typed_after);
        let is_surprise = typed >= TYPED_FOR_SURPRISE || column.amounts > 0;
        if let Some(first_text) = column.first_text.as_ref().filter(|_| is_surprise) {
            self.remark(
                first_text,
                "is text",
                format!("{} or {} changes that", Term::Nulls, Term::Types),
            );
        }
        if let Some(Occurrence { text, .. }) = column.marker.as_deref() {
            let (name, count) = (&self.name, column.markers);
            self.decision.remarks.push(format!(
                "column {name} is text, so {text} stays text there ({count} in all); {} makes it NULL", Term::NullText(text)
            ));
        }
        ColumnFormat::TEXT
    }

    fn number(&mut self, column: &Evidence) -> Option<ColumnFormat> {
        // Beside 5%, 0.05 could be as much or a hundredth of it.
        let percentages = if column.symbol == Some("%") { column.amounts } else { 0 };
        if column.has_stored_numbers && percentages != u64::from(column.had_percent) * column.values
        {
            let (name, stored) = (&self.name, if column.had_percent { "had" } else { "had no" });
            self.decision.doubt.get_or_insert(Error::Option(format!(
                "the index's numbers in column {name} {stored} %, unlike some new ones, and 5% is stored as 5; \
                 if they are on that one scale, name the column's type with {}",
                Term::Types
            )));
        }
        if let Some(example) = column.amount.as_ref().filter(|_| column.symbol == Some("%"))
            && column.amounts < column.values
            && column.forced.is_none()
        {
            let remedy = format!(
                "other numbers have no %, and {} reads all without it",
                Term::AsDouble(&self.name)
            );
            self.remark(example, "is text", remedy);
            return None;
        }
        let symbol = column.symbol.filter(|_| column.amounts > 0);
        let mark = match (&column.locale_dependent, column.ways & way::NUMBER) {
            (_, way::POINT) => DecimalMark::Point,
            (Some(example), way::COMMA) if !column.knows_mark && symbol.is_none() => {
                self.lone_comma(column, example)?
            }
            (_, way::COMMA) => DecimalMark::Comma,
            (Some(_), _) if symbol.is_some_and(Amount::has_point) => DecimalMark::Point,
            (Some(example), _) => self.either_mark(example, symbol.is_some_and(|it| it != "%")),
            (None, _) => DecimalMark::Point,
        };
        let numbers = if mark == DecimalMark::Point { &column.point } else { &column.comma };
        let data_type = column.forced.or_else(|| number_type(numbers));
        let was_told = column.forced.is_some() || column.knows_mark;
        let name = self.name.clone();
        let keep = || format!("{} keeps the text", Term::AsText(&name));
        let has_scales = (numbers.scales & !1).count_ones() > 1 && numbers.scale <= VERSION_DIGITS;
        if let Some((symbol, example)) = symbol.zip(column.amount.as_ref()) {
            if column.forced.is_none() && data_type.is_some() {
                self.remark(example, &format!("is read as numbers without their {symbol}"), keep());
            }
        } else if let Some(Occurrence { text, line, .. }) = column.padded.as_deref()
            && has_scales
            && mark == DecimalMark::Point
            && !(was_told || numbers.negative || numbers.needs_float)
        {
            let short = text.trim_end_matches('0').trim_end_matches('.');
            self.decision.remarks.push(format!(
                "column {name} is numbers, so {text} on line {line} and {short} are one number; if they are versions or codes, {}",
                keep()
            ));
        }
        if let Some(example) =
            column.grouped[mark as usize].as_ref().filter(|_| !was_told && symbol.is_none())
        {
            self.remark(
                example,
                "is read with thousands separators",
                format!("{} or {} changes that", Term::Decimal, Term::Types),
            );
        }
        if data_type.is_none() {
            let name = &self.name;
            self.decision.remarks.push(format!(
                "column {name} is text, because no number type keeps all its digits; \
                 {} rounds them",
                Term::AsDouble(name)
            ));
        }
        Some(ColumnFormat { data_type: data_type?, mark, ..ColumnFormat::TEXT })
    }

    /// For a column that is numbers only if the comma is the decimal mark.
    fn lone_comma(&mut self, column: &Evidence, example: &Example) -> Option<DecimalMark> {
        if column.forced.is_some() || self.delimiter == b';' {
            return Some(DecimalMark::Comma);
        }
        if self.proven & way::NUMBER == way::COMMA {
            self.remark(
                example,
                "is read with decimal commas",
                format!("{} keeps it as text", Term::DecimalPoint),
            );
            return Some(DecimalMark::Comma);
        }
        self.remark(example, "is text", format!("{} reads it as numbers", Term::DecimalComma));
        None
    }

    /// For a column such as `1,234` throughout. Money seldom has three decimals.
    fn either_mark(&mut self, example: &Example, is_money: bool) -> DecimalMark {
        let hints_at_comma = self.delimiter == b';' || is_money;
        match self.proven & way::NUMBER {
            way::COMMA if hints_at_comma || example.text.contains(',') => {
                return DecimalMark::Comma;
            }
            way::POINT => {}
            // A point is a decimal point, except where something hints at the other convention.
            0 if example.text.contains('.') && !hints_at_comma => {}
            way::NUMBER if example.text.contains('.') && !hints_at_comma => {}
            _ => self.doubt(
                example,
                "a fraction or thousands",
                [Term::DecimalPoint, Term::DecimalComma],
            ),
        }
        DecimalMark::Point
    }

    fn moment(&mut self, column: &Evidence) -> Option<ColumnFormat> {
        let told = column.knows_order || column.forced.is_some();
        if let Some(example) = column.short_year.as_ref().filter(|_| !told) {
            self.remark(
                example,
                "is text",
                format!(
                    "{} or {} reads dates with two-digit years",
                    Term::DayFirst,
                    Term::MonthFirst
                ),
            );
            return None;
        }
        let order = match (
            column.ways & way::MOMENT,
            self.proven & way::MOMENT,
            &column.locale_dependent,
        ) {
            (way::MONTH_FIRST, ..) | (way::MOMENT, way::MONTH_FIRST, Some(_)) => {
                DateOrder::MonthFirst
            }
            (way::MOMENT, 0 | way::MOMENT, Some(example)) => {
                self.doubt(example, "day first or month first", [Term::DayFirst, Term::MonthFirst]);
                DateOrder::DayFirst
            }
            _ => DateOrder::DayFirst,
        };
        let data_type = column.forced.unwrap_or(match column {
            Evidence { has_offset: true, .. } => DataType::TimestampTz,
            Evidence { has_time: true, .. } => DataType::Timestamp,
            _ => DataType::Date,
        });
        Some(ColumnFormat { data_type, order, ..ColumnFormat::TEXT })
    }

    fn remark(
        &mut self,
        Occurrence { path, line, text }: &Occurrence,
        verdict: &str,
        remedy: String,
    ) {
        let (name, path) = (&self.name, path.display());
        let remark = format!(
            "column {name} {verdict}, because {path} has \"{text}\" on line {line}; {remedy}"
        );
        self.decision.remarks.push(remark);
    }

    fn doubt(&mut self, example: &Example, choices: &str, [one, other]: [Term; 2]) {
        let (name, text) = (&self.name, &example.text);
        self.decision.doubted.push(self.decision.formats.len());
        self.decision.doubt.get_or_insert(example.error(format!(
            "\"{text}\" in column {name} could be {choices}, and no other value settles it; pass {one} or {other}"
        )));
    }
}

/// The narrowest type that keeps every digit.
fn number_type(numbers: &Numbers) -> Option<DataType> {
    let digits = numbers.whole_digits.saturating_add(numbers.scale);
    let decimal = |precision| Some(DataType::Decimal { precision, scale: numbers.scale as u8 });
    // Full-length digits that give their doubles back, at varying scales, were doubles.
    let were_doubles = numbers.long && !numbers.not_doubles && !numbers.scales.is_power_of_two();
    if numbers.needs_float || digits > MAX_PRECISION.into() {
        (!numbers.too_precise).then_some(DataType::Double)
    } else if numbers.scale == 0 && !numbers.beyond_signed {
        Some(DataType::BigInt)
    } else if numbers.scale == 0 && !numbers.beyond_unsigned && !numbers.negative {
        Some(DataType::UBigInt)
    } else if digits <= NARROW_PRECISION.into() {
        decimal(NARROW_PRECISION)
    } else if were_doubles && numbers.scale > 0 {
        Some(DataType::Double)
    } else {
        decimal(MAX_PRECISION)
    }
}

/// How one file of several writes a column, where that could be read in two ways.
pub(crate) struct FileConvention {
    column: usize,
    /// `None` if the file alone does not tell.
    format: Option<ColumnFormat>,
    example: Example,
}

impl FileConvention {
    /// The conventions of a file, from its own evidence and the decision on that alone.
    pub fn of_file(columns: &[Evidence], alone: &Decision) -> Vec<FileConvention> {
        let convention = |(column, evidence): (usize, &Evidence)| {
            let format = Some(alone.formats[column]).filter(|_| !alone.doubted.contains(&column));
            Some(FileConvention { column, format, example: evidence.locale_dependent.clone()? })
        };
        columns.iter().enumerate().filter_map(convention).collect()
    }

    /// One file's conventions must not overrule another's, nor speak for one saved differently.
    pub fn check(
        &self,
        fields: &[Field],
        table: &[ColumnFormat],
        delimiters_differ: bool,
    ) -> Result<(), Error> {
        let table = table[self.column];
        let agrees = match self.format {
            _ if table.data_type == DataType::Text => true,
            Some(own) => {
                own.data_type == DataType::Text
                    || (own.mark, own.order) == (table.mark, table.order)
            }
            None => !delimiters_differ,
        };
        if agrees {
            return Ok(());
        }
        let (name, text) = (excerpt(&fields[self.column].name), &self.example.text);
        Err(self.example.error(format!(
            "\"{text}\" in column {name} may not mean here what it would in the other files; \
             save them all alike, or pass {} or {} if they are",
            Term::Decimal,
            Term::DateOrder
        )))
    }
}
