//! The placeholders of a statement: `?`, `$1` and `$name`.

use bitsift_value::{Error, Fault, Result, excerpt};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::parse::tokenize;
use super::tokens::{keyword_of, spelled};
use crate::Parameter;

/// Fails unless `sql` has a placeholder for each of `parameters`. One without is usually a slip, but
/// Postgres clients may send it, so running a statement does not check this.
///
/// ```
/// use bitsift_query::check_all_used;
///
/// assert!(check_all_used("a = ? AND b = ?", &[1.into(), 2.into()]).is_ok());
/// assert!(check_all_used("a = ? AND b = '?'", &[1.into(), 2.into()]).is_err());
/// ```
pub fn check_all_used(sql: &str, parameters: &[Parameter]) -> Result<()> {
    if parameters.is_empty() {
        return Ok(());
    }
    let (mut tokens, mut is_used) = (tokenize(sql)?, vec![false; parameters.len()]);
    number(&mut tokens);
    for token in &tokens {
        if let Token::Placeholder(written) = &token.token {
            is_used[Parameter::position(parameters, written)?] = true;
        }
    }
    let Some(at) = is_used.iter().position(|it| !it) else { return Ok(()) };
    let name = parameters[at].name().map_or((at + 1).to_string(), excerpt);
    let error = Error::query(format!("the statement does not use parameter {name}"));
    let error = match parameters[at].name() {
        Some(_) => error.with_help(format!("its placeholder is ${name}")),
        None => error.with_help("a placeholder is ? or $1"),
    };
    Err(error.because(Fault::UnknownParameter))
}

/// Gives each `?` the number after the highest before it.
fn number(tokens: &mut [TokenWithSpan]) {
    let mut highest = 0_usize;
    for token in tokens {
        if let Token::Placeholder(written) = &mut token.token {
            if let Some(digits) = written.strip_prefix('?') {
                let next = highest.saturating_add(1).to_string();
                *written = format!("${}", if digits.is_empty() { &next } else { digits });
            }
            highest = highest.max(written[1..].parse().unwrap_or(0));
        }
    }
}

/// Numbers the placeholders, and respells those in places where the parser takes no expression. A
/// list after `IN` becomes `UNNEST(list)`. A text for a path becomes one token, which is never read as SQL.
pub(super) fn respell(
    mut tokens: Vec<TokenWithSpan>,
    parameters: &[Parameter],
) -> Vec<TokenWithSpan> {
    use Keyword::*;
    if !tokens.iter().any(|it| matches!(it.token, Token::Placeholder(_) | Token::LBracket)) {
        return tokens;
    }
    number(&mut tokens);
    let is_copy = tokens.first().is_some_and(|it| keyword_of(it) == COPY);
    let mut output: Vec<TokenWithSpan> = Vec::with_capacity(tokens.len());
    // For each open bracket: the word before it, and whether it is a list after IN.
    let mut open: Vec<(Keyword, bool)> = Vec::new();
    for mut token in tokens {
        let before = |back: usize| output.iter().nth_back(back).map_or(NoKeyword, keyword_of);
        // These functions part their arguments by words.
        let is_in_call =
            matches!(open.last(), Some((POSITION | EXTRACT | SUBSTRING | SUBSTR | TRIM, _)));
        let is_list = before(0) == IN && !is_in_call;
        let is_path = match before(0) {
            FROM => !is_in_call && before(1) != DISTINCT,
            TO => is_copy && open.is_empty(),
            word => matches!(word, JOIN | DESCRIBE | COPY),
        };
        let (opens, closes) = match &token.token {
            Token::LParen | Token::LBracket => {
                let opens = is_list && token.token == Token::LBracket;
                open.push((before(0), opens));
                (opens, false)
            }
            Token::RParen | Token::RBracket => (false, open.pop().is_some_and(|it| it.1)),
            Token::Placeholder(written) if is_path => {
                let given = Parameter::position(parameters, written).ok();
                if let Some(path) = given.and_then(|at| parameters[at].as_text()) {
                    token.token = Token::SingleQuotedString(path.into());
                }
                (false, false)
            }
            Token::Placeholder(_) => (is_list, is_list),
            _ => (false, false),
        };
        output.extend(opens.then(|| spelled("UNNEST (")).into_iter().flatten());
        output.push(token);
        output.extend(closes.then(|| TokenWithSpan::wrap(Token::RParen)));
    }
    output
}
