use std::fmt::Write;

use crate::{DataType, Date, NANOS_PER_DAY, NANOS_PER_SECOND};

/// Which comes first in a date such as `03/04/2025`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DateOrder {
    /// The day: 3 April.
    #[default]
    DayFirst,
    /// The month: March 4.
    MonthFirst,
}

/// A date as it was written, perhaps with a time and an offset from UTC.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    /// Days since 1970 under each order that makes it a date.
    day_first: Option<i32>,
    month_first: Option<i32>,
    /// Nanoseconds since midnight.
    pub time: Option<i64>,
    /// Seconds ahead of UTC.
    pub offset: Option<i32>,
    /// Whether the century had to be supplied.
    pub short_year: bool,
    /// Whether the orders disagree, and custom does not settle it as it does for `03.04.2025`.
    pub ambiguous: bool,
}

/// In English, from January.
pub const MONTH_NAMES: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
/// In English, from Monday.
pub const WEEKDAY_NAMES: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

impl Moment {
    fn on(day_first: Option<i32>, month_first: Option<i32>) -> Moment {
        Moment {
            day_first,
            month_first,
            time: None,
            offset: None,
            short_year: false,
            ambiguous: false,
        }
    }

    /// Reads all of `text` as a date, with or without a time.
    pub fn parse(text: &[u8]) -> Option<Moment> {
        let mut scanner = Scanner(text);
        let mut moment = scanner.date()?;
        if !scanner.0.is_empty() {
            scanner.eat(b",");
            // The colon is that of access logs.
            scanner.eat(b" Tt:")?;
            moment.time = Some(scanner.time()?);
        }
        if !scanner.0.is_empty() {
            moment.offset = Some(scanner.offset()?);
        }
        (scanner.0.is_empty() && moment.day_first.or(moment.month_first).is_some())
            .then_some(moment)
    }

    /// Reads `20250304`, `20250304150600` or `20250304T150600Z`, which could also be numbers or codes.
    pub fn parse_compact(text: &[u8]) -> Option<Moment> {
        let mut scanner = Scanner(text);
        let year = scanner.pair(100)? * 100 + scanner.pair(100)?;
        let days = Some(days_since_1970(year, scanner.pair(13)?, scanner.pair(32)?)?);
        let mut moment = Moment::on(days, days);
        if !scanner.0.is_empty() {
            scanner.eat(b" Tt");
            let seconds = (scanner.pair(24)? * 60 + scanner.pair(60)?) * 60 + scanner.pair(60)?;
            moment.time =
                Some(i64::from(seconds) * NANOS_PER_SECOND + i64::from(scanner.fraction()?));
        }
        if !scanner.0.is_empty() {
            moment.offset = Some(scanner.offset()?);
        }
        scanner.0.is_empty().then_some(moment)
    }

    /// Days since 1970-01-01, if it is a date in that `order`.
    #[inline]
    pub fn days(self, order: DateOrder) -> Option<i32> {
        match order {
            DateOrder::DayFirst => self.day_first,
            DateOrder::MonthFirst => self.month_first,
        }
    }

    /// Nanoseconds since 1970, in UTC if there is an offset.
    #[inline]
    pub fn nanos(self, order: DateOrder) -> Option<i128> {
        let offset = i64::from(self.offset.unwrap_or(0)) * NANOS_PER_SECOND;
        let midnight = i128::from(self.days(order)?) * i128::from(NANOS_PER_DAY);
        Some(midnight + i128::from(self.time.unwrap_or(0) - offset))
    }

    /// The key of this moment in a date or timestamp column, if that type holds it.
    #[inline]
    pub fn key(self, data_type: DataType, order: DateOrder) -> Option<i128> {
        if data_type == DataType::Date {
            self.days(order).filter(|_| self.time.unwrap_or(0) == 0).map(i128::from)
        } else {
            self.nanos(order)
        }
    }
}

/// Reads `2025-03-04` and `2025-03-04 15:06:00`, with any fraction and `Z`, as [`Moment::parse`] does.
#[derive(Default)]
pub struct IsoReader {
    /// The last date, which the next one often repeats, and its days since 1970.
    last: Option<([u8; 10], i32)>,
}

