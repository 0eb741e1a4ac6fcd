//! Typed expressions, and their values for many rows at a time.
//!
//! Each family of functions has a file that checks their arguments' types and computes them.

mod alternatives;
pub(crate) mod arithmetic;
mod bits;
mod captures;
pub(crate) mod cast;
mod chains;
mod code_tables;
mod evaluate;
mod functions;
mod grain;
mod hash;
pub(crate) mod json;
pub(crate) mod json_array;
mod json_path;
mod key_bitmap;
mod key_set;
mod letter_case;
mod list_search;
pub(crate) mod lists;
pub(crate) mod logic;
mod math;
mod needle;
mod pattern;
mod printf;
mod ranges;
mod re2;
pub(crate) mod regexp;
mod round;
mod row_function;
mod series;
mod stored;
mod substitute;
pub(crate) mod text;
pub(crate) mod time;
pub(crate) mod width_bucket;
pub(crate) mod zip;

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

pub(crate) use self::code_tables::{CodeTables, MOST_NUMBERS};
pub(crate) use self::evaluate::{Cached, Source, are_true, evaluate, rows_where};
pub use self::functions::ScalarFunction;
pub(crate) use self::functions::{Call, call};
pub(crate) use self::grain::Grains;
pub(crate) use self::hash::hashed;
pub(crate) use self::json::{Member, Reading};
pub(crate) use self::json_path::Step;
pub(crate) use self::key_bitmap::KeyBitmap;
pub(crate) use self::key_set::KeySet;
pub(crate) use self::needle::Needle;
pub(crate) use self::pattern::{Pattern, like};
pub(crate) use self::ranges::{Comparison, EqualRange, Ranges};
pub(crate) use self::row_function::RowFunction;
pub(crate) use self::stored::{BlockRows, DECODED_ROWS, Evaluator, STRIP, evaluate_codes};
pub(crate) use bitsift_value::describe_value;
use bitsift_value::{Cell, DataType, Datum, Error, Result, excerpt};

pub(crate) use self::chains::{conjuncts, disjuncts};
use crate::ordinals::Ordinals;

/// Evaluation recurses this deep at most. `a + b + c` has two levels.
pub(crate) const MAX_DEPTH: u32 = 1000;
/// An expression of up to so many operations is repeated where it is needed twice, which lets a
/// plan see it in each place.
const LARGEST_REPEATED: u32 = 16;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Expr {
    /// A hash of all the rest. It is compared first, so unequal expressions differ at once.
    fingerprint: u64,
    pub data_type: DataType,
    pub kind: Kind,
    pub uses: Uses,
    /// Whether it has a [`Kind::Shared`] of a [`Function::Share`] around it.
    is_open: bool,
    has_subquery: bool,
    is_volatile: bool,
    has_ordinal: bool,
    depth: u32,
    /// Its number of operations, with a repeated part counted each time.
    pub size: u32,
}

impl Hash for Expr {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.fingerprint.hash(hasher)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Column(usize),
    Constant(Datum),
    Call(Arc<(Function, Vec<Expr>)>),
    /// The first argument of the nearest [`Function::Share`].
    Shared,
}

/// What an expression's value depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Uses {
    Nothing,
    Column(usize),
    /// Several, or something else that is no constant.
    Columns,
}

impl Uses {
    pub fn and(self, other: Uses) -> Uses {
        match (self, other) {
            (Uses::Nothing, only) | (only, Uses::Nothing) => only,
            _ if self == other => self,
            _ => Uses::Columns,
        }
    }
}

