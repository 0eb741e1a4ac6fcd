//! Drops the words of PostgreSQL's clients that mean nothing more here, before a statement is parsed.

use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::tokens::is_word;

/// `tokens` have no blanks.
pub(super) fn simplify(mut tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let mut has_any = false;
    for token in &mut tokens {
        if let Token::EscapedStringLiteral(text) = &mut token.token {
            token.token = Token::SingleQuotedString(std::mem::take(text));
        }
        has_any |= is_schema(token) || is_word(token, "collate") || is_word(token, "operator");
    }
    if !has_any {
        return tokens;
    }
    let (mut output, mut rest) = (Vec::<TokenWithSpan>::new(), &tokens[..]);
    while let [next, ..] = rest {
        let is = |at: usize, token: Token| rest.get(at).is_some_and(|it| it.token == token);
        let is_qualified =
            |at: usize| rest.get(at).is_some_and(is_schema) && is(at + 1, Token::Period);
        let awaits_type =
            output.last().is_some_and(|it| it.token == Token::DoubleColon || is_word(it, "as"));
        let length = if is_qualified(0) && (awaits_type || is(3, Token::LParen)) {
            2
        } else if is_word(next, "operator")
            && is(1, Token::LParen)
            && is_qualified(2)
            && is(5, Token::RParen)
        {
            output.push(rest[4].clone());
            6
        } else if is_word(next, "collate")
            && let at = if is_qualified(1) { 3 } else { 1 }
            && rest.get(at).is_some_and(is_order_of_bytes)
        {
            at + 1
        } else {
            output.push(next.clone());
            1
        };
        rest = &rest[length..];
    }
    output
}

fn is_any(token: &TokenWithSpan, names: &[&str]) -> bool {
    matches!(&token.token, Token::Word(word) if names.iter().any(|it| it.eq_ignore_ascii_case(&word.value)))
}

/// Whether it is a schema of built-in functions and types.
fn is_schema(token: &TokenWithSpan) -> bool {
    is_any(token, &["pg_catalog", "information_schema"])
}

fn is_order_of_bytes(collation: &TokenWithSpan) -> bool {
    is_any(collation, &["default", "c", "posix"])
}