impl IsoReader {
    /// Reads `text` if it has the ISO form.
    #[inline(always)]
    pub fn read(&mut self, text: &[u8]) -> Option<Moment> {
        let (date, rest) = text.split_first_chunk()?;
        let days = match self.last {
            Some((last, days)) if last == *date => days,
            _ => {
                let [year, month, day] = three_pairs(*date.last_chunk()?, b'-')?;
                let year = Scanner(date).pair(100)? * 100 + year;
                self.last.insert((*date, days_since_1970(year, month, day)?)).1
            }
        };
        let mut moment = Moment::on(Some(days), Some(days));
        if let [b' ' | b'T', rest @ ..] = rest {
            let (&time, rest) = rest.split_first_chunk()?;
            let ([hour, minute, second], mut rest) = (three_pairs(time, b':')?, Scanner(rest));
            let seconds = i64::from((hour * 60 + minute) * 60 + second);
            moment.time = Some(seconds * NANOS_PER_SECOND + i64::from(rest.fraction()?));
            moment.offset = rest.eat(b"Z").map(|_| 0);
            return (hour < 24 && minute < 60 && second < 60 && rest.0.is_empty())
                .then_some(moment);
        }
        rest.is_empty().then_some(moment)
    }
}

/// Reads `04/Mar/2025:15:06:00 +0100`, as [`Moment::parse`] does.
#[derive(Default)]
pub struct LogTimeReader {
    /// The last date and offset, which the next one nearly always repeats, and what they gave.
    last: Option<([u8; 12], [u8; 6], Moment)>,
}

impl LogTimeReader {
    /// Reads `text` if it has the form of access logs.
    #[inline]
    pub fn read(&mut self, text: &[u8]) -> Option<Moment> {
        let (&date, rest) = text.split_first_chunk()?;
        let (&time, offset) = rest.split_first_chunk()?;
        let (offset, [hour, minute, second]) = (offset.try_into().ok()?, three_pairs(time, b':')?);
        let moment = match self.last {
            Some((last_date, last_offset, moment))
                if (last_date, last_offset) == (date, offset) =>
            {
                moment
            }
            _ => {
                let is_alike =
                    date[3].is_ascii_alphabetic() && date[11] == b':' && offset[0] == b' ';
                let moment = Moment::parse(text)
                    .filter(|it| is_alike && it.offset.is_some() && offset[1] < b'0')?;
                self.last.insert((date, offset, moment)).2
            }
        };
        let seconds = i64::from((hour * 60 + minute) * 60 + second);
        (hour < 24 && minute < 60 && second < 60)
            .then_some(Moment { time: Some(seconds * NANOS_PER_SECOND), ..moment })
    }
}

/// Such as `15:06:00`.
#[inline(always)]
fn three_pairs(text: [u8; 8], separator: u8) -> Option<[u32; 3]> {
    let zeros = [b'0', b'0', separator, b'0', b'0', separator, b'0', b'0'];
    let values = u64::from_le_bytes(text) ^ u64::from_le_bytes(zeros);
    // A byte's top bit is set if a digit is over 9, or a separator is not itself.
    let wrong = (values | values.wrapping_add(0x7676_7f76_767f_7676)) & 0x8080_8080_8080_8080;
    let pairs = values.wrapping_mul(10).wrapping_add(values >> 8);
    (wrong == 0).then(|| [0, 24, 48].map(|shift| (pairs >> shift) as u32 & 0xff))
}

struct Scanner<'a>(&'a [u8]);

