//! Dates and times as SQL's casts read them, which is always with the year first.

use crate::{Date, ENDLESS_DAYS, NANOS_PER_DAY, NANOS_PER_SECOND};

/// A date as it was written, perhaps with a time and a zone.
#[derive(Clone, Copy, Debug)]
pub struct CastMoment<'a> {
    /// Since 1970.
    pub days: i64,
    /// Nanoseconds since midnight, up to a whole day.
    pub time: i64,
    /// The time zone that it states.
    pub zone: Zone<'a>,
    /// Whether the year had under four digits, so that it may have been meant as a day or month.
    pub has_short_year: bool,
}

/// The time zone in the text of a timestamp.
#[derive(Clone, Copy, Debug)]
pub enum Zone<'a> {
    /// The text has none.
    Unstated,
    /// Seconds ahead of UTC.
    Offset(i64),
    /// Such as `Europe/Paris`.
    Named(&'a str),
}

struct Scanner<'a>(&'a str);

impl Scanner<'_> {
    fn eat(&mut self, word: &str) -> bool {
        let split = self.0.split_at_checked(word.len());
        let found = split.filter(|(head, _)| head.eq_ignore_ascii_case(word));
        found.inspect(|(_, rest)| self.0 = rest).is_some()
    }

    /// Up to `most` digits, and how many there were.
    fn digits(&mut self, most: usize) -> Option<(i64, usize)> {
        let count = self.0.bytes().take(most).take_while(u8::is_ascii_digit).count();
        let number = self.0[..count].parse().ok()?;
        self.0 = &self.0[count..];
        Some((number, count))
    }

    /// Minutes or seconds, which the end of the text may leave out.
    fn sixtieths(&mut self) -> Option<i64> {
        if self.0.is_empty() { Some(0) } else { Some(self.digits(2)?.0).filter(|&it| it < 60) }
    }

    /// `H:M[:S[.F]]` with any number of hours, in nanoseconds.
    fn clock(&mut self) -> Option<i128> {
        let hours = self.digits(10)?.0;
        let minutes = self.eat(":").then(|| self.sixtieths())??;
        let (mut seconds, mut nanos) = (0, 0);
        if self.eat(":") {
            seconds = self.sixtieths()?;
            if self.eat(".")
                && let Some((fraction, count)) = self.digits(9)
            {
                nanos = fraction * 10i64.pow(9 - count as u32);
                self.0 = self.0.trim_start_matches(|it: char| it.is_ascii_digit());
            }
        }
        let seconds = i128::from((hours * 60 + minutes) * 60 + seconds);
        Some(seconds * i128::from(NANOS_PER_SECOND) + i128::from(nanos))
    }

    /// The whole rest as `+HH[[:]MM[:SS]]`, in seconds. There must be `fewest` digits of hours.
    fn offset(mut self, fewest: usize) -> Option<i64> {
        let sign = if self.eat("-") { -1 } else { self.eat("+").then_some(1)? };
        let mut seconds = 3600 * self.digits(2).filter(|it| it.1 >= fewest)?.0;
        for unit in [60, 1] {
            if self.eat(":") || !self.0.is_empty() {
                seconds += unit * self.digits(2).filter(|it| it.1 == 2)?.0;
            }
        }
        self.0.is_empty().then_some(sign * seconds)
    }
}

/// The whole of `text` as a time of day or a longer one, in nanoseconds.
pub(super) fn parse_clock(text: &str) -> Option<i128> {
    let mut scanner = Scanner(text);
    scanner.clock().filter(|_| scanner.0.is_empty())
}

impl<'a> Zone<'a> {
    /// An offset such as `+02:00` or `UTC+2`, or else a name.
    pub fn parse(word: &'a str) -> Zone<'a> {
        let mut scanner = Scanner(word);
        let fewest = if scanner.eat("utc") || scanner.eat("gmt") { 1 } else { 2 };
        scanner.offset(fewest).map_or(Zone::Named(word), Zone::Offset)
    }
}

impl<'a> CastMoment<'a> {
    /// Reads a date, with or without a time and a zone.
    pub fn parse(text: &'a str) -> Option<CastMoment<'a>> {
        let text = text.trim_ascii();
        let on = |days| CastMoment { days, time: 0, zone: Zone::Unstated, has_short_year: false };
        let mut scanner = Scanner(text);
        let sign = if scanner.eat("-") { -1 } else { 1 };
        let Some((year, width)) = scanner.digits(9) else {
            let is_endless = scanner.eat("infinity") || scanner.eat("inf");
            let days =
                if is_endless { sign * ENDLESS_DAYS } else { scanner.eat("epoch").then_some(0)? };
            return scanner.0.is_empty().then(|| on(days));
        };
        let separator = ["-", "/", "\\", " "].into_iter().find(|it| scanner.eat(it))?;
        let month = scanner.digits(2)?.0 as u32;
        let day = scanner.eat(separator).then(|| scanner.digits(2))??.0 as u32;
        let year = match scanner.eat(" (bc)") {
            true => (sign * year > 0).then_some(1 - year)?,
            false => sign * year,
        };
        let days =
            Some(Date::new(year, month, day)?.days()).filter(|it| it.abs() < ENDLESS_DAYS - 2);
        let date = CastMoment { has_short_year: width < 4, ..on(days?) };
        if scanner.0.is_empty() {
            return Some(date);
        }
        let mut scanner = Scanner(scanner.0.strip_prefix([' ', 'T'])?.trim_ascii_start());
        let mut time = i64::try_from(scanner.clock()?).ok().filter(|&it| it <= NANOS_PER_DAY)?;
        let (hour, is_afternoon) = (NANOS_PER_DAY / 24, scanner.0.eq_ignore_ascii_case(" pm"));
        if is_afternoon || scanner.0.eq_ignore_ascii_case(" am") {
            (1..=12).contains(&(time / hour)).then_some(())?;
            time = time % (12 * hour) + 12 * hour * i64::from(is_afternoon);
            scanner.0 = "";
        }
        let zone = match scanner.0.strip_prefix(' ') {
            _ if scanner.0.is_empty() => Zone::Unstated,
            _ if scanner.0 == "Z" => Zone::Offset(0),
            Some(word) if !word.contains(' ') => Zone::parse(word),
            _ => Zone::Offset(scanner.offset(2)?),
        };
        Some(CastMoment { time, zone, ..date })
    }

    /// Nanoseconds since 1970 on the clock that it was written by.
    pub fn local_nanos(self) -> i128 {
        i128::from(self.days) * i128::from(NANOS_PER_DAY) + i128::from(self.time)
    }
}
