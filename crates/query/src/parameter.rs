//! The values that a statement's placeholders stand for.

use std::path::Path;
use std::sync::Arc;

use bitsift_bitmap::Roaring64;
use bitsift_io::{BitmapFile, KeyKind};
use bitsift_value::spelling::{Form, parse_number};
use bitsift_value::{
    Cell, DataType, Datum, Error, Fault, MAX_PRECISION, Result, Value, excerpt, float_key, sort_key,
};
use serde::{Deserialize, Serialize};

use crate::expr::Expr;
use crate::expr::cast::cast;
use crate::expr::lists::{self, list_type};

/// A double's exact value has no more.
const MOST_FLOAT_DECIMALS: u32 = 1074;

/// What messages call a bitmap that is a parameter.
pub(crate) const BITMAP_NAME: &str = "the parameter";

/// The value of a placeholder: `?`, `$1` or `$name`. It is a constant of the statement, and never SQL.
///
/// A text behaves as a quoted constant does, so it can be compared with a date. A list or a bitmap
/// can stand after `IN`, as in `id IN ?`.
///
/// ```
/// use bitsift_query::Parameter;
/// use bitsift_value::DataType;
///
/// let price = Parameter::spelled("12.50", DataType::exact(2));
/// let in_order = ["Oslo".into(), price, Parameter::from_iter([7, 9])];
/// let by_name = [Parameter::from("Oslo").named("city")];
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Parameter {
    given: Given,
    /// For [`Given::List`], that of its elements.
    data_type: DataType,
    name: Option<Box<str>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Given {
    Value(Datum),
    Spelled(String),
    /// Elements that differ in type, or have yet to be read.
    List(Vec<Parameter>),
    /// As it is saved.
    Bitmap(Arc<[u8]>),
}

impl Parameter {
    fn new(given: Given, data_type: DataType) -> Parameter {
        Parameter { given, data_type, name: None }
    }

    /// NULL.
    pub fn null(data_type: DataType) -> Parameter {
        Parameter::new(Given::Value(Datum::Null), data_type)
    }

    /// The value of `data_type` that `text` spells, in the statement's time zone. An exact number
    /// keeps all its digits, even if that takes a wider type.
    pub fn spelled(text: impl Into<String>, data_type: DataType) -> Parameter {
        Parameter::new(Given::Spelled(text.into()), data_type)
    }

    /// A list of values of the type `element`.
    pub fn list(elements: Vec<Parameter>, element: DataType) -> Parameter {
        Parameter::new(Given::List(elements), element)
    }

    /// A set of whole numbers, or of the IPv4 addresses that they stand for. After `IN` it is as a saved
    /// bitmap is, and anywhere else a sorted list.
    pub fn bitmap(members: &Roaring64, kind: KeyKind) -> Parameter {
        let mut saved = Vec::new();
        BitmapFile::write(members, kind, &mut saved).expect("a vector takes all bytes");
        Parameter::new(Given::Bitmap(saved.into()), DataType::UBigInt)
    }

    /// The same for the placeholder `$name`, whatever its place among the parameters.
    #[must_use]
    pub fn named(self, name: &str) -> Parameter {
        Parameter { name: Some(name.into()), ..self }
    }

    pub(crate) fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// Which of `all` is the one for a placeholder that is `written` so.
    pub(crate) fn position(all: &[Parameter], written: &str) -> Result<usize> {
        let name = written.strip_prefix('$').unwrap_or(written);
        let numbered = name.parse::<usize>().ok().and_then(|number| number.checked_sub(1));
        let numbered = numbered.filter(|&at| all.get(at).is_some_and(|it| it.name.is_none()));
        numbered.or_else(|| all.iter().position(|it| it.name() == Some(name))).ok_or_else(|| {
            Error::query(format!("there is no value for parameter {}", excerpt(written)))
                .because(Fault::UnknownParameter)
        })
    }

    pub(crate) fn as_text(&self) -> Option<&str> {
        match (&self.given, self.data_type) {
            (Given::Value(text @ Datum::Text(_)), DataType::Text) => Some(text.cell().text()),
            _ => None,
        }
    }

    /// The elements of a list, if they may differ in type.
    pub(crate) fn as_mixed_list(&self) -> Option<&[Parameter]> {
        if let Given::List(elements) = &self.given { Some(elements) } else { None }
    }

    pub(crate) fn as_bitmap(&self) -> Option<Arc<[u8]>> {
        if let Given::Bitmap(saved) = &self.given { Some(saved.clone()) } else { None }
    }

    /// About the memory that it takes.
    pub fn bytes(&self) -> usize {
        size_of::<Parameter>()
            + match &self.given {
                Given::Value(value) => value.cell().bytes().len(),
                Given::Spelled(text) => text.len(),
                Given::List(elements) => elements.iter().map(Parameter::bytes).sum(),
                Given::Bitmap(saved) => saved.len(),
            }
    }

    /// `most_bytes` is the room for the list that a bitmap becomes.
    pub(crate) fn constant(&self, most_bytes: usize) -> Result<Expr> {
        let data_type = self.data_type;
        match &self.given {
            Given::Value(Datum::Key(key))
                if data_type.scale().is_some() && !data_type.key_range().contains(key) =>
            {
                Err(too_long())
            }
            Given::Value(value) => Ok(Expr::constant(value.clone(), data_type)),
            Given::Spelled(text) if data_type.scale().is_some() => exact_number(text, data_type),
            Given::Spelled(text) => cast(Expr::text(text), data_type),
            Given::List(elements) if elements.is_empty() => {
                Ok(Expr::constant(Datum::Text(Vec::new()), list_type(data_type)?))
            }
            Given::List(elements) => lists::list_of(
                elements.iter().map(|it| it.constant(most_bytes)).collect::<Result<_>>()?,
            ),
            Given::Bitmap(saved) => members_as_list(&open_bitmap(saved)?, most_bytes),
        }
    }
}

pub(crate) fn open_bitmap(saved: &[u8]) -> Result<BitmapFile<'_>> {
    let bitmap = BitmapFile::open(saved, Path::new(BITMAP_NAME))?;
    bitmap.ok_or_else(|| Error::input(BITMAP_NAME, "this is no bitmap"))
}