impl Scanner<'_> {
    #[inline]
    fn eat(&mut self, choices: &[u8]) -> Option<u8> {
        let (&first, rest) = self.0.split_first().filter(|(first, _)| choices.contains(first))?;
        self.0 = rest;
        Some(first)
    }

    fn eat_word(&mut self, word: &str) -> bool {
        let split = self.0.split_at_checked(word.len());
        let found = split.filter(|(head, _)| head.eq_ignore_ascii_case(word.as_bytes()));
        found.inspect(|(_, rest)| self.0 = rest).is_some()
    }

    /// Up to `most` digits, and how many there were.
    #[inline]
    fn digits(&mut self, most: usize) -> Option<(u32, usize)> {
        let (mut number, mut count) = (0, 0);
        while let [digit @ b'0'..=b'9', rest @ ..] = self.0
            && count < most
        {
            (number, count, self.0) = (number * 10 + u32::from(digit - b'0'), count + 1, rest);
        }
        (count > 0).then_some((number, count))
    }

    /// Exactly two digits that are below `limit`.
    #[inline]
    fn pair(&mut self, limit: u32) -> Option<u32> {
        self.digits(2).filter(|&(number, count)| count == 2 && number < limit).map(|it| it.0)
    }

    fn month_name(&mut self) -> Option<u32> {
        let at = MONTH_NAMES.iter().position(|name| {
            self.eat_word(name)
                || *name == "September" && self.eat_word("sept")
                || self.eat_word(&name[..3])
        })?;
        self.eat(b".");
        Some(at as u32 + 1)
    }

    fn date(&mut self) -> Option<Moment> {
        let Some((first, width)) = self.digits(4) else {
            let month = self.month_name()?;
            self.eat(b" -/")?;
            let day = self.digits(2)?.0;
            self.eat(b",");
            self.eat(b" -/")?;
            return self.year_of((month, day), (month, day));
        };
        let separator = self.eat(b"-/. ")?;
        let (second, named) = match self.digits(2) {
            Some((second, _)) if separator != b' ' => (second, false),
            Some(_) => return None,
            None => (self.month_name()?, true),
        };
        self.eat(&[separator])?;
        match width {
            4 => {
                let days = days_since_1970(first, second, self.digits(2)?.0);
                Some(Moment::on(days, days))
            }
            3 => None,
            _ if named => self.year_of((second, first), (second, first)),
            _ => {
                let moment = self.year_of((second, first), (first, second))?;
                Some(Moment { ambiguous: first != second && separator != b'.', ..moment })
            }
        }
    }

    /// Reads the year that ends a date, given its month and day under each order.
    fn year_of(&mut self, day_first: (u32, u32), month_first: (u32, u32)) -> Option<Moment> {
        let (year, short_year) = match self.digits(4)? {
            (year, 4) => (year, false),
            // POSIX's rule.
            (year, 2) => (year + if year < 69 { 2000 } else { 1900 }, true),
            _ => return None,
        };
        let [day_first, month_first] =
            [day_first, month_first].map(|(month, day)| days_since_1970(year, month, day));
        Some(Moment { short_year, ..Moment::on(day_first, month_first) })
    }

    fn time(&mut self) -> Option<i64> {
        let mut hour = self.digits(2)?.0;
        self.eat(b":")?;
        let minute = self.pair(60)?;
        let (mut second, mut nanos) = (0, 0);
        if self.eat(b":").is_some() {
            second = self.pair(60)?;
            nanos = self.fraction()?;
        }
        if !self.0.is_empty() {
            let _space = self.eat_word(" ") || self.eat_word("\u{202f}");
            let afternoon = self.eat_word("pm");
            if afternoon || self.eat_word("am") {
                hour = (1..=12).contains(&hour).then_some(hour % 12 + 12 * u32::from(afternoon))?;
                self.eat(b" ");
            }
        }
        let seconds = i64::from((hour * 60 + minute) * 60 + second);
        (hour < 24).then_some(seconds * NANOS_PER_SECOND + i64::from(nanos))
    }

    /// Of a second, in nanoseconds.
    #[inline(always)]
    fn fraction(&mut self) -> Option<u32> {
        if self.eat(b".,").is_none() {
            return Some(0);
        }
        let (fraction, count) = self.digits(9)?;
        while self.eat(b"0").is_some() {}
        Some(fraction * 10u32.pow(9 - count as u32))
    }

    fn offset(&mut self) -> Option<i32> {
        if ["z", "utc", "gmt"].into_iter().any(|name| self.eat_word(name)) && self.0.is_empty() {
            return Some(0);
        }
        let sign = if self.eat(b"+-")? == b'+' { 1 } else { -1 };
        let hours = self.pair(24)?;
        let minutes =
            if self.eat(b":").is_some() || !self.0.is_empty() { self.pair(60)? } else { 0 };
        Some(sign * (hours * 3600 + minutes * 60) as i32)
    }
}

#[inline]
fn days_since_1970(year: u32, month: u32, day: u32) -> Option<i32> {
    Date::new(year.into(), month, day).map(|date| date.days() as i32)
}

/// Appends a `number` below 100 as two digits.
#[inline(always)]
fn write_pair(number: u32, output: &mut String) {
    const PAIRS: &str = "\
        00010203040506070809101112131415161718192021222324252627282930313233343536373839\
        40414243444546474849505152535455565758596061626364656667686970717273747576777879\
        8081828384858687888990919293949596979899";
    output.push_str(&PAIRS[2 * number as usize..][..2]);
}

#[inline(always)]
fn write_pairs(before: char, numbers: [u32; 2], output: &mut String) {
    for number in numbers {
        output.push(before);
        write_pair(number, output);
    }
}

/// Appends `YYYY-MM-DD`, and `(BC)` before the year 1.
pub fn write_date(days: i64, output: &mut String) {
    let Date { year, month, day } = Date::of_days(days);
    match year {
        1..10_000 => {
            write_pair(year as u32 / 100, output);
            write_pair(year as u32 % 100, output);
        }
        _ => drop(write!(output, "{:04}", if year > 0 { year } else { 1 - year })),
    }
    write_pairs('-', [month, day], output);
    if year <= 0 {
        output.push_str(" (BC)");
    }
}

