//! The files that a statement reads beside its table.

use std::path::PathBuf;

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, Tokenizer};

use super::dialect::Dialect;

/// Every text in `sql` that stands where a key file does.
///
/// ```
/// let sql = "SELECT 'x' FROM t WHERE id IN (SELECT id FROM /* all */ 'ids.csv')";
/// assert_eq!(bitsift_table::files_named(sql), [std::path::Path::new("ids.csv")]);
/// ```
pub fn files_named(sql: &str) -> Vec<PathBuf> {
    let mut tokens = Tokenizer::new(&Dialect, sql).tokenize().unwrap_or_default();
    tokens.retain(|token| !matches!(token, Token::Whitespace(_)));
    let file = |pair: &[Token]| match pair {
        [Token::Word(word), Token::SingleQuotedString(name)] if word.keyword == Keyword::FROM => {
            Some(name.into())
        }
        _ => None,
    };
    tokens.windows(2).filter_map(file).collect()
}
