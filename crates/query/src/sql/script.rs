use super::outline::escaped_length;

/// Stands for the quote that ends an `E'text'`.
const ESCAPED: &str = "E'";

/// Splits SQL into statements as it arrives, at the semicolons outside quotes and comments.
///
/// ```
/// let mut script = bitsift_query::Script::default();
/// assert_eq!(script.push("SELECT ';' -- a;b\n"), Vec::<String>::new());
/// assert_eq!(script.push("FROM t;; SELECT 2"), ["SELECT ';' -- a;b\nFROM t"]);
/// assert_eq!(script.finish().as_deref(), Some("SELECT 2"));
/// ```
#[derive(Debug, Default)]
pub struct Script {
    statement: String,
    /// Whether `statement` has more than blanks and comments.
    has_content: bool,
    /// What ends the quote or comment that is open.
    closer: Option<&'static str>,
    /// How many `/*` are open.
    comments: usize,
}

impl Script {
    /// Takes whole lines, and returns the statements that they end.
    pub fn push(&mut self, mut text: &str) -> Vec<String> {
        let mut ended = Vec::new();
        while let Some(character) = text.chars().next() {
            let length = if self.closer.is_none() && text.starts_with("/*") {
                self.comments += 1;
                2
            } else if self.comments > 0 {
                self.comments -= usize::from(text.starts_with("*/"));
                if text.starts_with("*/") { 2 } else { character.len_utf8() }
            } else if let Some(closer) = self.closer {
                let end = match closer {
                    ESCAPED => escaped_length(text),
                    _ => text.find(closer).map(|at| at + closer.len()),
                };
                end.inspect(|_| self.closer = None).unwrap_or(text.len())
            } else if matches!(text.as_bytes(), [b'e' | b'E', b'\'', ..])
                && !self.statement.ends_with(|it: char| it.is_alphanumeric() || it == '_')
            {
                (self.has_content, self.closer) = (true, Some(ESCAPED));
                2
            } else if let Some((opener, closer)) =
                [("--", "\n"), ("'", "'"), ("\"", "\""), ("$$", "$$")]
                    .into_iter()
                    .find(|(opener, _)| text.starts_with(opener))
            {
                self.has_content |= opener == closer;
                self.closer = Some(closer);
                opener.len()
            } else if character == ';' || character == '\u{feff}' {
                ended.extend(if character == ';' { self.finish() } else { None });
                text = &text[character.len_utf8()..];
                continue;
            } else {
                self.has_content |= !character.is_whitespace();
                character.len_utf8()
            };
            self.statement.push_str(&text[..length]);
            text = &text[length..];
        }
        ended
    }

    /// Whether a statement has begun and not ended.
    pub fn is_open(&self) -> bool {
        self.has_content
    }

    /// Returns the last statement, if it lacks its semicolon.
    pub fn finish(&mut self) -> Option<String> {
        let Script { statement, has_content, .. } = std::mem::take(self);
        has_content.then(|| statement.trim().to_owned())
    }
}
