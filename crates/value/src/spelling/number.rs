use crate::{DataType, MAX_PRECISION, float_key, power_of_ten};

/// What stands between a number's whole part and its fraction. The other mark groups thousands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DecimalMark {
    /// `1,234.5`
    #[default]
    Point,
    /// `1.234,5`
    Comma,
}

/// The notation of a [`Number`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Digits, with or without a decimal mark.
    Plain,
    /// With an exponent.
    Scientific,
    /// Infinity, of either sign.
    Infinite,
    /// NaN.
    NotANumber,
}

/// A number as it was written: `digits * 10^exponent`.
#[derive(Clone, Copy, Debug)]
pub struct Number {
    /// Whether it has a minus sign.
    pub negative: bool,
    /// The first 38 significant digits.
    digits: u128,
    exponent: i32,
    /// Whether a later digit than those is not 0.
    truncated: bool,
    /// Its notation.
    pub form: Form,
    /// Digits before the mark, less leading zeros.
    pub whole_digits: u32,
    /// Digits after the mark.
    pub scale: u32,
    /// Whether the other decimal mark would read it differently, or not at all.
    pub has_mark: bool,
    /// Whether its thousands are separated.
    pub is_grouped: bool,
    /// Whether it is rather a code, such as `007`, `+4930123456` or `192.168.100.200`.
    pub is_code: bool,
}

/// Digits that survive any trip through a double, and digits that tell all doubles apart.
const SAFE_DOUBLE_DIGITS: u32 = 15;
const FULL_DOUBLE_DIGITS: u32 = 17;

impl Number {
    const ZERO: Number = Number {
        negative: false,
        digits: 0,
        exponent: 0,
        truncated: false,
        form: Form::Plain,
        whole_digits: 0,
        scale: 0,
        has_mark: false,
        is_grouped: false,
        is_code: false,
    };

    /// Reads all of `text` as a number whose decimal mark is `mark`.
    #[inline]
    pub fn parse(text: &[u8], mark: DecimalMark) -> Option<Number> {
        let mark = if mark == DecimalMark::Point { b'.' } else { b',' };
        Self::parse_short(text, mark).or_else(|| Self::parse_any(text, mark))
    }

    /// Nearly every number: at most 18 digits, perhaps with a minus and a mark.
    #[inline(always)]
    pub fn parse_short(text: &[u8], mark: u8) -> Option<Number> {
        let body = text.strip_prefix(b"-").unwrap_or(text);
        if body.len() > 18 || !body.first()?.is_ascii_digit() {
            return None;
        }
        let (mut digits, mut whole) = (0u64, body.len());
        for (at, &byte) in body.iter().enumerate() {
            if byte.is_ascii_digit() {
                digits = digits * 10 + u64::from(byte - b'0');
            } else if byte == mark && whole == body.len() && at + 1 < whole {
                whole = at;
            } else {
                return None;
            }
        }
        if body[0] == b'0' && whole > 1 {
            return None;
        }
        let scale = body.len().saturating_sub(whole + 1) as u32;
        Some(Number {
            negative: body.len() < text.len(),
            digits: digits.into(),
            exponent: -(scale as i32),
            whole_digits: whole as u32 - u32::from(body[0] == b'0'),
            scale,
            has_mark: scale > 0,
            ..Number::ZERO
        })
    }