/// What the evaluator runs in a way of its own, or a plan can answer from bitmaps.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Function {
    And,
    Or,
    Not,
    IsNull,
    /// Conditions and their results in turns, and last the result if none holds.
    Case,
    Coalesce,
    /// The second argument, with the first computed once for all its uses there.
    Share,
    Compare(Comparison),
    /// `IS NOT DISTINCT FROM`.
    Same,
    Within(Ranges),
    Among(Arc<KeySet>),
    /// `width_bucket`.
    Bucket(width_bucket::Edges),
    Like(Pattern),
    /// That of a text, which a dictionary knows without decoding it.
    Length {
        in_bytes: bool,
    },
    /// Whether a list has all, or else any, of the elements with these sort keys.
    HasTags {
        all: bool,
        tags: Vec<Vec<u8>>,
    },
    Arithmetic(arithmetic::Operator),
    /// If `lenient`, what does not convert is NULL.
    Cast {
        lenient: bool,
    },
    Row(RowFunction),
    /// A number with a bit for each argument that is true.
    Flags,
    /// The ordinal of a stored column's value.
    Ordinal(Arc<Ordinals>),
    /// The value that an ordinal stands for.
    ValueOf(Arc<Ordinals>),
    /// The number tells one call of `random()` from another.
    Random(usize),
    /// It is replaced by its answer before the expression is computed.
    Subquery(Subquery),
}

/// A subquery that reads nothing of the query around it, by the number of its subplan.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Subquery {
    Scalar(usize),
    Exists(usize),
    In(usize),
    /// A list of keys or a saved bitmap. Its subplan is only a `slot` for the keys.
    InFile {
        slot: usize,
        path: std::path::PathBuf,
        column: Option<String>,
    },
    /// A parameter that is a bitmap, in its `saved` form. Its subplan too is only a `slot`.
    InBitmap {
        slot: usize,
        saved: Arc<[u8]>,
    },
}

impl Expr {
    fn leaf(data_type: DataType, kind: Kind, uses: Uses) -> Expr {
        let fingerprint = foldhash::fast::FixedState::default().hash_one(&kind);
        let is_open = matches!(kind, Kind::Shared);
        Expr {
            fingerprint,
            data_type,
            kind,
            uses,
            is_open,
            has_subquery: false,
            is_volatile: false,
            has_ordinal: false,
            depth: 0,
            size: 1,
        }
    }

    pub fn column(column: usize, data_type: DataType) -> Expr {
        Expr::leaf(data_type, Kind::Column(column), Uses::Column(column))
    }

    pub fn constant(value: Datum, data_type: DataType) -> Expr {
        Expr::leaf(data_type, Kind::Constant(value), Uses::Nothing)
    }

    pub fn null(data_type: DataType) -> Expr {
        Expr::constant(Datum::Null, data_type)
    }

    pub fn boolean(truth: bool) -> Expr {
        Expr::constant(Datum::Key(truth.into()), DataType::Boolean)
    }

    pub fn integer(number: i64) -> Expr {
        Expr::constant(Datum::Key(number.into()), DataType::BigInt)
    }

    pub fn text(text: &str) -> Expr {
        Expr::constant(Datum::Text(text.into()), DataType::Text)
    }

    /// A call on constants becomes its value. If it has none, it fails only once a row needs it.
    pub fn apply(function: Function, data_type: DataType, arguments: Vec<Expr>) -> Result<Expr> {
        let call = Expr::of_call(function, data_type, arguments);
        if call.depth > MAX_DEPTH {
            return Err(too_deep());
        }
        let is_constant = call.uses == Uses::Nothing && !call.is_open;
        Ok(if is_constant { call.folded().unwrap_or(call) } else { call })
    }

    /// What `body` makes of this expression, which it may use many times. If each use were a copy,
    /// nesting would double the work at every level.
    pub fn share(self, body: impl FnOnce(Expr) -> Result<Expr>) -> Result<Expr> {
        if self.size <= LARGEST_REPEATED && !self.is_volatile {
            return body(self);
        }
        let body = body(Expr::leaf(self.data_type, Kind::Shared, Uses::Nothing))?;
        Expr::apply(Function::Share, body.data_type, vec![self, body])
    }

