//! `strptime`, which reads a timestamp in the formats that `strftime` writes.

use std::ops::RangeInclusive;

use bitsift_value::spelling::{self, MONTH_NAMES, WEEKDAY_NAMES};
use bitsift_value::{
    DataType, Date, ENDLESS_NANOS, Error, Result, excerpt, iso_week, sort_key, weekday,
};

use super::format::{Format, Piece};
use super::{DAY, SECOND};
use crate::clock::Zone;
use crate::expr::{Call, Expr, RowFunction};

/// If `lenient`, a text that fits no format is NULL.
pub(super) fn call(call: &Call, lenient: bool) -> Result<Expr> {
    let takes = call.type_at(1).element().and(DataType::Text.list()).unwrap_or(DataType::Text);
    let arguments = call.typed(&[DataType::Text, takes], 0)?;
    let written: Vec<String> = match arguments[1].as_constant() {
        None => return Err(call.misuse("a text, and a constant format or list of formats")),
        Some(format) if takes == DataType::Text => vec![format.text().into()],
        Some(list) => (sort_key::split(list.bytes()).filter(|it| !sort_key::is_null(it)))
            .map(|mut it| sort_key::read(&mut it, &mut Vec::new()).text().into())
            .collect(),
    };
    let formats = written.iter().map(|it| readable(it)).collect::<Result<Vec<Format>>>()?;
    let has_zone = formats.iter().any(|format| format.has_any("zZ"));
    let result = if has_zone { DataType::TimestampTz } else { DataType::Timestamp };
    let usual = super::zone_of(result);
    let parse = RowFunction::keyed(call.name, move |cells| {
        let text = cells[0].text();
        let mut found = formats.iter().filter_map(|it| Fields::read(it, text)?.nanos(usual));
        match found.next().or_else(|| by_word(text)) {
            None if !lenient => {
                let (text, formats) = (excerpt(text), excerpt(&written.join("' or '")));
                Err(Error::query(format!("'{text}' is no timestamp in the format '{formats}'"))
                    .with_help("try_strptime gives NULL for such texts"))
            }
            nanos => Ok(nanos),
        }
    });
    parse.in_zone(usual).of(result, arguments)
}

fn readable(written: &str) -> Result<Format> {
    let format = Format::parse(written)?;
    if format.has_any("UW") {
        return Err(Error::unsupported("reading a week by %U or %W").with_help("use %G and %V"));
    } else if format.has_any("GV") && (format.has_any("YymbhBdj") || !format.has_any("G")) {
        return Err(Error::query("%V needs %G, and neither goes with another year, month or day"));
    }
    Ok(format)
}

/// The words that every format takes.
fn by_word(text: &str) -> Option<i128> {
    let words = [("infinity", ENDLESS_NANOS), ("-infinity", -ENDLESS_NANOS), ("epoch", 0)];
    let word = words.into_iter().find(|(word, _)| text.trim_ascii().eq_ignore_ascii_case(word));
    word.map(|(_, nanos)| nanos)
}

/// What a text states.
#[derive(Default)]
struct Fields {
    year: Option<i64>,
    month: Option<i64>,
    day: Option<i64>,
    day_of_year: Option<i64>,
    iso_year: Option<i64>,
    iso_week: Option<i64>,
    iso_weekday: Option<i64>,
    hour: i64,
    is_afternoon: Option<bool>,
    minute: i64,
    second: i64,
    fraction: i64,
    zone: Option<Zone>,
}

/// The part of a text that is not read yet.
struct Rest<'a>(&'a str);

impl<'a> Rest<'a> {
    /// Up to `most` ASCII characters that are all `wanted`.
    fn take(&mut self, most: usize, wanted: fn(&u8) -> bool) -> &'a str {
        let (taken, rest) = self.0.split_at(self.0.bytes().take(most).take_while(wanted).count());
        self.0 = rest;
        taken
    }

    /// It has at most as many digits as the end of its `range`.
    fn number(&mut self, range: RangeInclusive<i64>) -> Option<i64> {
        let digits = self.take(range.end().ilog10() as usize + 1, u8::is_ascii_digit);
        digits.parse().ok().filter(|number| range.contains(number))
    }

    /// Up to `most` decimals of a second, in nanoseconds.
    fn fraction(&mut self, most: usize) -> Option<i64> {
        let digits = self.take(most, u8::is_ascii_digit);
        Some(digits.parse::<i64>().ok()? * 10i64.pow(9 - digits.len() as u32))
    }

    /// The place from 1 of one of `words`, each cut to its first `most` letters.
    fn word(&mut self, words: &[&str], most: usize) -> Option<i64> {
        (1..).zip(words).find_map(|(place, word)| {
            let word = &word[..most.min(word.len())];
            let (start, rest) = self.0.split_at_checked(word.len())?;
            start.eq_ignore_ascii_case(word).then(|| self.0 = rest).map(|()| place)
        })
    }

    /// `+HH`, `+HHMM` or `+HH:MM[:SS]`.
    fn offset(&mut self) -> Option<Zone> {
        let written = self.0;
        self.word(&["+", "-"], 1)?;
        self.take(8, |&it| it.is_ascii_digit() || it == b':');
        match spelling::Zone::parse(&written[..written.len() - self.0.len()]) {
            spelling::Zone::Offset(seconds) => Some(Zone::Fixed(seconds)),
            _ => None,
        }
    }
}