    #[cold]
    fn parse_any(text: &[u8], mark: u8) -> Option<Number> {
        let mut number = Number::ZERO;
        let body = match text {
            // The second is the typographic minus.
            [b'-', body @ ..] | [0xe2, 0x88, 0x92, body @ ..] => {
                number.negative = true;
                body
            }
            [b'+', body @ ..] | body => body,
        };
        for (word, form) in
            [("inf", Form::Infinite), ("infinity", Form::Infinite), ("nan", Form::NotANumber)]
        {
            if body.eq_ignore_ascii_case(word.as_bytes()) {
                return Some(Number { form, ..number });
            }
        }
        let mut rest = number.read_whole_part(body, mark)?;
        let mut has_digits = rest.len() < body.len();
        if let Some(after) = rest.strip_prefix(&[mark]) {
            let fraction;
            (fraction, rest) = split_digits(after);
            number.append(fraction);
            number.scale = fraction.len() as u32;
            number.exponent -= fraction.len() as i32;
            number.has_mark = true;
            has_digits |= !fraction.is_empty();
        }
        const SHORTEST_PHONE_NUMBER: u32 = 7;
        number.is_code |= text.starts_with(b"+")
            && number.scale == 0
            && number.whole_digits >= SHORTEST_PHONE_NUMBER;
        match rest {
            [] => {}
            [b'e' | b'E', power @ ..] => {
                let power: i64 = str::from_utf8(power).ok()?.parse().ok()?;
                number.exponent += power.clamp(-1_000_000, 1_000_000) as i32;
                number.form = Form::Scientific;
            }
            _ => return None,
        }
        has_digits.then_some(number)
    }