    fn of_call(function: Function, data_type: DataType, arguments: Vec<Expr>) -> Expr {
        let has_subquery =
            matches!(function, Function::Subquery(_)) || arguments.iter().any(Expr::has_subquery);
        let is_volatile =
            matches!(function, Function::Random(_)) || arguments.iter().any(Expr::is_volatile);
        let has_ordinal =
            matches!(function, Function::Ordinal(_)) || arguments.iter().any(|it| it.has_ordinal);
        let mut uses = if has_subquery || is_volatile { Uses::Columns } else { Uses::Nothing };
        let (mut depth, mut size) = (1, 1u32);
        for argument in &arguments {
            uses = uses.and(argument.uses);
            (depth, size) = (depth.max(argument.depth + 1), size.saturating_add(argument.size));
        }
        let outside =
            if matches!(function, Function::Share) { &arguments[..1] } else { &arguments };
        let is_open = outside.iter().any(|argument| argument.is_open);
        let call = Expr::leaf(data_type, Kind::Call(Arc::new((function, arguments))), uses);
        Expr { is_open, has_subquery, is_volatile, has_ordinal, depth, size, ..call }
    }

    /// The same call on other arguments of the same types.
    pub fn map_arguments<E>(
        &self,
        map: impl FnMut(&Expr) -> std::result::Result<Expr, E>,
    ) -> std::result::Result<Expr, E> {
        let Some((function, arguments)) = self.as_call() else { return Ok(self.clone()) };
        let arguments = arguments.iter().map(map).collect::<std::result::Result<_, E>>()?;
        Ok(Expr::of_call(function.clone(), self.data_type, arguments))
    }

    /// The constant that an expression of no column is.
    pub fn folded(&self) -> Result<Expr> {
        let column = evaluate(self, &mut evaluate::NoColumns, &[0])?;
        Ok(Expr::constant(column.cell(0).into(), self.data_type))
    }

    pub fn as_column(&self) -> Option<usize> {
        if let Kind::Column(column) = self.kind { Some(column) } else { None }
    }

