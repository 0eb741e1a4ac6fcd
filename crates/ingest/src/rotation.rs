//! The names that a log gets when it is rotated, such as `app.log.2.gz` and `app.log-20270101`.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::sources::{Source, is_line_ending, uncompressed};

const SEPARATORS: [char; 3] = ['.', '-', '_'];
/// A longer number is a date.
const COUNTER_DIGITS: usize = 3;

/// The log's own name, and the number or date that rotation has put after it.
pub(super) fn split(file: &Path) -> Option<(&str, &str)> {
    let name = uncompressed(file).file_name()?.to_str()?;
    let live = name.trim_end_matches(|it: char| it.is_ascii_digit() || SEPARATORS.contains(&it));
    let suffix = name[live.len()..].strip_prefix(SEPARATORS)?;
    let ending = Path::new(live).extension()?.to_str()?.to_lowercase();
    (suffix.ends_with(|it: char| it.is_ascii_digit()) && is_line_ending(&ending))
        .then_some((live, suffix))
}

/// Whether its name is that of a rotated log.
pub fn is_rotated(file: &Path) -> bool {
    split(file).is_some()
}

/// From the oldest to the newest.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Generation<'a> {
    Dated(&'a str),
    Counted(Reverse<u32>),
    Live,
}

/// The path that a file was written at, and which of the files from there it is.
fn generation(file: &Path) -> (PathBuf, Generation<'_>) {
    let Some((live, suffix)) = split(file) else {
        let name = uncompressed(file).file_name().unwrap_or_default();
        return (file.with_file_name(name), Generation::Live);
    };
    let counter = suffix.parse().ok().filter(|_| suffix.len() <= COUNTER_DIGITS);
    let counted = counter.map(|it| Generation::Counted(Reverse(it)));
    (file.with_file_name(live), counted.unwrap_or(Generation::Dated(suffix)))
}

/// Whether rotation or compression can move a file from the path `then` to `now`.
pub(super) fn can_move(then: &str, now: &str) -> bool {
    let (from, to) = (generation(then.as_ref()), generation(now.as_ref()));
    let is_onward = match (&from.1, &to.1) {
        (Generation::Dated(from), Generation::Dated(to)) => from == to,
        (from, to) => to <= from,
    };
    then != now && from.0 == to.0 && is_onward
}

/// Puts the files of each log in the order that they were written in. Others keep their places.
pub(super) fn oldest_first(sources: &[Source]) -> Vec<Source> {
    let mut logs: HashMap<PathBuf, Vec<(Generation, usize)>> = HashMap::new();
    for (at, source) in sources.iter().enumerate() {
        let path = source.path.as_deref().map_or(source.input.name(), Path::new);
        let (log, generation) = generation(path);
        logs.entry(log).or_default().push((generation, at));
    }
    let mut ordered = sources.to_vec();
    for mut files in logs.into_values() {
        let places = Vec::from_iter(files.iter().map(|it| it.1));
        files.sort();
        for (place, (_, at)) in places.into_iter().zip(files) {
            ordered[place] = sources[at].clone();
        }
    }
    ordered
}