    /// Reads digits, in groups of thousands or not, and returns what follows.
    fn read_whole_part<'a>(&mut self, text: &'a [u8], mark: u8) -> Option<&'a [u8]> {
        let (lead, mut rest) = split_digits(text);
        self.append(lead);
        self.whole_digits = lead.iter().skip_while(|&&digit| digit == b'0').count() as u32;
        self.is_code = lead.len() > 1 && lead[0] == b'0';
        let other_mark = if mark == b'.' { "," } else { "." };
        let separators = [other_mark, "'", "\u{2019}", "\u{a0}", "\u{202f}", " "];
        let Some(separator) = separators.into_iter().find(|it| rest.starts_with(it.as_bytes()))
        else {
            return Some(rest);
        };
        if !matches!(lead, [b'1'..=b'9', ..]) || lead.len() > 3 {
            return None;
        }
        while let Some(after) = rest.strip_prefix(separator.as_bytes()) {
            let group;
            (group, rest) = split_digits(after);
            if group.len() != 3 {
                return None;
            }
            self.append(group);
            self.whole_digits += 3;
        }
        (self.is_grouped, self.has_mark) = (true, separator == other_mark);
        self.is_code = match separator {
            "." => {
                str::from_utf8(text).is_ok_and(|text| text.parse::<std::net::Ipv4Addr>().is_ok())
            }
            // Phone and account numbers are grouped so too, and have no fraction.
            " " => rest.is_empty() && self.whole_digits >= 9,
            _ => false,
        };
        Some(rest)
    }

    fn append(&mut self, digits: &[u8]) {
        let full = power_of_ten(u32::from(MAX_PRECISION) - 1) as u128;
        for &digit in digits {
            if self.digits < full {
                self.digits = self.digits * 10 + u128::from(digit - b'0');
            } else {
                self.exponent += 1;
                self.truncated |= digit != b'0';
            }
        }
    }

    /// The number in units of `10^-scale`, with a half rounded away from zero.
    #[inline]
    pub fn rounded_units(self, scale: u8) -> i128 {
        let size = Number { negative: false, ..self };
        let (units, exact) = size.floor_units(scale);
        let next_digit = if exact { 0 } else { size.floor_units(scale + 1).0 % 10 };
        (units + i128::from(next_digit >= 5)) * if self.negative { -1 } else { 1 }
    }

    /// The number in units of `10^-scale`, rounded down, and whether nothing was rounded away.
    /// One that no type holds comes back just beyond those that some type does.
    #[inline(always)]
    pub fn floor_units(self, scale: u8) -> (i128, bool) {
        let beyond = power_of_ten(MAX_PRECISION.into());
        let digits = self.digits as i128;
        let (units, exact) = match self.exponent + i32::from(scale) {
            _ if self.form == Form::NotANumber => return (beyond, false),
            _ if self.form == Form::Infinite => (beyond, false),
            0 => (digits, !self.truncated),
            _ if digits == 0 => (0, true),
            shift @ 1..=38 => {
                let units = digits.saturating_mul(power_of_ten(shift as u32));
                (units.min(beyond), units < beyond)
            }
            39.. => (beyond, false),
            shift @ -38..0 => {
                let unit = power_of_ten(shift.unsigned_abs());
                (digits / unit, digits % unit == 0 && !self.truncated)
            }
            _ => (0, false),
        };
        (if self.negative { -units - i128::from(!exact) } else { units }, exact)
    }

    /// The nearest double.
    #[inline]
    pub fn to_double(self) -> f64 {
        // Both operands are exact here, so the one division rounds correctly.
        if self.form == Form::Plain && self.digits < 1 << 53 && (-22..=0).contains(&self.exponent) {
            let power = power_of_ten(self.exponent.unsigned_abs());
            let size = self.digits as u64 as f64 / power as f64;
            return if self.negative { -size } else { size };
        }
        self.to_float()
    }

    /// The nearest `f32` or `f64`.
    pub fn to_float<F: std::str::FromStr + Default>(self) -> F {
        let mut text = String::with_capacity(56);
        text.push(if self.negative { '-' } else { '+' });
        match self.form {
            Form::Infinite => text.push_str("inf"),
            Form::NotANumber => text.push_str("nan"),
            _ => {
                text.push_str(itoa::Buffer::new().format(self.digits));
                text.push_str(if self.truncated { ".1e" } else { "e" });
                text.push_str(itoa::Buffer::new().format(self.exponent));
            }
        }
        text.parse().unwrap_or_default()
    }

    /// The key of this number in a column of a number type, if that type holds it.
    #[inline(always)]
    pub fn key(self, data_type: DataType) -> Option<i128> {
        if let Some(scale) = data_type.scale() {
            let (units, exact) = self.floor_units(scale);
            return (exact && data_type.key_range().contains(&units)).then_some(units);
        }
        let is_real = data_type == DataType::Real;
        let nearest = if is_real { self.to_float::<f32>().into() } else { self.to_double() };
        self.is_near(nearest).then(|| float_key(nearest))
    }

    /// Whether `nearest` neither overflowed nor vanished.
    #[inline]
    pub fn is_near(self, nearest: f64) -> bool {
        self.digits == 0 || nearest.is_finite() && nearest != 0.0
    }

    /// The digits without trailing zeros.
    fn significand(self) -> u128 {
        let mut digits = self.digits;
        while digits != 0 && digits.is_multiple_of(10) {
            digits /= 10;
        }
        digits
    }

    /// Whether it has so many digits that a double might not give them back.
    #[inline]
    pub fn is_long(self) -> bool {
        let limit = power_of_ten(SAFE_DOUBLE_DIGITS) as u128;
        self.digits >= limit && (self.truncated || self.significand() >= limit)
    }

    /// Whether it has digits that are data, and that a double would lose.
    #[inline]
    pub fn is_too_precise(self) -> bool {
        self.is_long()
            && (self.is_longer_than_doubles() || self.scale == 0 && !self.survives_as_double())
    }

    /// Whether it has more digits than any double needs.
    #[inline]
    pub fn is_longer_than_doubles(self) -> bool {
        self.truncated || self.significand() >= power_of_ten(FULL_DOUBLE_DIGITS) as u128
    }

    /// Whether the nearest double prints as these same digits.
    pub fn survives_as_double(self) -> bool {
        let mut printer = zmij::Buffer::new();
        let printed =
            Number::parse(printer.format(self.to_double()).as_bytes(), DecimalMark::Point);
        !self.truncated && printed.is_some_and(|it| it.significand() == self.significand())
    }
}

fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

