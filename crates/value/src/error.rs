use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use bitsift_io::Term;
use bitsift_io::remote::{hide_secrets, without_secrets};

use crate::{Cell, DataType, Place, Value};

/// Why a table could not be indexed or a query answered.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file could not be read or written, or an index is damaged.
    #[error(transparent)]
    File(Box<bitsift_io::Error>),
    /// A data file, or a place given for an index, is not what it has to be.
    #[error("{}{}: {problem}", path.display(), line.map_or(String::new(), |line| format!(", line {line}")))]
    Input {
        /// The file.
        path: Box<Path>,
        /// The line, from 1, if one is to blame.
        line: Option<u64>,
        /// The cause, and what to do.
        problem: Box<str>,
    },
    /// An option has a value that cannot be used.
    #[error("{0}")]
    Option(String),
    /// A query is malformed, does not fit the table, or has no answer.
    #[error("{0}")]
    Query(Box<Diagnostic>),
    /// A query uses SQL that bitsift does not have.
    #[error("{0}")]
    Unsupported(Box<Diagnostic>),
    /// A statement would reach something other than the tables that it is confined to.
    #[error("{0}")]
    Forbidden(String),
    /// A query needs more than its memory budget.
    #[error("{0}")]
    Memory(Shortage),
    /// The statement was cancelled, or the progress callback asked to stop.
    #[error("interrupted")]
    Interrupted,
}

/// What did not fit a memory budget.
#[derive(Clone, Copy, Debug)]
pub struct Shortage {
    /// The budget, in bytes.
    pub budget: u64,
    /// The step of the query that cannot do with less, if one is to blame.
    pub step: Option<&'static str>,
}

impl Display for Shortage {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(
            formatter,
            "this query needs more than {} of memory",
            bytesize::ByteSize(self.budget)
        )?;
        self.step.iter().try_for_each(|step| write!(formatter, " for {step}"))?;
        write!(formatter, "; narrow it, or raise {}", Term::Memory)
    }
}

/// What is wrong with a query. It prints as "message; help", without the place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// The fault.
    pub message: String,
    /// What to do about it.
    pub help: Option<String>,
    /// Where it is in the SQL.
    pub place: Option<Place>,
    /// Its kind, where programs may want to tell it from others.
    pub fault: Option<Fault>,
}

/// A kind of [`Diagnostic`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// The text is no SQL.
    Syntax,
    /// No table has a name.
    UnknownTable,
    /// No column has a name.
    UnknownColumn,
    /// No function has a name.
    UnknownFunction,
    /// A placeholder has no value.
    UnknownParameter,
    /// Several columns have a name.
    AmbiguousColumn,
    /// A column or an aggregate is out of place in a query that groups.
    Grouping,
    /// Anything else that is found before the statement runs, such as types that do not go together.
    Mismatch,
    /// A value cannot be cast.
    Conversion,
    /// A number is too large for its type.
    Overflow,
    /// A divisor is zero.
    DivisionByZero,
    /// A subquery has several rows, where one value is needed.
    SeveralRows,
}

impl Fault {
    fn sqlstate(self) -> &'static str {
        match self {
            Fault::Syntax => "42601",
            Fault::UnknownTable => "42P01",
            Fault::UnknownColumn => "42703",
            Fault::UnknownFunction => "42883",
            Fault::UnknownParameter => "42P02",
            Fault::AmbiguousColumn => "42702",
            Fault::Grouping => "42803",
            Fault::Mismatch => "42000",
            Fault::Conversion => "22P02",
            Fault::Overflow => "22003",
            Fault::DivisionByZero => "22012",
            Fault::SeveralRows => "21000",
        }
    }
}

impl Diagnostic {
    fn boxed(message: String) -> Box<Diagnostic> {
        let message = hide_secrets(&message).into_owned();
        Box::new(Diagnostic { message, help: None, place: None, fault: None })
    }
}

impl Display for Diagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.message)?;
        self.help.iter().try_for_each(|help| write!(formatter, "; {help}"))
    }
}

impl Error {
    /// An [`Error::Query`].
    pub fn query(message: impl Into<String>) -> Self {
        Error::Query(Diagnostic::boxed(message.into()))
    }

    /// An [`Error::Unsupported`], which says that `construct` is not supported.
    pub fn unsupported(construct: impl Into<String>) -> Self {
        Error::Unsupported(Diagnostic::boxed(construct.into() + " is not supported"))
    }

    /// Adds what to do, if the error is about a query.
    #[must_use]
    pub fn with_help(mut self, help: impl Into<String>) -> Self {
        if let Error::Query(diagnostic) | Error::Unsupported(diagnostic) = &mut self {
            diagnostic.help = Some(hide_secrets(&help.into()).into_owned());
        }
        self
    }

