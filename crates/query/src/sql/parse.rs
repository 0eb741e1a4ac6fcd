use bitsift_value::{Error, Fault, Result};
use sqlparser::ast::{Expr, Statement};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan, Tokenizer};

use super::dialect::Dialect;
use super::outline::{pieces, with_comments_ended};
use super::tokens::{self, MAX_NESTING, too_deep};
use super::{Samples, chains, locate};
use crate::runtime::Budget;
use crate::{Parameter, Settings};

const LONGEST_STATEMENT: usize = 32 << 20;
/// What the parser and the binder hold for a token of a long list.
const BYTES_A_TOKEN: usize = 200;
/// A level of nesting is several levels of the parser's recursion.
const PARSER_DEPTH: usize = 4 * MAX_NESTING;

/// Whether `sql` may write: false for any statement that only reads.
pub fn is_change(sql: &str) -> bool {
    let is_any = |word: &str, words: &[&str]| words.iter().any(|it| word.eq_ignore_ascii_case(it));
    let mut words = pieces(sql);
    match words.next().unwrap_or_default() {
        first if is_any(first, &["with"]) => {
            words.any(|it| is_any(it, &["insert", "delete", "update"]))
        }
        first => is_any(first, &["insert", "delete", "update", "copy"]),
    }
}

pub(crate) fn statement(parser: &mut Parser) -> Result<Statement> {
    chains::check_verb([0, 1, 2].map(|at| parser.peek_nth_token_ref(at)))?;
    parser.parse_statement().map_err(syntax_error)
}

pub(crate) fn condition(parser: &mut Parser) -> Result<Expr> {
    let _ = parser.parse_keyword(Keyword::WHERE);
    parser.parse_expr().map_err(syntax_error)
}

/// Parses all of `sql` by a `rule`, and uses the tree with stack enough to drop it: a chain of ORs is
/// as deep as long.
pub(crate) fn parse<S, T>(
    sql: &str,
    parameters: &[Parameter],
    settings: &Settings,
    rule: fn(&mut Parser) -> Result<S>,
    work: impl FnOnce(&S, &Samples) -> Result<T>,
) -> Result<T> {
    if sql.len() > LONGEST_STATEMENT {
        return Err(Error::query("the statement is longer than 32 MiB"));
    } else if sql.len() > 1 << 10 {
        Budget::new(settings.memory).claim().set(pieces(sql).count() * BYTES_A_TOKEN)?;
    }
    let (tokens, samples) = tokens::rewrite(tokenize(sql)?, parameters)?;
    chains::check_suffixes(&tokens)?;
    let stack = (640 << 10) + tokens.len().min(PARSER_DEPTH) * (16 << 10) + tokens.len() * 256;
    stacker::maybe_grow(stack, stack, || {
        let mut parser = Parser::new(&Dialect)
            .with_recursion_limit(PARSER_DEPTH)
            .with_tokens_with_locations(tokens);
        let syntax = rule(&mut parser)?;
        while parser.consume_token(&Token::SemiColon) {}
        match parser.peek_token() {
            end if end.token == Token::EOF => work(&syntax, &samples),
            extra => parser.expected("the end of the statement", extra).map_err(syntax_error),
        }
    })
}

pub(super) fn tokenize(sql: &str) -> Result<Vec<TokenWithSpan>> {
    Tokenizer::new(&Dialect, &with_comments_ended(sql))
        .tokenize_with_location()
        .map_err(|it| syntax_error(it.into()))
}

pub(super) fn syntax_error(error: ParserError) -> Error {
    let (ParserError::ParserError(fault) | ParserError::TokenizerError(fault)) = error else {
        return too_deep();
    };
    // The parser tells the place only in its text.
    let place = fault.rsplit_once(" at Line: ").and_then(|(fault, place)| {
        let (line, column) = place.split_once(", Column: ")?;
        Some((fault, Location::new(line.parse().ok()?, column.parse().ok()?)))
    });
    let (fault, start) = place.unwrap_or((&fault, Location::empty()));
    if let Some((operator, _)) = fault
        .strip_prefix("No infix parser for token Word(Word { value: \"")
        .and_then(|it| it.split_once('"'))
    {
        return Error::unsupported(format!("the operator {operator}"));
    }
    let fault: String = fault.chars().filter(|it| !it.is_control()).take(200).collect();
    locate(
        Error::query(format!("the SQL cannot be parsed: {fault}")).because(Fault::Syntax),
        Span::new(start, start),
    )
}
