//! Numbers that are written with a currency or a percent sign.

use super::{DecimalMark, Number};

/// Longer ones come before those that they end or begin with.
const SYMBOLS: [&str; 40] = [
    "US$", "CA$", "AU$", "NZ$", "HK$", "MX$", "R$", "C$", "A$", "S$", "$", "€", "£", "¥", "￥",
    "₹", "₩", "₽", "₺", "₪", "₫", "₱", "฿", "₴", "₦", "¢", "zł", "Kč", "kr", "USD", "EUR", "GBP",
    "CHF", "JPY", "CNY", "INR", "CAD", "AUD", "SEK", "%",
];
/// Where these are the currency, the decimal mark is a point.
const WITH_POINT: [&str; 6] = ["$", "US$", "£", "¥", "￥", "₹"];
const BLANKS: [char; 3] = [' ', '\u{a0}', '\u{202f}'];

/// Such as `$1,200.00`, `-1.200,00 €`, `($5)` or `45%`.
#[derive(Clone, Copy, Debug)]
pub struct Amount<'a> {
    /// Its currency, or `%`.
    pub symbol: &'static str,
    digits: &'a str,
    /// Whether a minus or brackets stand outside the symbol and the digits.
    is_negated: bool,
}

impl<'a> Amount<'a> {
    /// Takes a symbol off one end of `text`.
    pub fn split(text: &'a [u8]) -> Option<Self> {
        let in_brackets = |text: &'a str| text.strip_prefix('(')?.strip_suffix(')');
        let text = str::from_utf8(text).ok()?;
        let negated = in_brackets(text).or_else(|| text.strip_prefix(['-', '\u{2212}']));
        let text = negated.unwrap_or(text);
        let (symbol, digits) = SYMBOLS.into_iter().find_map(|symbol| {
            let after = text.strip_prefix(symbol).filter(|_| symbol != "%");
            // USD100 is rather a code.
            let is_word = symbol.bytes().all(|it| it.is_ascii_alphabetic());
            let digits = after.or_else(|| text.strip_suffix(symbol))?;
            let trimmed = digits.trim_matches(BLANKS);
            (!is_word || trimmed.len() < digits.len()).then_some((symbol, trimmed))
        })?;
        Some(match in_brackets(digits) {
            Some(digits) if negated.is_none() => Amount { symbol, digits, is_negated: true },
            // The accounting format of spreadsheets writes zero so.
            _ if digits == "-" && symbol != "%" => {
                Amount { symbol, digits: "0", is_negated: false }
            }
            _ => Amount { symbol, digits, is_negated: negated.is_some() },
        })
    }

    /// Its number, if its decimal mark is `mark`. That of `45%` is 45.
    pub fn number(self, mark: DecimalMark) -> Option<Number> {
        let mut number = Number::parse(self.digits.as_bytes(), mark)?;
        let is_plain = number.form == super::Form::Plain && !(self.is_negated && number.negative);
        number.negative |= self.is_negated;
        is_plain.then_some(number)
    }

    /// Whether `symbol` tells that the decimal mark is a point.
    pub fn has_point(symbol: &str) -> bool {
        WITH_POINT.contains(&symbol)
    }

    /// The symbol that is spelled as `text`.
    pub fn symbol(text: &str) -> Option<&'static str> {
        SYMBOLS.into_iter().find(|symbol| *symbol == text)
    }
}

#[cfg(test)]
mod tests {
    use super::DecimalMark::{Comma, Point};
    use super::*;

    fn cents(text: &str, mark: DecimalMark) -> Option<(&'static str, i128)> {
        let amount = Amount::split(text.as_bytes())?;
        Some((amount.symbol, amount.number(mark)?.floor_units(2).0))
    }

    #[test]
    fn amounts_give_their_symbol_and_cents() {
        for (text, mark, expected) in [
            ("$1,200.00", Point, ("$", 120_000)),
            ("-$5", Point, ("$", -500)),
            ("$-5", Point, ("$", -500)),
            ("($5.25)", Point, ("$", -525)),
            ("$ (5.25)", Point, ("$", -525)),
            ("$ -", Point, ("$", 0)),
            ("-1.200,50\u{a0}€", Comma, ("€", -120_050)),
            ("R$ 3,10", Comma, ("R$", 310)),
            ("12 USD", Point, ("USD", 1200)),
            ("+4.5%", Point, ("%", 450)),
        ] {
            assert_eq!(cents(text, mark), Some(expected), "{text}");
        }
        for text in ["$", "%20", "USD100", "$5$", "--$5", "-$-5", "$inf", "$1e5", "(5)", "5"] {
            assert_eq!(cents(text, Point), None, "{text}");
        }
    }
}