impl Fields {
    /// `None` unless the whole text fits. A run of blanks in the format stands for any such run.
    fn read(format: &Format, text: &str) -> Option<Fields> {
        let (mut fields, mut rest) = (Fields::default(), Rest(text.trim_ascii_start()));
        let mut was_blank = false;
        for &piece in &format.0 {
            let is_blank = matches!(piece, Piece::Plain(it) if it.is_ascii_whitespace());
            match piece {
                _ if is_blank => {
                    let blanks = rest.take(usize::MAX, u8::is_ascii_whitespace);
                    (was_blank || !blanks.is_empty()).then_some(())?
                }
                Piece::Plain(character) => rest.0 = rest.0.strip_prefix(character)?,
                Piece::Field { letter, .. } => fields.read_one(letter, &mut rest)?,
            }
            was_blank = is_blank;
        }
        rest.0.trim_ascii().is_empty().then_some(fields)
    }

    fn read_one(&mut self, letter: char, rest: &mut Rest) -> Option<()> {
        match letter {
            'Y' => self.year = Some(rest.number(0..=9999)?),
            'y' => self.year = Some(1969 + (rest.number(0..=99)? + 31) % 100),
            'm' => self.month = Some(rest.number(1..=12)?),
            'b' | 'h' => self.month = Some(rest.word(&MONTH_NAMES, 3)?),
            'B' => self.month = Some(rest.word(&MONTH_NAMES, usize::MAX)?),
            'd' => self.day = Some(rest.number(1..=31)?),
            'j' => self.day_of_year = Some(rest.number(1..=366)?),
            'G' => self.iso_year = Some(rest.number(0..=9999)?),
            'V' => self.iso_week = Some(rest.number(1..=53)?),
            'u' => self.iso_weekday = Some(rest.number(1..=7)?),
            'w' => self.iso_weekday = Some((rest.number(0..=6)? + 6) % 7 + 1),
            'a' => self.iso_weekday = Some(rest.word(&WEEKDAY_NAMES, 3)?),
            'A' => self.iso_weekday = Some(rest.word(&WEEKDAY_NAMES, usize::MAX)?),
            'H' => self.hour = rest.number(0..=23)?,
            'I' => self.hour = rest.number(1..=12)?,
            'p' => self.is_afternoon = Some(rest.word(&["AM", "PM"], 2)? == 2),
            'M' => self.minute = rest.number(0..=59)?,
            'S' => self.second = rest.number(0..=59)?,
            'g' => self.fraction = rest.fraction(3)?,
            'f' => self.fraction = rest.fraction(6)?,
            'n' => self.fraction = rest.fraction(9)?,
            'z' => self.zone = Some(rest.offset()?),
            _ => {
                let is_of_name = |it: &u8| it.is_ascii_alphanumeric() || b"_/+-:".contains(it);
                self.zone = Some(Zone::named(rest.take(usize::MAX, is_of_name)).ok()?)
            }
        }
        Some(())
    }

    /// Since 1970. What is not stated is as in 1900-01-01.
    fn days(&self) -> Option<i64> {
        if let Some(year) = self.iso_year {
            // The first week is the one with 4 January.
            let (fourth, week) = (Date::new(year, 1, 4)?.days(), self.iso_week.unwrap_or(1));
            let days =
                fourth - weekday(fourth) + 7 * (week - 1) + self.iso_weekday.unwrap_or(1) - 1;
            return (iso_week(days).0 == year).then_some(days);
        }
        let year = self.year.unwrap_or(1900);
        let date = Date::new(year, self.month.unwrap_or(1) as u32, self.day.unwrap_or(1) as u32)?;
        let later = self.day_of_year.filter(|_| self.month.or(self.day).is_none()).unwrap_or(1) - 1;
        Some(date.days() + later).filter(|&days| Date::of_days(days).year == year)
    }

    /// `None` if there is no such moment. It is in the `usual` zone unless it states one.
    fn nanos(&self, usual: Zone) -> Option<i128> {
        let hour = match self.is_afternoon {
            Some(_) if self.hour > 12 => return None,
            Some(is_afternoon) => self.hour % 12 + 12 * i64::from(is_afternoon),
            None => self.hour,
        };
        let seconds = i128::from((hour * 60 + self.minute) * 60 + self.second);
        let local = i128::from(self.days()?) * DAY + seconds * SECOND + i128::from(self.fraction);
        Some(self.zone.unwrap_or(usual).to_instant(local))
    }
}
