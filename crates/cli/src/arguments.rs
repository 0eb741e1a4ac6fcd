//! Parsers for the values of options.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

/// Options that are each valid but do not go together.
#[derive(Debug)]
pub struct WrongUsage(pub String);

impl fmt::Display for WrongUsage {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for WrongUsage {}

/// A size such as `256M` or `1.5GB`, in powers of 1,024.
pub fn memory(text: &str) -> Result<u64, String> {
    let unit = text.trim_end_matches(['b', 'B']).trim_end_matches(['i', 'I']);
    let binary =
        if unit.ends_with(char::is_alphabetic) { format!("{unit}iB") } else { unit.into() };
    match binary.parse::<bytesize::ByteSize>() {
        Ok(size) if size.0 >= 1 << 20 => Ok(size.0),
        _ => Err("expected a size from 1M up, such as 256M or 2G".into()),
    }
}

/// A time such as 30 or 0.5, of at most a year.
pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse::<f64>().ok().filter(|it| (0.0..=366.0 * 86_400.0).contains(it));
    seconds.map(Duration::from_secs_f64).ok_or("expected a number of seconds, up to a year")
}

pub fn positive_seconds(text: &str) -> Result<Duration, &'static str> {
    Some(seconds(text)?).filter(|it| !it.is_zero()).ok_or("expected a number of seconds above 0")
}

/// One ASCII character, or a way to type a tab.
pub fn delimiter(text: &str) -> Result<u8, String> {
    match text.as_bytes() {
        b"\\t" | b"tab" => Ok(b'\t'),
        &[byte] => Ok(byte),
        _ => Err("expected one ASCII character, or tab".into()),
    }
}

/// `COLUMN=SETTING`, where the column's name may itself hold `=`.
pub fn column_setting<T: FromStr<Err: fmt::Display>>(text: &str) -> Result<(String, T), String> {
    let (column, setting) =
        text.rsplit_once('=').ok_or("expected a column's name, = and a setting")?;
    Ok((column.into(), setting.parse().map_err(|error: T::Err| error.to_string())?))
}

/// `NAME=SOURCE`, where the path may itself hold `=`.
pub fn table(text: &str) -> Result<(String, PathBuf), &'static str> {
    let parts = text.split_once('=').filter(|(name, path)| !name.is_empty() && !path.is_empty());
    // Without a name, a URL would be split inside its query string.
    let parts = parts.filter(|_| !bitsift_io::remote::is_url(text.as_ref()));
    parts.map(|(name, path)| (name.into(), path.into())).ok_or("expected a name, = and a path")
}

/// `COLUMN` or `COLUMN=SEPARATOR`.
pub fn tags(text: &str) -> Result<(String, Option<String>), &'static str> {
    match text.split_once('=') {
        None => Ok((text.into(), None)),
        Some((_, "")) => Err("the separator cannot be empty"),
        Some((column, "tab" | "\\t")) => Ok((column.into(), Some("\t".into()))),
        Some((column, separator)) => Ok((column.into(), Some(separator.into()))),
    }
}

/// A share such as 0.01, 1e-6 or 1%.
pub fn probability(text: &str) -> Result<f64, &'static str> {
    let (number, whole) = text.strip_suffix('%').map_or((text, 1.0), |number| (number, 100.0));
    let share = number.parse::<f64>().ok().map(|number| number / whole);
    share
        .filter(|&share| share > 0.0 && share < 1.0)
        .ok_or("expected a number between 0 and 1, such as 0.01 or 1%")
}