/// Appends `units / 10^scale`, with all `scale` decimals.
pub fn write_decimal(units: i128, scale: u8, output: &mut String) {
    let mut printer = itoa::Buffer::new();
    let digits = match u64::try_from(units.unsigned_abs()) {
        Ok(small) => printer.format(small),
        Err(_) => printer.format(units.unsigned_abs()),
    };
    if units < 0 {
        output.push('-');
    }
    if scale == 0 {
        return output.push_str(digits);
    }
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale.into()));
    output.push_str(if whole.is_empty() { "0" } else { whole });
    output.push('.');
    output.extend(std::iter::repeat_n('0', usize::from(scale) - fraction.len()));
    output.push_str(fraction);
}

/// Appends the shortest digits of a float, with an exponent of two digits or more below 0.0001.
pub fn write_float(shortest: &str, output: &mut String) {
    let (sign, size) = shortest.split_at(usize::from(shortest.starts_with('-')));
    if let Some(digits) = size.strip_prefix("0.0000") {
        let zeros = digits.bytes().take_while(|&digit| digit == b'0').count();
        let (first, rest) = digits[zeros..].split_at(1);
        let point = if rest.is_empty() { "" } else { "." };
        output.push_str(&format!("{sign}{first}{point}{rest}e-{:02}", zeros + 5));
    } else if let [.., b'e', b'+', b'1', last @ b'3'..=b'5'] = size.as_bytes() {
        // The library gives 32-bit floats an exponent sooner than it does doubles.
        let (digits, width) = (&size[..size.len() - 4], 11 + usize::from(last - b'0'));
        output.push_str(&format!("{sign}{:0<width$}.0", digits.replace('.', "")));
    } else {
        output.push_str(shortest);
        if let [.., b'e', b'-', _] = shortest.as_bytes() {
            output.insert(output.len() - 1, '0');
        }
    }
}

#[cfg(test)]
mod tests {
    use super::DecimalMark::{Comma, Point};
    use super::*;

    fn parse(text: &str, mark: DecimalMark) -> Option<Number> {
        Number::parse(text.as_bytes(), mark)
    }

    #[test]
    fn spellings_give_their_hundredths() {
        for (text, mark, hundredths) in [
            ("-12.5", Point, -1250),
            ("+.5", Point, 50),
            ("5.", Point, 500),
            ("1,234,567.89", Point, 123_456_789),
            ("1.234.567,89", Comma, 123_456_789),
            ("\u{2212}1\u{202f}234,5", Comma, -123_450),
            ("1'234", Point, 123_400),
            ("12e-2", Point, 12),
        ] {
            assert_eq!(parse(text, mark).unwrap().floor_units(2), (hundredths, true), "{text}");
        }
        for text in
            ["", "-", ".", "e5", "1e", "1.2.3", "1,23", "0,123", "1234,567", "1_000", "0x1f"]
        {
            assert!(parse(text, Point).is_none(), "{text}");
        }
    }

    #[test]
    fn codes_are_told_from_numbers() {
        for text in ["007", "-01", "00.5", "+4930123456", "192.168.100.200", "601 234 567"] {
            let number = parse(text, Point).or(parse(text, Comma));
            assert!(number.unwrap().is_code, "{text}");
        }
        for text in ["0", "0.5", "-0", "+12", "10 000"] {
            assert!(!parse(text, Point).unwrap().is_code, "{text}");
        }
    }

    #[test]
    fn rounding_goes_down_and_says_so() {
        let floor = |text: &str| parse(text, Point).unwrap().floor_units(0);
        assert_eq!(floor("1.5"), (1, false));
        assert_eq!(floor("-1.5"), (-2, false));
        assert_eq!(floor("-1e-50"), (-1, false));
        assert_eq!(floor(&format!("1.{}1", "0".repeat(60))), (1, false));
        assert_eq!(floor("1e999999999999"), (power_of_ten(38), false));
    }

    #[test]
    fn doubles_match_the_standard_parser() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let number = (rng.f64() - 0.5) * 10f64.powi(rng.i32(-25..25));
            for text in [format!("{number}"), format!("{number:e}"), format!("{number:.3}")] {
                let expected: f64 = text.parse().unwrap();
                assert_eq!(parse(&text, Point).unwrap().to_double(), expected, "{text}");
            }
        }
    }
}
