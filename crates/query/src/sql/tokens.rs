//! Respells what DuckDB takes and the parser does not, before it is parsed.

use std::iter::Peekable;

use bitsift_value::{Error, Result};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan, Word};

use super::{Samples, locate, sample};
use crate::Parameter;

/// How deep conditions and brackets may nest. A chain of ANDs or ORs is one level.
pub(super) const MAX_NESTING: usize = 256;

/// Their lambdas would be a syntax error, or be read as the JSON operator `->`.
const TAKING_LAMBDAS: [&str; 8] = [
    "list_transform",
    "list_apply",
    "list_filter",
    "list_reduce",
    "array_transform",
    "array_apply",
    "array_filter",
    "array_reduce",
];

pub(super) fn too_deep() -> Error {
    Error::query(format!("the expression nests more than {MAX_NESTING} levels deep"))
}

pub(super) fn is_word(token: &TokenWithSpan, word: &str) -> bool {
    matches!(&token.token, Token::Word(it) if it.quote_style.is_none() && it.value.eq_ignore_ascii_case(word))
}

pub(super) fn keyword_of(token: &TokenWithSpan) -> Keyword {
    if let Token::Word(word) = &token.token { word.keyword } else { Keyword::NoKeyword }
}

/// Words and brackets, between blanks.
pub(super) fn spelled(text: &str) -> impl Iterator<Item = TokenWithSpan> {
    text.split(' ').map(|piece| {
        TokenWithSpan::wrap(match piece {
            "(" => Token::LParen,
            ")" => Token::RParen,
            "*" => Token::Mul,
            _ => Token::make_keyword(piece),
        })
    })
}

pub(super) fn rewrite(
    mut tokens: Vec<TokenWithSpan>,
    parameters: &[Parameter],
) -> Result<(Vec<TokenWithSpan>, Samples)> {
    let output = Vec::with_capacity(tokens.len());
    tokens.retain(|it| !matches!(it.token, Token::Whitespace(_)));
    let tokens = super::parameters::respell(tokens, parameters);
    let input = super::postgres::simplify(tokens).into_iter().peekable();
    let mut rewriter = Rewriter { input, output, samples: Vec::new() };
    while rewriter.input.peek().is_some() {
        rewriter.level(0)?;
        rewriter.output.extend(rewriter.input.next());
    }
    Ok((rewriter.output, rewriter.samples))
}

struct Rewriter<I: Iterator> {
    input: Peekable<I>,
    output: Vec<TokenWithSpan>,
    samples: Samples,
}

/// What is known of the query at one level of brackets.
#[derive(Default)]
struct Level {
    /// Whether a `FROM` here would start a query.
    awaits_query: bool,
    /// Where in the output a query starts with `FROM`, and has no `SELECT` so far.
    bare_from: Option<usize>,
    /// Where its `SELECT` is.
    select: Option<usize>,
    /// Where its `DESCRIBE`, `SUMMARIZE` or `PIVOT` is, which takes all the rest.
    command: Option<usize>,
    /// Where its tokens are that are in no further brackets, after such a command.
    outermost: Vec<usize>,
    negations: usize,
}

impl<I: Iterator<Item = TokenWithSpan>> Rewriter<I> {
    fn follows(&self, back: usize, holds: impl FnOnce(&TokenWithSpan) -> bool) -> bool {
        self.output.len().checked_sub(back).is_some_and(|at| holds(&self.output[at]))
    }

    fn precedes(&mut self, holds: impl FnOnce(&TokenWithSpan) -> bool) -> bool {
        self.input.peek().is_some_and(holds)
    }