    pub fn as_constant(&self) -> Option<Cell<'_>> {
        if let Kind::Constant(value) = &self.kind { Some(value.cell()) } else { None }
    }

    pub fn as_call(&self) -> Option<(&Function, &[Expr])> {
        if let Kind::Call(call) = &self.kind { Some((&call.0, &call.1)) } else { None }
    }

    pub fn is_null(&self) -> bool {
        self.as_constant() == Some(Cell::Null)
    }

    /// Whether it is NULL or a quoted text, which take the type that their place asks for.
    pub fn is_untyped(&self) -> bool {
        self.data_type == DataType::Text && self.as_constant().is_some()
    }

    pub fn has_subquery(&self) -> bool {
        self.has_subquery
    }

    /// Whether it may have another value each time that it is computed.
    pub fn is_volatile(&self) -> bool {
        self.is_volatile
    }

    /// What is inside a cast that only widens an exact number, and so keeps its key.
    pub fn without_plain_cast(&self) -> &Expr {
        let Some((Function::Cast { .. }, [inner])) = self.as_call() else { return self };
        let (from, to) = (inner.data_type, self.data_type);
        let fits = || {
            [*from.key_range().start(), *from.key_range().end()]
                .iter()
                .all(|end| to.key_range().contains(end))
        };
        if from.scale().is_some() && from.scale() == to.scale() && fits() {
            inner.without_plain_cast()
        } else {
            self
        }
    }

    /// Whether it can be computed for any row, even one that another condition was to keep from it.
    pub fn cannot_fail(&self) -> bool {
        use Function::*;
        match self.without_plain_cast().as_call() {
            Some((
                And | Or | Not | IsNull | Same | Compare(_) | Within(_) | Among(_) | Like(_)
                | Bucket(_) | Flags | Ordinal(_) | ValueOf(_),
                arguments,
            )) => arguments.iter().all(Expr::cannot_fail),
            call => call.is_none(),
        }
    }

    /// Whether it depends on one column, is NULL only where that is, and never falls as that rises.
    pub fn is_rising(&self) -> bool {
        let Some((function, [first, rest @ ..])) = self.as_call() else {
            return self.as_column().is_some();
        };
        let is_fixed = |it: &Expr| it.as_constant().is_some_and(|cell| cell != Cell::Null);
        let keeps_order = match function {
            Function::Row(row) => row.is_rising,
            Function::Bucket(_) => true,
            Function::Cast { lenient: false } => {
                first.data_type.is_moment() && self.data_type.is_moment()
                    || first.data_type.scale().is_some() && self.data_type.is_number()
            }
            Function::Arithmetic(operator) if !self.data_type.is_float() => {
                operator.keeps_order(rest[0].as_constant())
            }
            _ => false,
        };
        keeps_order && rest.iter().all(is_fixed) && first.is_rising()
    }

    /// Whether it is a short sum or product of numbers, which vectors compute sooner than it is looked up.
    fn is_quick(&self) -> bool {
        use arithmetic::Operator::{Add, Multiply, Subtract};
        self.size <= 4
            && self.data_type.is_number()
            && match self.as_call() {
                Some((Function::Arithmetic(Add | Subtract | Multiply), sides)) => {
                    sides.iter().all(Expr::is_quick)
                }
                Some((Function::Cast { .. }, [inner])) => {
                    inner.data_type == DataType::BigInt
                        && self.data_type == DataType::Double
                        && inner.is_quick()
                }
                call => call.is_none(),
            }
    }

    /// A short form for plans and messages.
    pub fn describe(&self, name: &dyn Fn(usize) -> String) -> String {
        let call = match &self.kind {
            Kind::Column(column) => return name(*column),
            Kind::Constant(value) => return describe_value(value.cell(), self.data_type),
            Kind::Shared => return "it".into(),
            Kind::Call(call) => call,
        };
        let parts: Vec<String> = call.1.iter().take(4).map(|it| it.describe(name)).collect();
        let (list, first) = (parts.join(", "), parts.first().map_or("", String::as_str));
        excerpt(&match &call.0 {
            Function::And => format!("({})", parts.join(" AND ")),
            Function::Or => format!("({})", parts.join(" OR ")),
            Function::Not => format!("NOT {first}"),
            Function::IsNull => format!("{first} IS NULL"),
            Function::Case => format!("CASE({list})"),
            Function::Coalesce => format!("coalesce({list})"),
            Function::Share => format!("{} where it is {first}", parts[1]),
            Function::Compare(comparison) => parts.join(comparison.symbol()),
            Function::Within(_) => format!("{first} against constants"),
            Function::Among(_) => format!("{first} IN a set"),
            Function::Bucket(edges) => {
                format!("width_bucket({first}, {} edges)", edges.cells().len())
            }
            Function::Same => parts.join(" IS NOT DISTINCT FROM "),
            Function::Random(_) => "random()".into(),
            Function::Subquery(Subquery::Scalar(subplan)) => format!("(subquery {})", subplan + 1),
            Function::Subquery(Subquery::Exists(subplan)) => {
                format!("EXISTS (subquery {})", subplan + 1)
            }
            Function::Subquery(Subquery::In(subplan)) => {
                format!("{first} IN (subquery {})", subplan + 1)
            }
            Function::Subquery(Subquery::InFile { .. }) => format!("{first} IN a file"),
            Function::Subquery(Subquery::InBitmap { .. }) => format!("{first} IN a bitmap"),
            Function::Like(_) => format!("{first} LIKE a pattern"),
            Function::Length { in_bytes: true } => format!("strlen({first})"),
            Function::Length { in_bytes: false } => format!("length({first})"),
            Function::HasTags { .. } => format!("the tags of {first}"),
            Function::Arithmetic(operator) => format!("({})", parts.join(operator.symbol())),
            Function::Cast { .. } => format!("{first}::{}", self.data_type),
            Function::Row(row) => format!("{}({list})", row.name),
            Function::Flags => list,
            Function::Ordinal(_) | Function::ValueOf(_) => first.into(),
        })
    }
}

pub(crate) fn too_deep() -> Error {
    Error::query(format!("an expression is over {MAX_DEPTH} operations deep"))
}
