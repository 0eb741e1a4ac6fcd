//! What follows `USING SAMPLE` or `TABLESAMPLE`, in DuckDB's spellings, which the parser lacks.

use std::iter::Peekable;

use sqlparser::tokenizer::{Location, Token, TokenWithSpan};

#[derive(Clone, Copy)]
pub(crate) struct Sample {
    /// Of rows, or else in percent.
    pub amount: f64,
    pub is_percent: bool,
    pub seed: Option<u64>,
}

/// Each with the place of the `SELECT` that it belongs to. A `TABLESAMPLE` has none, and is left in the
/// statement with its position here as its amount.
pub(crate) type Samples = Vec<(Option<Location>, Sample)>;

struct Reader<'a, I: Iterator>(&'a mut Peekable<I>);

impl<I: Iterator<Item = TokenWithSpan>> Reader<'_, I> {
    fn sign(&mut self, sign: Token) -> bool {
        self.0.next_if(|it| it.token == sign).is_some()
    }

    fn word(&mut self, words: &[&str]) -> bool {
        self.0.next_if(|it| words.iter().any(|word| super::tokens::is_word(it, word))).is_some()
    }

    fn number<T: std::str::FromStr>(&mut self) -> Option<T> {
        let Token::Number(digits, _) = self.0.next()?.token else { return None };
        digits.replace('_', "").parse().ok()
    }
}

/// Reads such as `10`, `10%`, `10 PERCENT (bernoulli, 42)` or `reservoir(50 ROWS) REPEATABLE (42)`. All
/// methods draw alike.
pub(super) fn read(tokens: &mut Peekable<impl Iterator<Item = TokenWithSpan>>) -> Option<Sample> {
    const METHODS: [&str; 3] = ["reservoir", "bernoulli", "system"];
    let mut reader = Reader(tokens);
    reader.word(&METHODS);
    let (is_bracketed, amount, mut seed) = (reader.sign(Token::LParen), reader.number()?, None);
    let is_percent = reader.sign(Token::Mod) || reader.word(&["percent"]);
    reader.word(&["rows"]);
    if !is_bracketed && reader.sign(Token::LParen) {
        reader.word(&METHODS).then_some(())?;
        seed = if reader.sign(Token::Comma) { Some(reader.number()?) } else { None };
        reader.sign(Token::RParen).then_some(())?;
    }
    (!is_bracketed || reader.sign(Token::RParen)).then_some(())?;
    if reader.word(&["repeatable"]) {
        seed = Some(reader.sign(Token::LParen).then(|| reader.number())??);
        reader.sign(Token::RParen).then_some(())?;
    }
    Some(Sample { amount, is_percent, seed }).filter(|_| !is_percent || amount <= 100.0)
}
