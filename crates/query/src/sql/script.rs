use super::outline::scan;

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
    /// A quote or a comment that goes on in the next line, and what ends it.
    open: String,
    lacking: String,
}

impl Script {
    /// Takes whole lines, and returns the statements that they end.
    pub fn push(&mut self, text: &str) -> Vec<String> {
        self.open.push_str(text);
        if !text.contains(&self.lacking) {
            return Vec::new();
        }
        let (text, mut ended) = (std::mem::take(&mut self.open), Vec::new());
        self.lacking.clear();
        for piece in scan(&text).filter(|it| !it.is_byte_order_mark()) {
            self.has_content |= !piece.is_blank && piece.text != ";";
            match piece.lacks {
                Some(end) => (self.open, self.lacking) = (piece.text.into(), end.into()),
                None if piece.text == ";" => ended.extend(self.finish()),
                None => self.statement.push_str(piece.text),
            }
        }
        ended
    }

    /// Whether a statement has begun and not ended.
    pub fn is_open(&self) -> bool {
        self.has_content
    }

    /// Returns the last statement, if it lacks its semicolon.
    pub fn finish(&mut self) -> Option<String> {
        let Script { statement, has_content, open, .. } = std::mem::take(self);
        has_content.then(|| (statement + &open).trim().to_owned())
    }
}
