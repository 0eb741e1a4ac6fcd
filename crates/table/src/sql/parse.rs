use bitsift_value::{Error, Result};
use sqlparser::ast::{DescribeAlias, Statement};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer, Word};

use super::dialect::Dialect;
use super::expression::Binder;
use super::outline::pieces;
use super::scope::Scope;
use super::{MAX_NESTING, Setting, edit, refuse_any, select, too_deep};
use crate::Index;
use crate::exec::Budget;
use crate::plan::{Mode, Query};

const LONGEST_STATEMENT: usize = 32 << 20;
/// What the parser and the binder hold for a token of a long list.
const BYTES_A_TOKEN: usize = 200;
/// A level of nesting is several levels of the parser's recursion.
const PARSER_DEPTH: usize = 4 * MAX_NESTING;

pub(crate) fn bind_statement(index: &Index, sql: &str) -> Result<Query> {
    bind_in(&mut Setting::now(), index, sql)
}

pub(crate) fn bind_in(setting: &mut Setting, index: &Index, sql: &str) -> Result<Query> {
    with_parser(sql, index.memory, |parser| {
        let statement = parser.parse_statement().map_err(unparsed)?;
        expect_end(parser)?;
        setting.apply(|| bind(index, &statement, Mode::Run))
    })
}

/// Whether `sql` is a `DELETE` or an `UPDATE`.
pub fn is_edit(sql: &str) -> bool {
    let first = pieces(sql).next().unwrap_or_default();
    first.eq_ignore_ascii_case("delete") || first.eq_ignore_ascii_case("update")
}

/// `SELECT count(*) FROM t WHERE condition`, built so that the condition can be nothing more.
pub(crate) fn bind_count(index: &Index, condition: &str) -> Result<Query> {
    let scope = Scope::new(index, None);
    let query = with_parser(condition, index.memory, |parser| {
        let _ = parser.parse_keyword(Keyword::WHERE);
        let condition = parser.parse_expr().map_err(unparsed)?;
        expect_end(parser)?;
        Query::count(&Setting::now().apply(|| Binder::new(&scope, "WHERE").condition(&condition))?)
    })?;
    Ok(Query { notices: scope.notices.take(), ..query })
}

fn bind(index: &Index, statement: &Statement, mode: Mode) -> Result<Query> {
    match statement {
        Statement::Query(query) => select::bind(Scope::new(index, None), query, mode),
        Statement::Delete(delete) if mode == Mode::Run => edit::bind_delete(index, delete),
        Statement::Update(update) if mode == Mode::Run => edit::bind_update(index, update),
        Statement::Explain {
            describe_alias: DescribeAlias::Explain,
            analyze,
            verbose,
            query_plan,
            estimate,
            statement,
            format,
            options,
        } if mode == Mode::Run => {
            let has_options =
                *verbose || *query_plan || *estimate || format.is_some() || options.is_some();
            refuse_any([(has_options, "EXPLAIN with options other than ANALYZE")])?;
            bind(index, statement, if *analyze { Mode::Analyze } else { Mode::Explain })
        }
        Statement::Delete(_) | Statement::Update(_) => {
            Err(Error::unsupported("EXPLAIN of DELETE or UPDATE"))
        }
        other => {
            let verb = super::shown(other).split(' ').next().unwrap_or_default().to_owned();
            Err(Error::unsupported(format!("the statement {verb}")))
        }
    }
}

fn expect_end(parser: &mut Parser) -> Result<()> {
    while parser.consume_token(&Token::SemiColon) {}
    match parser.peek_token() {
        end if end.token == Token::EOF => Ok(()),
        extra => parser.expected("the end of the statement", extra).map_err(unparsed),
    }
}

/// Parses and uses a syntax tree, with stack enough to drop it: a chain of ORs is as deep as long.
fn with_parser<T>(
    sql: &str,
    memory: Option<u64>,
    work: impl FnOnce(&mut Parser) -> Result<T>,
) -> Result<T> {
    if sql.len() > LONGEST_STATEMENT {
        return Err(Error::query("the statement is longer than 32 MiB"));
    }
    Budget::new(memory).holder().set(pieces(sql).count() * BYTES_A_TOKEN)?;
    let tokens = Tokenizer::new(&Dialect, sql).tokenize_with_location().map_err(unparsed)?;
    check_nesting(&tokens)?;
    let tokens = with_implied_words(with_implied_selects(tokens));
    let stack = (256 << 10) + tokens.len().min(PARSER_DEPTH) * (16 << 10) + tokens.len() * 128;
    stacker::maybe_grow(stack, stack, || {
        work(
            &mut Parser::new(&Dialect)
                .with_recursion_limit(PARSER_DEPTH)
                .with_tokens_with_locations(tokens),
        )
    })
}

