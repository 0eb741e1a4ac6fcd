//! The formats of `strftime` and `strptime`, and writing in them.

use std::io::Write;

use bitsift_value::spelling::{MONTH_NAMES, WEEKDAY_NAMES};
use bitsift_value::{Date, Error, Result, excerpt, iso_week, weekday};

use super::SECOND;
use super::parts::split;
use bitsift_value::spelling::write_offset;

#[derive(Clone, Copy)]
pub(super) enum Piece {
    Plain(char),
    Field { letter: char, is_padded: bool },
}

pub(super) struct Format(pub Vec<Piece>);

impl Format {
    pub fn parse(written: &str) -> Result<Format> {
        let (mut pieces, mut characters) = (Vec::new(), written.chars());
        while let Some(character) = characters.next() {
            if character != '%' {
                pieces.push(Piece::Plain(character));
                continue;
            }
            let rest = characters.as_str();
            let is_padded = !rest.starts_with('-');
            match (characters.nth(usize::from(!is_padded)), is_padded) {
                (Some('%'), true) => pieces.push(Piece::Plain('%')),
                (Some('c'), true) => pieces.extend(Format::parse("%x %X")?.0),
                (Some('x'), true) => pieces.extend(Format::parse("%Y-%m-%d")?.0),
                (Some('X' | 'T'), true) => pieces.extend(Format::parse("%H:%M:%S")?.0),
                (Some(letter), _)
                    if "dHIjmMSy".contains(letter)
                        || is_padded && "aAbBfgGhnpuUVwWYzZ".contains(letter) =>
                {
                    pieces.push(Piece::Field { letter, is_padded })
                }
                _ => return Err(Error::unsupported(format!("the format %{}", excerpt(rest)))),
            }
        }
        Ok(Format(pieces))
    }

    /// Whether it has a field with one of these letters.
    pub fn has_any(&self, letters: &str) -> bool {
        self.0
            .iter()
            .any(|it| matches!(*it, Piece::Field { letter, .. } if letters.contains(letter)))
    }

    /// The nanoseconds within which all moments in UTC are written alike, if they are a second or more.
    pub fn grain(&self) -> Option<i64> {
        let fields = [("S", 1), ("M", 60), ("HIp", 3600)];
        let seconds = fields.into_iter().find(|it| self.has_any(it.0)).map_or(86_400, |it| it.1);
        (!self.has_any("fgn")).then_some(seconds * SECOND as i64)
    }

    /// Appends the moment `nanos` as it is in `zone`, which is then `offset` seconds ahead of UTC.
    pub fn write(&self, nanos: i128, offset: i64, zone: &str, output: &mut Vec<u8>) {
        let (days, time) = split(nanos + i128::from(offset) * SECOND);
        let (date, weekday) = (Date::of_days(days), weekday(days));
        let (seconds, fraction) = (time / SECOND as i64, time % SECOND as i64);
        let year = |year: i64| (year, if year < 0 { 0 } else { 4 });
        for &piece in &self.0 {
            let (letter, is_padded) = match piece {
                Piece::Plain(character) => {
                    output.extend(character.encode_utf8(&mut [0; 4]).as_bytes());
                    continue;
                }
                Piece::Field { letter, is_padded } => (letter, is_padded),
            };
            let (number, width) = match letter {
                'Y' => year(date.year),
                'G' => year(iso_week(days).0),
                'y' => (date.year.abs() % 100, 2),
                'm' => (date.month.into(), 2),
                'd' => (date.day.into(), 2),
                'j' => (date.day_of_year(), 3),
                'u' => (weekday + 1, 1),
                'w' => ((weekday + 1) % 7, 1),
                'U' => ((date.day_of_year() + 6 - (weekday + 1) % 7) / 7, 2),
                'W' => ((date.day_of_year() + 6 - weekday) / 7, 2),
                'V' => (iso_week(days).1, 2),
                'H' => (seconds / 3600, 2),
                'I' => ((seconds / 3600 + 11) % 12 + 1, 2),
                'M' => (seconds / 60 % 60, 2),
                'S' => (seconds % 60, 2),
                'g' => (fraction / 1_000_000, 3),
                'f' => (fraction / 1000, 6),
                'n' => (fraction, 9),
                _ => {
                    let mut spelled = String::new();
                    let word = match letter {
                        'a' => &WEEKDAY_NAMES[weekday as usize][..3],
                        'A' => WEEKDAY_NAMES[weekday as usize],
                        'b' | 'h' => &MONTH_NAMES[date.month as usize - 1][..3],
                        'B' => MONTH_NAMES[date.month as usize - 1],
                        'p' => ["AM", "PM"][usize::from(seconds >= 12 * 3600)],
                        'z' => {
                            write_offset(offset, &mut spelled);
                            &spelled
                        }
                        _ => zone,
                    };
                    output.extend(word.as_bytes());
                    continue;
                }
            };
            let _ = write!(output, "{number:00$}", if is_padded { width } else { 0 });
        }
    }
}