fn members_as_list(BitmapFile { kind, members, .. }: &BitmapFile, most: usize) -> Result<Expr> {
    let element = match kind {
        KeyKind::Addresses => DataType::Text,
        _ if members.max().is_some_and(|it| i64::try_from(it).is_err()) => DataType::UBigInt,
        _ => DataType::BigInt,
    };
    let (mut list, mut address) = (Vec::new(), Vec::new());
    for member in members.iter() {
        if list.len() > most {
            let error = Error::query("a bitmap has too many members to be a list");
            return Err(error.with_help("after IN it can have any number"));
        } else if element == DataType::Text {
            address.clear();
            kind.write(member, &mut address);
            sort_key::write_element(Cell::Text(&address), &mut list);
        } else {
            sort_key::write_element(Cell::Key(member.into()), &mut list);
        }
    }
    Ok(Expr::constant(Datum::Text(list), list_type(element)?))
}

fn too_long() -> Error {
    Error::query("a parameter has over 38 digits").because(Fault::Overflow)
}

/// A cast would round 1.5, and so change which rows are below it.
fn exact_number(text: &str, wanted: DataType) -> Result<Expr> {
    let number = parse_number(text).ok_or_else(|| {
        Error::query(format!("'{}' is no number", excerpt(text))).because(Fault::Conversion)
    })?;
    let most = u32::from(MAX_PRECISION);
    let least = if number.form == Form::Plain { number.scale.min(most) } else { 0 };
    let decimals = (least..=most).map(|scale| DataType::exact(scale as u8));
    let whole = Some(wanted).filter(|it| !matches!(it, DataType::Decimal { .. }));
    let is_finite = !matches!(number.form, Form::Infinite | Form::NotANumber);
    let exact = (whole.into_iter().chain(decimals).filter(|_| is_finite))
        .find_map(|data_type| Some((number.key(data_type)?, data_type)));
    // Some drivers spell a float with every digit of its binary value.
    let is_spelled_out = || {
        format!("{:.*}", number.scale.min(MOST_FLOAT_DECIMALS) as usize, number.to_double()) == text
    };
    let is_float = exact.is_none()
        && (number.form != Form::Plain && number.survives_as_double() || is_spelled_out());
    let float = is_float.then(|| number.key(DataType::Double)).flatten();
    let (key, data_type) =
        exact.or(float.map(|key| (key, DataType::Double))).ok_or_else(too_long)?;
    Ok(Expr::constant(Datum::Key(key), narrowed(key, data_type)))
}