/// DuckDB reads `FROM t WHERE ...` as selecting everything; the parser stops after the table.
fn with_implied_selects(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    // For each open bracket, where its query starts with FROM and has no SELECT so far.
    let (mut open, mut starts, mut is_first) = (vec![None], Vec::new(), true);
    for (at, token) in tokens.iter().enumerate() {
        match (&token.token, open.last_mut()) {
            (Token::Whitespace(_), _) => continue,
            (Token::LParen, _) => open.push(None),
            (Token::RParen, _) => starts.extend(open.pop().flatten()),
            (_, Some(start)) if is_first && is_keyword(token, Keyword::FROM) => *start = Some(at),
            (_, Some(start)) if is_keyword(token, Keyword::SELECT) => *start = None,
            _ => {}
        }
        let follows_in =
            || tokens[..at].iter().rfind(|it| !matches!(it.token, Token::Whitespace(_)));
        is_first = token.token == Token::LParen
            && follows_in().is_some_and(|it| is_keyword(it, Keyword::IN))
            || is_first
                && (is_keyword(token, Keyword::EXPLAIN) || is_keyword(token, Keyword::ANALYZE));
    }
    starts.extend(open.into_iter().flatten());
    starts.sort_unstable();
    let select = || [Token::make_keyword("SELECT"), Token::Mul].map(TokenWithSpan::wrap);
    let implied = |at| starts.binary_search(&at).ok().map(|_| select()).into_iter().flatten();
    tokens.into_iter().enumerate().flat_map(|(at, token)| implied(at).chain([token])).collect()
}

/// DuckDB takes `FILTER (condition)` after a call, and `ISNULL`, which the parser would take for an
/// alias.
fn with_implied_words(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let mut whole: Vec<TokenWithSpan> = Vec::with_capacity(tokens.len());
    let keyword = |word| TokenWithSpan::wrap(Token::make_keyword(word));
    let mut tokens =
        tokens.into_iter().filter(|it| !matches!(it.token, Token::Whitespace(_))).peekable();
    while let Some(token) = tokens.next() {
        if let [.., end, filter, start] = &whole[..]
            && (&end.token, &start.token) == (&Token::RParen, &Token::LParen)
            && is_keyword(filter, Keyword::FILTER)
            && !is_keyword(&token, Keyword::WHERE)
        {
            whole.push(keyword("WHERE"));
        }
        let is_name =
            whole.last().is_some_and(|it| it.token == Token::Period || is_keyword(it, Keyword::AS))
                || tokens.peek().is_some_and(|it| it.token == Token::LParen);
        match &token.token {
            Token::Word(word)
                if !is_name
                    && word.quote_style.is_none()
                    && word.value.eq_ignore_ascii_case("isnull") =>
            {
                whole.extend([keyword("IS"), keyword("NULL")])
            }
            // It is a column, and not T-SQL's `TOP 10`.
            Token::Word(word)
                if word.keyword == Keyword::TOP
                    && !matches!(tokens.peek().map(|it| &it.token), Some(Token::Number(..))) =>
            {
                let word = Word { keyword: Keyword::NoKeyword, ..word.clone() };
                whole.push(TokenWithSpan { token: Token::Word(word), ..token })
            }
            _ => whole.push(token),
        }
    }
    whole
}

fn is_keyword(token: &TokenWithSpan, keyword: Keyword) -> bool {
    matches!(&token.token, Token::Word(word) if word.keyword == keyword)
}

/// Refuses deep brackets and long runs of NOT at once, and by their real cause.
fn check_nesting(tokens: &[TokenWithSpan]) -> Result<()> {
    let (mut brackets, mut negations) = (0usize, 0);
    for token in tokens {
        match token.token {
            Token::Whitespace(_) => continue,
            Token::Overlap => {
                return Err(Error::unsupported(
                    "the operator &&, for which there is list_has_any,",
                ));
            }
            Token::LParen | Token::LBracket => brackets += 1,
            Token::RParen | Token::RBracket => brackets = brackets.saturating_sub(1),
            _ => {}
        }
        negations = if is_keyword(token, Keyword::NOT) { negations + 1 } else { 0 };
        if brackets.max(negations) > MAX_NESTING {
            return Err(too_deep());
        }
    }
    Ok(())
}

pub(super) fn unparsed(error: impl Into<ParserError>) -> Error {
    match error.into() {
        ParserError::RecursionLimitExceeded => too_deep(),
        ParserError::ParserError(fault) | ParserError::TokenizerError(fault) => {
            let fault: String = fault.chars().filter(|it| !it.is_control()).take(200).collect();
            Error::query(format!("the SQL cannot be parsed: {fault}"))
        }
    }
}
