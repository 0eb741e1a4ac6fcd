//! Names options in messages as the user would write them: a flag, a keyword argument or a field.

use std::fmt;
use std::sync::atomic::{AtomicU8, Ordering};

static INTERFACE: AtomicU8 = AtomicU8::new(Interface::Rust as u8);

/// What the user calls bitsift through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interface {
    /// The crates. This is the default.
    Rust,
    /// The `bitsift` command.
    Command,
    /// The Python package.
    Python,
}

/// From now on, the errors and notices of this process name options as `interface` does.
pub fn set_interface(interface: Interface) {
    INTERFACE.store(interface as u8, Ordering::Relaxed);
}

/// An option or a call that a message advises. It prints in the words of the current [`Interface`].
///
/// ```
/// use bitsift_io::{Interface, Term, set_interface};
///
/// assert_eq!(Term::NoHeader.to_string(), "`no_header`");
/// set_interface(Interface::Command);
/// assert_eq!(Term::NoHeader.to_string(), "--no-header");
/// set_interface(Interface::Python);
/// assert_eq!(Term::NoHeader.to_string(), "header=False");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Term<'a> {
    /// The memory budget.
    Memory,
    /// The folder for temporary files.
    Temporary,
    /// Where a new index goes.
    IndexPath,
    /// Replace an existing output.
    Replace,
    /// Append rows that were taken in already.
    Force,
    /// Append only the new rows of a file.
    Resume,
    /// The columns by which appended rows replace stored ones.
    Key,
    /// Take lines as plain bytes.
    Raw,
    /// The column of a table that has the keys.
    Column,
    /// NUL ends a line.
    Zero,
    /// The texts that mean NULL.
    Nulls,
    /// The types of columns.
    Types,
    /// The columns that are lists of tags.
    Tags,
    /// The layouts of columns.
    Layouts,
    /// The columns that rows are sorted by.
    SortBy,
    /// The character between fields.
    Delimiter,
    /// The first row is data.
    NoHeader,
    /// The first row is the header.
    Header,
    /// The character that escapes a quote.
    Escape,
    /// Quotes are doubled, and never escaped.
    DoubledQuotes,
    /// What comment lines begin with.
    Comment,
    /// The number of lines below the last row.
    SkipFooter,
    /// One line is below the last row.
    SkipFooterOne,
    /// Leave out the lines that do not fit.
    SkipBadLines,
    /// The pattern of a log's lines.
    Pattern,
    /// The sheet of a workbook.
    Sheet,
    /// Quotation marks are ordinary text.
    NoQuotes,
    /// The number of lines above the header.
    Skip,
    /// One line is above the header.
    SkipOne,
    /// Leave out rows that have only delimiters.
    SkipEmptyRows,
    /// The order of day and month.
    DateOrder,
    /// The day comes first.
    DayFirst,
    /// The month comes first.
    MonthFirst,
    /// The decimal mark.
    Decimal,
    /// The decimal mark is a point.
    DecimalPoint,
    /// The decimal mark is a comma.
    DecimalComma,
    /// What makes an index.
    Build,
    /// What runs SQL on a table.
    Query,
    /// This text means NULL.
    NullText(&'a str),
    /// This column has the type `double`.
    AsDouble(&'a str),
    /// This column has the type `text`.
    AsText(&'a str),
    /// The text has this encoding.
    Encoding(&'a str),
}

impl Term<'_> {
    /// Its words, in the order of [`Interface`].
    fn words(self) -> [String; 3] {
        let fixed = match self {
            Term::Memory => ["`memory`", "--memory", "memory="],
            Term::Temporary => ["`temporary`", "--tmp", "tmp="],
            Term::IndexPath => ["`path`", "-o", "path="],
            Term::Replace => ["`replace`", "--force", "force=True"],
            Term::Force => ["`Repeats::Force`", "--force", "force=True"],
            Term::Resume => ["`Repeats::Resume`", "--resume", "resume=True"],
            Term::Key => ["`Builder::upsert`", "--key", "key="],
            Term::Raw => ["`raw`", "--raw", "raw=True"],
            Term::Column => ["`KeyRule::column`", "--column", "column="],
            Term::Zero => ["`zero`", "-z", "the command's -z"],
            Term::Nulls => ["`nulls`", "--null", "nulls="],
            Term::Types => ["`types`", "--type", "types="],
            Term::Tags => ["`tags`", "--tags", "tags="],
            Term::Layouts => ["`layouts`", "--layout", "layouts="],
            Term::SortBy => ["`sort_by`", "--sort-by", "sort_by="],
            Term::Delimiter => ["`delimiter`", "--delimiter", "delimiter="],
            Term::NoHeader => ["`no_header`", "--no-header", "header=False"],
            Term::Header => ["`header`", "--header", "header=True"],
            Term::Escape => ["`escape`", "--escape", "escape="],
            Term::DoubledQuotes => ["`escape: Some(b'\"')`", "--escape '\"'", "escape='\"'"],
            Term::Comment => ["`comment`", "--comment", "comment="],
            Term::SkipFooter => ["`skip_footer`", "--skip-footer", "skip_footer="],
            Term::SkipFooterOne => ["`skip_footer: Some(1)`", "--skip-footer 1", "skip_footer=1"],
            Term::SkipBadLines => ["`skip_bad_lines`", "--skip-bad-lines", "skip_bad_lines=True"],
            Term::Pattern => ["`pattern`", "--pattern", "pattern="],
            Term::Sheet => ["`sheet`", "--sheet", "sheet="],
            Term::NoQuotes => ["`no_quotes`", "--no-quotes", "quotes=False"],
            Term::Skip => ["`skip_lines`", "--skip", "skip="],
            Term::SkipOne => ["`skip_lines: Some(1)`", "--skip 1", "skip=1"],
            Term::SkipEmptyRows => {
                ["`skip_empty_rows`", "--skip-empty-rows", "skip_empty_rows=True"]
            }
            Term::DateOrder => ["`date_order`", "--date-order", "date_order="],
            Term::DayFirst => ["`DateOrder::DayFirst`", "--date-order dmy", "date_order=\"dmy\""],
            Term::MonthFirst => {
                ["`DateOrder::MonthFirst`", "--date-order mdy", "date_order=\"mdy\""]
            }
            Term::Decimal => ["`decimal`", "--decimal", "decimal="],
            Term::DecimalPoint => ["`DecimalMark::Point`", "--decimal .", "decimal=\".\""],
            Term::DecimalComma => ["`DecimalMark::Comma`", "--decimal ,", "decimal=\",\""],
            Term::Build => ["`Builder::build`", "`bitsift index`", "bitsift.index(source, path)"],
            Term::Query => ["`Index::query`", "`bitsift query`", "Index.sql"],
            Term::NullText(text) => {
                let quote = if text.contains(['\\', '#']) { "'" } else { "" };
                return [
                    format!("{text:?} in `nulls`"),
                    format!("--null {quote}{text}{quote}"),
                    format!("nulls=[{text:?}]"),
                ];
            }
            Term::AsDouble(column) => return typed(column, "Double"),
            Term::AsText(column) => return typed(column, "Text"),
            Term::Encoding(name) => {
                return [
                    format!("{name:?} as `encoding`"),
                    format!("--encoding {name}"),
                    format!("encoding={name:?}"),
                ];
            }
        };
        fixed.map(String::from)
    }
}

/// The words that give `column` the type with this `variant` of `DataType`.
fn typed(column: &str, variant: &str) -> [String; 3] {
    let name = variant.to_lowercase();
    [
        format!("`DataType::{variant}` in `types`"),
        format!("--type '{}={name}'", column.replace('\'', r"'\''")),
        format!("types={{{column:?}: \"{name}\"}}"),
    ]
}

impl fmt::Display for Term<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.words()[usize::from(INTERFACE.load(Ordering::Relaxed))])
    }
}