/// Appends `HH:MM:SS`, and the fraction if there is one. `nanos` is not negative.
pub fn write_time(nanos: i128, output: &mut String) {
    let hour = 3600 * NANOS_PER_SECOND;
    let (hours, nanos) = match i64::try_from(nanos) {
        Ok(nanos) => (nanos / hour, nanos % hour),
        Err(_) => ((nanos / i128::from(hour)) as i64, (nanos % i128::from(hour)) as i64),
    };
    let (seconds, fraction) = ((nanos / NANOS_PER_SECOND) as u32, nanos % NANOS_PER_SECOND);
    match hours {
        0..100 => write_pair(hours as u32, output),
        _ => output.push_str(itoa::Buffer::new().format(hours)),
    }
    write_pairs(':', [seconds / 60, seconds % 60], output);
    if fraction != 0 {
        output.push('.');
        let mut printer = itoa::Buffer::new();
        output.push_str(printer.format(NANOS_PER_SECOND + fraction)[1..].trim_end_matches('0'));
    }
}

/// Appends `+01`, `+05:30` or `-00:53:28`.
pub fn write_offset(seconds: i64, output: &mut String) {
    let size = seconds.abs();
    let parts = [size / 3600, size / 60 % 60, size % 60];
    let count = 1 + usize::from(size % 3600 != 0) + usize::from(size % 60 != 0);
    for (mark, part) in
        [if seconds < 0 { '-' } else { '+' }, ':', ':'].into_iter().zip(&parts[..count])
    {
        output.extend([mark, (b'0' + (part / 10) as u8).into(), (b'0' + (part % 10) as u8).into()]);
    }
}

/// Appends the date and time that is so many `nanos` after the start of 1970.
pub fn write_timestamp(nanos: i128, output: &mut String) {
    let days = match i64::try_from(nanos) {
        Ok(nanos) => nanos.div_euclid(NANOS_PER_DAY).into(),
        Err(_) => nanos.div_euclid(NANOS_PER_DAY.into()),
    };
    write_date(days as i64, output);
    output.push(' ');
    write_time(nanos - days * i128::from(NANOS_PER_DAY), output);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn respell(text: &str, order: DateOrder) -> Option<String> {
        let mut output = String::new();
        write_timestamp(Moment::parse(text.as_bytes())?.nanos(order)?, &mut output);
        Some(output)
    }

    #[test]
    fn spellings_of_one_moment() {
        for text in [
            "2025-03-04 15:06:00",
            "2025-03-04T15:06",
            "2025/3/4 15:06:00.000000000000",
            "2025-03-04T15:06:00Z",
            "2025-03-04 15:06:00 UTC",
            "2025-03-04T20:36:00+05:30",
            "2025-03-04 07:06:00 -0800",
            "2025-03-05 00:06:00+09",
            "04.03.2025 15:06",
            "4/3/2025, 3:06:00 PM",
            "4 March 2025 3:06pm",
            "04-MAR-25 15:06",
            "Mar 4, 2025 15:06",
        ] {
            let respelled = respell(text, DateOrder::DayFirst);
            assert_eq!(respelled.as_deref(), Some("2025-03-04 15:06:00"), "{text}");
        }
        assert_eq!(
            respell("3/4/2025 12:30 AM", DateOrder::MonthFirst).unwrap(),
            "2025-03-04 00:30:00"
        );
    }

    #[test]
    fn the_iso_reader_agrees_with_the_general_one() {
        let (mut rng, mut reader, mut read) =
            (fastrand::Rng::with_seed(1), IsoReader::default(), 0);
        for _ in 0..100_000 {
            let mut text = b"2024-02-28T15:06:00.250Z"[..[10, 19, 23, 24][rng.usize(..4)]].to_vec();
            for _ in 0..rng.usize(..4) {
                let at = rng.usize(..text.len());
                text[at] = if rng.u8(..4) == 0 { rng.u8(..) } else { rng.u8(b'0'..=b':') };
            }
            if let Some(moment) = reader.read(&text) {
                assert_eq!(format!("{:?}", Some(moment)), format!("{:?}", Moment::parse(&text)));
                read += 1;
            }
        }
        assert!(read > 30_000);
    }

    #[test]
    fn extremes_come_back_as_written() {
        for text in
            ["0001-01-01 00:00:00", "1969-12-31 23:59:59.999999999", "9999-12-31 23:59:59.5"]
        {
            assert_eq!(respell(text, DateOrder::DayFirst).unwrap(), text);
        }
    }

    #[test]
    fn near_misses_are_not_moments() {
        for text in [
            "2025-02-29",
            "2025-03",
            "2025-03-04 24:00",
            "2025-03-04 10:00:00.0000000001",
            "2025-03-04 10:00 CET",
            "2025-03/04",
            "13/13/2025",
            "1 2 2025",
            "1.2.3",
        ] {
            assert!(Moment::parse(text.as_bytes()).is_none(), "{text}");
        }
    }
}