/// A decimal with only the digits that it has, which leaves room for those of the other side.
fn narrowed(key: i128, data_type: DataType) -> DataType {
    let DataType::Decimal { scale, .. } = data_type else { return data_type };
    let digits = key.unsigned_abs().checked_ilog10().unwrap_or(0) as u8 + 1;
    DataType::Decimal { precision: digits.max(scale).min(MAX_PRECISION), scale }
}

impl From<Value<'_>> for Parameter {
    fn from(value: Value) -> Parameter {
        let (key, data_type) = match value {
            Value::Null => return Parameter::null(DataType::Text),
            Value::Text(text) => {
                return Parameter::new(Given::Value(Datum::Text(text.into())), DataType::Text);
            }
            Value::List(list) => {
                let mut elements = Vec::new();
                list.for_each(|element| elements.push(element.into()));
                return Parameter::list(elements, list.element_type());
            }
            Value::Interval(interval) => match interval.key() {
                Some(key) => (key, DataType::Interval),
                // Reading it back gives the error.
                None => return Parameter::spelled(value.to_string(), DataType::Interval),
            },
            Value::Boolean(truth) => (truth.into(), DataType::Boolean),
            Value::Integer(whole) if i64::try_from(whole).is_ok() => (whole, DataType::BigInt),
            Value::Integer(whole) => (whole, DataType::exact(0)),
            Value::Decimal { units, scale } => (units, narrowed(units, DataType::exact(scale))),
            Value::Real(number) => (float_key(number.into()), DataType::Real),
            Value::Double(number) => (float_key(number), DataType::Double),
            Value::Date(days) => (days.into(), DataType::Date),
            Value::Timestamp(nanos) => (nanos, DataType::Timestamp),
            Value::TimestampTz(nanos) => (nanos, DataType::TimestampTz),
        };
        Parameter::new(Given::Value(Datum::Key(key)), data_type)
    }
}

impl From<&str> for Parameter {
    fn from(text: &str) -> Parameter {
        Value::Text(text).into()
    }
}

impl From<i64> for Parameter {
    fn from(whole: i64) -> Parameter {
        Value::Integer(whole.into()).into()
    }
}

impl From<f64> for Parameter {
    fn from(number: f64) -> Parameter {
        Value::Double(number).into()
    }
}

impl From<bool> for Parameter {
    fn from(truth: bool) -> Parameter {
        Value::Boolean(truth).into()
    }
}

impl From<&Roaring64> for Parameter {
    fn from(members: &Roaring64) -> Parameter {
        Parameter::bitmap(members, KeyKind::Integers)
    }
}

/// A list. While its elements have one type, each takes only the bytes of its value.
impl<T: Into<Parameter>> FromIterator<T> for Parameter {
    fn from_iter<I: IntoIterator<Item = T>>(elements: I) -> Parameter {
        let (mut elements, mut list) = (elements.into_iter().map(Into::into), Vec::new());
        let mut shared: Option<DataType> = None;
        while let Some(next) = elements.next() {
            let own = next.data_type;
            match &next.given {
                Given::Value(Datum::Null) => sort_key::write_element(Cell::Null, &mut list),
                // Decimals differ in their digits, which may also be too many.
                Given::Value(value)
                    if !matches!(own, DataType::Decimal { .. } | DataType::List(_))
                        && *shared.get_or_insert(own) == own =>
                {
                    sort_key::write_element(value.cell(), &mut list)
                }
                _ => {
                    let (shared, mut spare) = (shared.unwrap_or(DataType::Text), Vec::new());
                    let earlier = sort_key::split(&list).map(|mut it| {
                        Parameter::from(Value::of_cell(sort_key::read(&mut it, &mut spare), shared))
                    });
                    return Parameter::list(earlier.chain([next]).chain(elements).collect(), own);
                }
            }
        }
        let data_type = shared.unwrap_or(DataType::Text).list().expect("its elements are no lists");
        Parameter::new(Given::Value(Datum::Text(list)), data_type)
    }
}
