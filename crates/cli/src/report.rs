//! Standard error: notices, errors and progress. A closed stream there is no reason to stop.

use std::fmt::Display;
use std::io::{IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::terminal::escape;

pub fn line(text: impl Display) {
    let mut text = format!("{text}\n");
    if std::io::stderr().is_terminal() {
        // It may hold the name of a file, which must not steer the terminal.
        let shown = |it: &str| if matches!(it, "\n" | "\t") { it.into() } else { escape(it) };
        text = text.split_inclusive(|_| true).map(shown).collect();
    }
    let _ = std::io::stderr().write_all(text.as_bytes());
}

pub fn notice(text: impl Display) {
    line(format_args!("note: {text}"));
}

pub fn waiting_for(path: &std::path::Path) {
    notice(format_args!("waiting for another process that is changing {}", path.display()));
}

pub fn error(error: &anyhow::Error) {
    line(bitsift_io::remote::hide_secrets(&format!("error: {error:#}")));
}

/// Adds the line of `sql` to an error that has a place in it.
pub fn in_sql(error: impl Into<anyhow::Error>, sql: &str) -> anyhow::Error {
    let error = error.into();
    match error.downcast_ref::<bitsift_table::Error>().filter(|it| it.place().is_some()) {
        Some(placed) => anyhow::Error::msg(placed.describe_in(sql)),
        None => error,
    }
}

static HIDES_PROGRESS: AtomicBool = AtomicBool::new(false);

/// For work that is done while a line is being typed, which a bar would wipe out.
pub fn without_progress<T>(work: impl FnOnce() -> T) -> T {
    HIDES_PROGRESS.store(true, Ordering::Relaxed);
    let done = work();
    HIDES_PROGRESS.store(false, Ordering::Relaxed);
    done
}

/// A bar that shows only on a terminal, and clears itself when dropped.
pub fn progress_bar(doing: &'static str) -> ProgressBar {
    if HIDES_PROGRESS.load(Ordering::Relaxed) {
        return ProgressBar::hidden();
    }
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}%, {eta} left");
    let style = style.unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::no_length()
        .with_style(style)
        .with_message(doing)
        .with_finish(ProgressFinish::AndClear)
}

/// `count` with thousands separators, and `noun` in the right number.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(count), if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use bitsift_table::{Error, Place};

    use super::*;

    #[test]
    fn only_an_error_with_a_place_shows_the_sql() {
        let placed = Error::unsupported("x").at(Place { line: 1, column: 3, length: 1 });
        assert_eq!(
            format!("{:#}", in_sql(placed, "a x")),
            "x is not supported\nLINE 1: a x\n          ^"
        );
        assert!(matches!(in_sql(Error::Interrupted, "a x").downcast(), Ok(Error::Interrupted)));
    }
}