    /// Takes the tokens up to the bracket or semicolon that ends a level.
    fn level(&mut self, depth: usize) -> Result<()> {
        if depth > MAX_NESTING {
            return Err(too_deep());
        }
        let mut level = Level {
            awaits_query: !self.follows(2, |it| keyword_of(it) == Keyword::TRIM),
            ..Level::default()
        };
        let (start, mut is_prelude) = (self.output.len(), false);
        while let Some(token) = self
            .input
            .next_if(|it| !matches!(it.token, Token::RParen | Token::RBracket | Token::SemiColon))
        {
            use Keyword::*;
            // These are followed by more than one word before their query.
            is_prelude |= level.awaits_query && matches!(keyword_of(&token), WITH | INSERT);
            let leads_on =
                matches!(keyword_of(&token), EXPLAIN | ANALYZE | ALL | DISTINCT | BY | NAME)
                    || is_prelude;
            level.negations = if keyword_of(&token) == NOT { level.negations + 1 } else { 0 };
            level.outermost.extend(level.command.map(|_| self.output.len()));
            let (span, awaited) = (token.span, level.awaits_query);
            level.awaits_query &= leads_on;
            match &token.token {
                _ if level.negations > MAX_NESTING => return Err(too_deep()),
                Token::LParen | Token::LBracket => {
                    // DuckDB takes `FILTER (condition)` after a call.
                    let is_filter = self.follows(1, |it| keyword_of(it) == FILTER)
                        && self.follows(2, |it| it.token == Token::RParen);
                    self.output.push(token);
                    if is_filter && !self.precedes(|it| keyword_of(it) == WHERE) {
                        self.output.extend(spelled("WHERE"));
                    }
                    self.level(depth + 1)?;
                    self.output.extend(self.input.next_if(|it| it.token != Token::SemiColon));
                }
                Token::Word(word)
                    if word.quote_style.is_none()
                        && !self.follows(1, |it| it.token == Token::Period) =>
                {
                    let is_first = self.output.len() == start
                        || self.follows(1, |it| it.token == Token::RParen || leads_query(it));
                    self.word(token, &mut level, awaited, awaited && is_first)
                        .map_err(|error| locate(error, span))?;
                    is_prelude &= level.awaits_query;
                }
                Token::Mul
                    if self
                        .input
                        .next_if(|it| it.token == Token::Mul && it.span.start == span.end)
                        .is_some() =>
                {
                    self.output.push(TokenWithSpan::new(Token::Caret, span))
                }
                Token::ShiftLeft | Token::ShiftRight
                    if self
                        .input
                        .next_if(|it| it.token == Token::Eq && it.span.start == span.end)
                        .is_some() =>
                {
                    let operator = Token::CustomBinaryOperator(format!("{}=", token.token));
                    self.output.push(TokenWithSpan::new(operator, span))
                }
                Token::Overlap => {
                    return Err(locate(
                        Error::unsupported("the operator &&").with_help("use list_has_any"),
                        span,
                    ));
                }
                _ => self.output.push(token),
            }
        }
        self.end_query(&mut level);
        level.command.map_or(Ok(()), |at| self.end_command(at, &level.outermost))
    }

    /// `may_start` if a query can start here, and `is_first` if a command can too.
    fn word(
        &mut self,
        mut token: TokenWithSpan,
        level: &mut Level,
        may_start: bool,
        is_first: bool,
    ) -> Result<()> {
        use Keyword::*;
        let at = self.output.len();
        let is_name = self.follows(1, |it| keyword_of(it) == AS)
            || self.precedes(|it| it.token == Token::LParen);
        let starts_amount = |it: &TokenWithSpan| {
            matches!(it.token, Token::Number(..))
                || ["reservoir", "bernoulli", "system"].iter().any(|word| is_word(it, word))
        };
        let starts_table = |it: &TokenWithSpan| {
            matches!(it.token, Token::SingleQuotedString(_) | Token::LParen)
                || matches!(&it.token, Token::Word(word) if !matches!(word.keyword, IN | IS | NOT | LIKE | ILIKE | BETWEEN | AND | OR))
        };
        match keyword_of(&token) {
            FROM if may_start => (level.bare_from, level.awaits_query) = (Some(at), false),
            SELECT => (level.select, level.bare_from, level.awaits_query) = (Some(at), None, false),
            DELETE | UPDATE | VALUES => level.awaits_query = false,
            UNION | INTERSECT | EXCEPT => {
                self.end_query(level);
                level.awaits_query = true;
            }
            // It is a column, and not T-SQL's `TOP 10`.
            TOP if !self.precedes(|it| matches!(it.token, Token::Number(..))) => {
                token.token = Token::Word(Word {
                    keyword: NoKeyword,
                    value: token.token.to_string(),
                    quote_style: None,
                })
            }
            SAMPLE
                if self.follows(1, |it| keyword_of(it) == USING)
                    && self.precedes(starts_amount) =>
            {
                self.output.pop();
                let select = level.select.or(level.bare_from).filter(|&it| it < self.output.len());
                let place =
                    select.ok_or_else(|| Error::unsupported("USING SAMPLE outside a SELECT"))?;
                return self.sample(Some(self.output[place].span.start)).map(drop);
            }
            TABLESAMPLE => {
                let number = Token::Number(self.sample(None)?.to_string(), false);
                self.output.extend(
                    spelled("TABLESAMPLE (")
                        .chain([TokenWithSpan::wrap(number)])
                        .chain(spelled(")")),
                );
                return Ok(());
            }
            ASOF if self.precedes(|it| matches!(keyword_of(it), JOIN | LEFT | INNER)) => {
                return Err(Error::unsupported("ASOF JOIN"));
            }
            EXCLUDE
                if self.precedes(|it| {
                    ["current", "group", "ties", "no"].iter().any(|word| is_word(it, word))
                }) =>
            {
                return Err(Error::unsupported("EXCLUDE in a window's frame"));
            }
            _ if is_name
                && !self.follows(1, |it| keyword_of(it) == AS)
                && let Some(name) = TAKING_LAMBDAS.iter().find(|it| is_word(&token, it)) =>
            {
                let error = Error::unsupported(format!("{name}, which takes a lambda,"));
                return Err(error.with_help("unnest the list, and make a new one with list()"));
            }
            UNPIVOT if is_first => return Err(Error::unsupported("UNPIVOT")),
            JOIN if self.follows(1, |it| is_word(it, "positional")) => {
                return Err(Error::unsupported("POSITIONAL JOIN"));
            }
            SHOW if is_first && self.input.next_if(|it| keyword_of(it) == TABLES).is_some() => {
                self.output.extend(spelled("SELECT * FROM show_tables ( )"));
                return Ok(());
            }
            _ if is_first
                && level.command.is_none()
                && ["describe", "desc", "summarize", "pivot"]
                    .iter()
                    .any(|word| is_word(&token, word))
                && self.precedes(starts_table) =>
            {
                (level.command, level.awaits_query) = (Some(at), !is_word(&token, "pivot"))
            }
            _ if is_word(&token, "inet")
                && let Some(text) =
                    self.input.next_if(|it| matches!(it.token, Token::SingleQuotedString(_))) =>
            {
                self.output.extend([text, TokenWithSpan::wrap(Token::DoubleColon)])
            }
            // The parser would take it for an alias.
            _ if !is_name && is_word(&token, "isnull") => {
                self.output.extend(spelled("IS NULL"));
                return Ok(());
            }
            _ => {}
        }
        self.output.push(token);
        Ok(())
    }

