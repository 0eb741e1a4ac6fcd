use std::sync::Arc;

use super::KeyColumn;

/// Which part of a line is its key. By default, all of it.
#[derive(Clone, Debug, Default)]
pub struct KeyRule {
    /// The number of fields before the key.
    pub(super) skip: Option<usize>,
    pub(super) delimiter: Option<Vec<u8>>,
    pub(super) column: Option<Arc<dyn KeyColumn>>,
}

impl KeyRule {
    /// Field `number`, from 1. Without a `delimiter`, fields are split on runs of spaces and tabs,
    /// and those at the ends of the line do not count.
    pub fn field(number: usize, delimiter: Option<&[u8]>) -> KeyRule {
        let delimiter = delimiter.filter(|delimiter| !delimiter.is_empty()).map(<[u8]>::to_vec);
        KeyRule { skip: Some(number.saturating_sub(1)), delimiter, column: None }
    }

    /// Each input is a table, and its lines are the values of `column`.
    pub fn column(column: impl KeyColumn + 'static) -> KeyRule {
        KeyRule { column: Some(Arc::new(column)), ..KeyRule::default() }
    }

    /// Whether the key is neither a field nor a column.
    pub fn is_whole_line(&self) -> bool {
        self.skip.is_none() && self.column.is_none()
    }

    /// The field's number, unless the key is the whole line.
    pub fn field_number(&self) -> Option<usize> {
        self.skip.map(|skip| skip + 1)
    }

    /// The key of `line`; `None` if it lacks the field.
    #[inline(always)]
    pub fn key<'a>(&self, line: &'a [u8]) -> Option<&'a [u8]> {
        match self.skip {
            None => Some(line),
            Some(skip) => self.field_of(line, skip),
        }
    }

    fn field_of<'a>(&self, mut rest: &'a [u8], skip: usize) -> Option<&'a [u8]> {
        let Some(delimiter) = &self.delimiter else {
            let mut field = &rest[..0];
            for _ in 0..=skip {
                rest = &rest[rest.iter().position(|&byte| byte != b' ' && byte != b'\t')?..];
                (field, rest) =
                    rest.split_at(memchr::memchr2(b' ', b'\t', rest).unwrap_or(rest.len()));
            }
            return Some(field);
        };
        let find = |text: &[u8]| match delimiter[..] {
            [byte] => memchr::memchr(byte, text),
            _ => memchr::memmem::find(text, delimiter),
        };
        for _ in 0..skip {
            rest = &rest[find(rest)? + delimiter.len()..];
        }
        Some(&rest[..find(rest).unwrap_or(rest.len())])
    }
}

/// A key as it may stand in a message: in quotes, short, and with no control character.
pub fn excerpt(key: &[u8]) -> String {
    const LONGEST: usize = 60;
    // No character has over four bytes.
    let text = String::from_utf8_lossy(&key[..key.len().min(4 * LONGEST + 1)]);
    let start: String = text.chars().take(LONGEST).collect();
    format!("\"{}{}\"", start.escape_debug(), if start.len() < text.len() { "..." } else { "" })
}
