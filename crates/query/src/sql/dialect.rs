//! The parser's DuckDB dialect, set right where it reads a statement otherwise than DuckDB does.

use std::any::TypeId;

use sqlparser::ast::{Expr, UnaryOperator};
use sqlparser::dialect::{self, DuckDbDialect, Precedence};
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

/// It has no named arguments, so `count_if(a = 1)` compares.
#[derive(Debug)]
pub(super) struct Dialect;

/// The precedence of `^`: above `*`, and below a sign.
const POWER: u8 = 45;

macro_rules! as_in_duckdb {
    ($($feature:ident)*) => {
        $(fn $feature(&self) -> bool { DuckDbDialect {}.$feature() })*
    };
}

impl dialect::Dialect for Dialect {
    fn dialect(&self) -> TypeId {
        TypeId::of::<DuckDbDialect>()
    }

    fn is_identifier_start(&self, character: char) -> bool {
        DuckDbDialect {}.is_identifier_start(character)
    }

    fn is_identifier_part(&self, character: char) -> bool {
        DuckDbDialect {}.is_identifier_part(character)
    }

    /// `||` and `~` come after arithmetic, and `=` after `LIKE`, `IN` and `BETWEEN`.
    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        use Token::*;
        match parser.peek_token_ref().token {
            Caret => Some(Ok(POWER)),
            StringConcat
            | Tilde
            | ExclamationMarkTilde
            | TildeAsterisk
            | ExclamationMarkTildeAsterisk
            | Ampersand
            | Pipe
            | ShiftLeft
            | ShiftRight => Some(Ok(self.prec_value(Precedence::PgOther))),
            Eq | DoubleEq | Neq | Lt | LtEq | Gt | GtEq => {
                Some(Ok(self.prec_value(Precedence::Like) - 1))
            }
            _ => None,
        }
    }

    /// `-2 ^ 2` is 4.
    fn parse_prefix(&self, parser: &mut Parser) -> Option<Result<Expr, ParserError>> {
        let negated = |expr| Expr::UnaryOp { op: UnaryOperator::Minus, expr: Box::new(expr) };
        parser.consume_token(&Token::Minus).then(|| parser.parse_subexpr(POWER).map(negated))
    }

    fn supports_window_clause_named_window_reference(&self) -> bool {
        true
    }

    fn supports_window_function_null_treatment_arg(&self) -> bool {
        true
    }

    fn supports_select_wildcard_rename(&self) -> bool {
        true
    }

    fn supports_string_escape_constant(&self) -> bool {
        true
    }

    /// The binder knows the parts of a date.
    fn allow_extract_custom(&self) -> bool {
        true
    }

    as_in_duckdb! {
        allow_extract_single_quotes support_map_literal_syntax supports_array_typedef_with_brackets
        supports_comma_separated_trim supports_dictionary_syntax supports_explain_with_utility_options
        supports_filter_during_aggregation supports_from_first_select supports_group_by_expr
        supports_nested_comments supports_notnull_operator supports_numeric_literal_underscores
        supports_order_by_all supports_select_wildcard_exclude supports_select_wildcard_replace
        supports_trailing_commas supports_cte_materialization supports_bitwise_shift_operators
    }

    fn supports_string_literal_column_alias(&self, explicit: bool) -> bool {
        DuckDbDialect {}.supports_string_literal_column_alias(explicit)
    }
}
