//! Weighted words, from lines and back.

use std::io::Write;

use anyhow::Result;
use bitsift_io::lines::excerpt;
use bitsift_tree::{Dictionary, HEAVIEST, Words};

use crate::keys::Keys;

/// Shows `take` each word and its weight. A field, a column's value, or a line with no tab, weighs 1.
pub fn for_each(keys: Keys, mut take: impl FnMut(&[u8], f64) -> Result<(), String>) -> Result<()> {
    let has_weights = keys.rule.is_whole_line();
    let (mut lines, mut like_csv) = (0, 0);
    keys.try_for_each(
        |line| line.trim_ascii().is_empty(),
        |key| {
            let tab = key.iter().position(|&byte| byte == b'\t').filter(|_| has_weights);
            let (word, weight) = key.split_at(tab.unwrap_or(key.len()));
            lines += 1;
            like_csv += u64::from(tab.is_none() && ends_in_number_field(key));
            if word.is_empty() && tab.is_some() {
                return Err("it has a weight and no word".into());
            }
            take(word, parse_weight(weight.trim_ascii())?)
        },
    )?;
    if has_weights && 2 * like_csv > lines {
        crate::report::notice(
            "most words end in , or ; and a number, which stay part of them; a weight follows a tab",
        );
    }
    Ok(())
}

fn ends_in_number_field(line: &[u8]) -> bool {
    let separator = line.iter().rposition(|byte| b",;".contains(byte));
    separator.is_some_and(|at| parse_weight(line[at + 1..].trim_ascii()).is_ok())
}

fn parse_weight(text: &[u8]) -> Result<f64, String> {
    let weight =
        if text.is_empty() { Ok(1.0) } else { String::from_utf8_lossy(text).parse::<f64>() };
    weight.ok().filter(|it| (0.0..=HEAVIEST).contains(it)).map(f64::abs).ok_or_else(|| {
        format!(
            "the weight {} is no number from 0 to 2^53; a line is WORD or WORD<tab>WEIGHT",
            excerpt(text)
        )
    })
}

/// The weights of a word that is there already add up.
pub fn add(words: &mut Words, word: &[u8], weight: f64) -> Result<(), String> {
    words
        .add(word, weight)
        .map_err(|_| format!("the weights of {} add up to over 2^53", excerpt(word)))
}

/// As `build` reads them: with weights, unless all are 1.
pub fn list(words: &Dictionary, line_end: u8, output: &mut dyn Write) -> Result<()> {
    let is_weighted =
        words.try_for_each(|_, weight| if weight == 1.0 { Ok(()) } else { Err(()) }).is_err();
    Ok(words.try_for_each(|word, weight| {
        output.write_all(word)?;
        if is_weighted {
            write!(output, "\t{weight}")?;
        }
        output.write_all(&[line_end])
    })?)
}
