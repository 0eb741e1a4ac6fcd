//! What nests without brackets. The parser and its printer recurse on these with no check of their stack.

use bitsift_value::{Error, Result};
use sqlparser::keywords::Keyword::*;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::tokens::{MAX_NESTING, keyword_of, too_deep};

/// Refuses a statement before it is parsed, unless it is of a kind that holds no other statements.
pub(super) fn check_verb(first: [&TokenWithSpan; 3]) -> Result<()> {
    let explains = first
        .iter()
        .zip([EXPLAIN, ANALYZE])
        .take_while(|(it, word)| keyword_of(it) == *word)
        .count();
    match keyword_of(first[explains]) {
        SELECT | WITH | VALUES | TABLE | INSERT | DELETE | UPDATE | COPY | SET => Ok(()),
        _ if explains > 0 => Err(Error::unsupported(
            "EXPLAIN with options other than ANALYZE, or of anything but a query,",
        )),
        NoKeyword => Ok(()),
        CREATE => Err(Error::unsupported("the statement CREATE")
            .with_help("WITH names a query; where files may be written, COPY (query) TO 'name.sift' stores one")),
        _ => Err(Error::unsupported(format!(
            "the statement {}",
            first[0].token.to_string().to_uppercase()
        ))),
    }
}

/// Refuses too many `PIVOT`s, and too many `[...]` in a row.
pub(super) fn check_suffixes(tokens: &[TokenWithSpan]) -> Result<()> {
    let (mut pivots, mut in_a_row) = (0, 0);
    for pair in tokens.windows(2) {
        match (&pair[0].token, &pair[1].token) {
            (Token::RBracket, Token::LBracket) => in_a_row += 1,
            (Token::RBracket, _) => in_a_row = 0,
            (Token::RParen, _)
                if matches!(keyword_of(&pair[1]), PIVOT | UNPIVOT | MATCH_RECOGNIZE) =>
            {
                pivots += 1
            }
            _ => {}
        }
        if pivots.max(in_a_row) > MAX_NESTING {
            return Err(too_deep());
        }
    }
    Ok(())
}
