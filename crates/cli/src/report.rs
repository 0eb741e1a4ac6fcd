//! Standard error: notices, errors and progress. A closed stream there is no reason to stop.

use std::fmt::Display;
use std::io::Write;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

pub fn line(text: impl Display) {
    let _ = std::io::stderr().write_all(format!("{text}\n").as_bytes());
}

pub fn notice(text: impl Display) {
    line(format_args!("note: {text}"));
}

pub fn waiting_for(path: &std::path::Path) {
    notice(format_args!("waiting for another process that is changing {}", path.display()));
}

pub fn error(error: &anyhow::Error) {
    line(format_args!("error: {error:#}"));
}

/// A bar that shows only on a terminal, and clears itself when dropped.
pub fn progress_bar(doing: &'static str) -> ProgressBar {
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