    /// Gives an error about a query its place in the SQL, unless it has one.
    #[must_use]
    pub fn at(mut self, place: Place) -> Self {
        if let Error::Query(diagnostic) | Error::Unsupported(diagnostic) = &mut self {
            diagnostic.place.get_or_insert(place);
        }
        self
    }

    /// Gives an error about a query its kind, unless it has one.
    #[must_use]
    pub fn because(mut self, fault: Fault) -> Self {
        if let Error::Query(diagnostic) | Error::Unsupported(diagnostic) = &mut self {
            diagnostic.fault.get_or_insert(fault);
        }
        self
    }

    /// The code of five characters by which SQL's standard and PostgreSQL know its kind.
    pub fn sqlstate(&self) -> &'static str {
        match self {
            Error::Unsupported(it) if it.fault != Some(Fault::UnknownFunction) => "0A000",
            Error::Query(it) | Error::Unsupported(it) => it.fault.map_or("22000", Fault::sqlstate),
            Error::Forbidden(_) => "42501",
            Error::Memory(_) => "53200",
            Error::Interrupted => "57014",
            Error::Option(_) => "22023",
            Error::File(_) | Error::Input { .. } => "58030",
        }
    }

    /// Where in the SQL the fault is, if that is known.
    pub fn place(&self) -> Option<Place> {
        match self {
            Error::Query(diagnostic) | Error::Unsupported(diagnostic) => diagnostic.place,
            _ => None,
        }
    }

    /// The message and, if the error has a place in `sql`, that line with carets under it.
    ///
    /// ```
    /// use bitsift_value::{Error, Place};
    ///
    /// let error = Error::query("there is no column nme").with_help("did you mean name?");
    /// let error = error.at(Place { line: 1, column: 8, length: 3 });
    /// assert_eq!(
    ///     error.describe_in("SELECT nme FROM t").lines().collect::<Vec<_>>(),
    ///     [
    ///         "there is no column nme; did you mean name?",
    ///         "LINE 1: SELECT nme FROM t",
    ///         "               ^^^",
    ///     ]
    /// );
    /// ```
    pub fn describe_in(&self, sql: &str) -> String {
        match self.place().and_then(|place| place.underline(sql)) {
            Some(lines) => format!("{self}\n{lines}"),
            None => self.to_string(),
        }
    }

    /// Puts "prefix: " before the message of an [`Error::Query`].
    #[must_use]
    pub fn in_context(mut self, prefix: impl Display) -> Self {
        if let Error::Query(diagnostic) = &mut self {
            diagnostic.message = format!("{prefix}: {}", diagnostic.message);
        }
        self
    }

    /// An [`Error::Memory`] for a `budget` in bytes.
    pub fn memory(budget: u64) -> Self {
        Error::Memory(Shortage { budget, step: None })
    }

    /// Names the `step` of an [`Error::Memory`] that names none.
    #[must_use]
    pub fn in_step(mut self, step: &'static str) -> Self {
        if let Error::Memory(shortage) = &mut self {
            shortage.step.get_or_insert(step);
        }
        self
    }

    /// An [`Error::Input`] about a whole file.
    pub fn input(path: impl Into<PathBuf>, problem: impl Into<Box<str>>) -> Self {
        Error::Input {
            path: without_secrets(&path.into()).into(),
            line: None,
            problem: problem.into(),
        }
    }

    /// An [`Error::Input`] about one line, counted from 1.
    pub fn at_line(path: &Path, line: u64, problem: impl Into<Box<str>>) -> Self {
        Error::Input {
            path: without_secrets(path).into(),
            line: Some(line),
            problem: problem.into(),
        }
    }
}

impl From<bitsift_io::Error> for Error {
    fn from(error: bitsift_io::Error) -> Self {
        Error::File(Box::new(error))
    }
}

/// The result of indexing or querying.
pub type Result<T> = std::result::Result<T, Error>;

/// Users' text as it may stand in a message: short, on one line, with no control character, and with
/// no secret of a URL.
pub fn excerpt(text: &str) -> String {
    const LONGEST: usize = 60;
    let mut shown = String::new();
    for (at, character) in crate::nesting::dotted(&hide_secrets(text)).chars().enumerate() {
        if at == LONGEST {
            return shown + "...";
        } else if character.is_control() {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// A value as SQL spells it, for messages.
pub fn describe_value(cell: Cell, data_type: DataType) -> String {
    match Value::of_cell(cell, data_type) {
        Value::Null => "NULL".into(),
        number if data_type.is_number() || data_type == DataType::Boolean => number.to_string(),
        other => format!("'{}'", excerpt(&other.to_string())),
    }
}
