//! SQL as text: from that to the parser's syntax tree, and names as it spells them.

mod chains;
mod dialect;
mod label;
mod outline;
mod parameters;
mod parse;
mod postgres;
mod sample;
mod script;
mod tokens;

pub(crate) use label::label;
pub use label::quote_name;
pub use outline::{pieces, statements};
pub use parameters::check_all_used;
pub use parse::is_change;
pub(crate) use parse::{condition, parse, statement};
pub(crate) use sample::{Sample, Samples};
pub use script::Script;

use sqlparser::ast::Expr;
use sqlparser::tokenizer::Span;

/// Where `span` is, for an error. The parser has none for some things.
pub(crate) fn locate(
    error: bitsift_value::Error,
    Span { start, end }: Span,
) -> bitsift_value::Error {
    let length = if end.line == start.line { end.column.saturating_sub(start.column) } else { 1 };
    match start.line {
        0 => error,
        line => {
            error.at(bitsift_value::Place { line, column: start.column, length: length.max(1) })
        }
    }
}

pub(crate) fn unwrap_parentheses(mut expr: &Expr) -> &Expr {
    while let Expr::Nested(inner) = expr {
        expr = inner;
    }
    expr
}
