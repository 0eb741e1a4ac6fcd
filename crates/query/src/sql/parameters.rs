//! Fills the placeholders of a statement.

use bitsift_value::Error;
use sqlparser::tokenizer::{Location, Token, Tokenizer};

use super::dialect::Dialect;

/// Replaces each `?`, `$1` or `$name` by the SQL that `constant` gives for it. Those in quotes and in
/// comments are none.
///
/// ```
/// let filled = bitsift_query::fill_placeholders("a = ? AND b = '?'", |_| Ok::<_, bitsift_value::Error>("7".into()))?;
/// assert_eq!(filled, "a =  7  AND b = '?'");
/// # Ok::<(), bitsift_value::Error>(())
/// ```
pub fn fill_placeholders<E: From<Error>>(
    sql: &str,
    mut constant: impl FnMut(&str) -> Result<String, E>,
) -> Result<String, E> {
    let tokens = Tokenizer::new(&Dialect, sql)
        .tokenize_with_location()
        .map_err(|it| super::parse::syntax_error(it.into()))?;
    let (mut filled, mut rest, mut at) = (String::new(), sql.chars(), Location::new(1, 1));
    let mut take_until = |end: Location, taken: &mut String| {
        while at < end
            && let Some(character) = rest.next()
        {
            at = if character == '\n' {
                Location::new(at.line + 1, 1)
            } else {
                Location::new(at.line, at.column + 1)
            };
            taken.push(character);
        }
    };
    for token in tokens.iter().filter(|it| matches!(it.token, Token::Placeholder(_))) {
        let mut placeholder = String::new();
        take_until(token.span.start, &mut filled);
        take_until(token.span.end, &mut placeholder);
        filled.extend([" ", &constant(&placeholder)?, " "]);
    }
    Ok(filled + rest.as_str())
}