    /// Returns its number.
    fn sample(&mut self, select: Option<sqlparser::tokenizer::Location>) -> Result<usize> {
        let problem = || Error::query("a sample is written as 10 ROWS, 10% or 10% (bernoulli, 42)");
        self.samples.push((select, sample::read(&mut self.input).ok_or_else(problem)?));
        Ok(self.samples.len() - 1)
    }

    /// `FROM t WHERE ...` selects everything; the parser would stop after the table.
    fn end_query(&mut self, level: &mut Level) {
        level.select = None;
        if let Some(at) = level.bare_from.take() {
            let span = self.output[at].span;
            self.output.splice(at..at, spelled("SELECT *").map(|it| TokenWithSpan { span, ..it }));
        }
    }

    /// The command `at` becomes a query on a table function, or for `PIVOT` on the standard's form.
    fn end_command(&mut self, at: usize, outermost: &[usize]) -> Result<()> {
        use Keyword::*;
        let command = self.output[at].clone();
        if !is_word(&command, "pivot") {
            let rest = self.output.split_off(at + 1);
            let is_query = rest[0].token == Token::LParen
                || matches!(keyword_of(&rest[0]), SELECT | WITH | VALUES);
            let function =
                if is_word(&command, "summarize") { "summarize_query" } else { "describe_query" };
            self.output.pop();
            self.output.extend(spelled(&format!("SELECT * FROM {function} ( (")));
            self.output.extend(spelled("SELECT * FROM").filter(|_| !is_query));
            self.output.extend(
                rest.into_iter().skip_while(|it| keyword_of(it) == TABLE).chain(spelled(") )")),
            );
            return Ok(());
        }
        let find = |words: &[Keyword]| {
            outermost
                .iter()
                .copied()
                .find(|&it| self.output.get(it).is_some_and(|it| words.contains(&keyword_of(it))))
        };
        let problem = || {
            Error::query("PIVOT is written as PIVOT t ON column USING aggregate [GROUP BY columns]")
        };
        let end = find(&[GROUP, ORDER, LIMIT]).unwrap_or(self.output.len());
        let (on, using) = (find(&[ON]), find(&[USING]).unwrap_or(end));
        let on = on
            .filter(|&on| on < using && using <= end)
            .ok_or_else(|| locate(problem(), command.span))?;
        let values = find(&[IN]).filter(|it| (on..using).contains(it));
        let (rest, aggregates) = (self.output.split_off(end), self.output.split_off(using));
        let (values, columns) =
            (self.output.split_off(values.unwrap_or(using)), self.output.split_off(on));
        self.output.splice(at..=at, spelled("SELECT * FROM"));
        self.output.extend(spelled(if aggregates.is_empty() {
            "PIVOT ( count ( * )"
        } else {
            "PIVOT ("
        }));
        self.output.extend(
            aggregates
                .into_iter()
                .skip(1)
                .chain(spelled("FOR ("))
                .chain(columns.into_iter().skip(1)),
        );
        self.output.extend(spelled(if values.is_empty() { ") IN ( ANY )" } else { ")" }));
        self.output.extend(values.into_iter().chain(spelled(")")).chain(rest));
        Ok(())
    }
}

fn leads_query(token: &TokenWithSpan) -> bool {
    matches!(keyword_of(token), Keyword::EXPLAIN | Keyword::ANALYZE)
}
