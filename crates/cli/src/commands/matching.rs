//! `match`.

use std::io::Write;
use std::path::PathBuf;

use bitsift_io::lines::{Chunk, excerpt};
use rayon::prelude::*;

use crate::keys::{KeyOptions, Keys};
use crate::report;
use crate::saved::bitmap::Opened;
use crate::saved::sketch::{self, ColumnType};
use crate::saved::{self, Structure, networks};

#[derive(clap::Args)]
pub struct Arguments {
    /// The saved structure
    saved: PathBuf,
    /// Files to filter [default: standard input]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Print the lines whose key is not in it
    #[arg(short = 'v', long = "invert-match")]
    invert: bool,
    /// Print only the number of lines
    #[arg(short, long)]
    count: bool,
    #[command(flatten)]
    from: saved::From,
    #[command(flatten)]
    column: ColumnType,
    #[command(flatten)]
    keys: KeyOptions,
}

#[derive(Default)]
struct Matches {
    text: Vec<u8>,
    count: u64,
    /// Lines with no key that could be a member, and where the first one is.
    misfits: u64,
    first_misfit: Option<String>,
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    saved::check_one_standard_input(&arguments.saved, &arguments.files)?;
    let file = arguments.from.open(&arguments.saved)?;
    match &file.structure()? {
        Structure::Bitmap(Opened { kind, members, .. }) => print(
            &arguments,
            |key| kind.member(key),
            |keys, found| found.extend(keys.iter().map(|&key| members.contains(key))),
            &format!("the bitmap holds {}", kind.name()),
        ),
        Structure::Sketch(sketch::Opened { sketch, .. })
            if let Some(filter) = sketch.as_filter() =>
        {
            let hasher = arguments.column.hasher_of(sketch)?;
            print(
                &arguments,
                |key| hasher.hash(key),
                |hashes, found| filter.contains_hashes(hashes, found),
                "they have no such key",
            )
        }
        Structure::Words(words) => print(
            &arguments,
            |key| Some(words.get(key).is_some()),
            |known, found| found.extend(known),
            "they have no such key",
        ),
        Structure::Networks(known) => print(
            &arguments,
            networks::address,
            |addresses, found| found.extend(addresses.iter().map(|&it| known.contains(it))),
            "they have no IP address as their key",
        ),
        other => Err(file.unsuited(
            other,
            "it has no members, and `match` takes a filter, a bitmap, words or networks",
        )),
    }
}

/// `encode` makes of a key what `test` takes. Where it cannot, `reason` says why.
fn print<K>(
    arguments: &Arguments,
    encode: impl Fn(&[u8]) -> Option<K> + Sync,
    test: impl Fn(&[K], &mut Vec<bool>) + Sync,
    reason: &str,
) -> anyhow::Result<()> {
    let (Keys { mut reader, rule }, line_end) =
        (arguments.keys.open(&arguments.files), arguments.keys.format().line_end());
    let filter = |chunk: &Chunk| {
        let mut matches = Matches::default();
        // Parsing all keys first lets the lookups, which miss the cache, overlap.
        let (mut keys, mut found) = (Vec::with_capacity(chunk.line_count), Vec::new());
        let mut keyless = Vec::new();
        chunk.lines().for_each(|line| match rule.key(line).and_then(&encode) {
            Some(key) => keys.push(key),
            None => keyless.push(keys.len() + keyless.len()),
        });
        test(&keys, &mut found);
        let (mut found, mut keyless) = (found.into_iter(), keyless.into_iter().peekable());
        for (at, line) in chunk.lines().enumerate() {
            let (number, has_key) =
                (chunk.first_line + at as u64, keyless.next_if_eq(&at).is_none());
            if !has_key && !line.is_empty() {
                matches.misfits += 1;
                let place = || {
                    format!(
                        "{}, line {number}: {}",
                        chunk.name.display(),
                        excerpt(rule.key(line).unwrap_or(line))
                    )
                };
                matches.first_misfit.get_or_insert_with(place);
            }
            if (has_key && found.next() == Some(true)) != arguments.invert {
                matches.count += 1;
                if !arguments.count {
                    matches.text.extend_from_slice(line);
                    matches.text.push(line_end);
                }
            }
        }
        matches
    };

    let (mut all, mut output) = (Matches::default(), std::io::stdout().lock());
    while let Some(wave) = reader.next_wave()? {
        for matches in wave.par_iter().map(filter).collect::<Vec<_>>() {
            output.write_all(&matches.text)?;
            (all.count, all.misfits) = (all.count + matches.count, all.misfits + matches.misfits);
            all.first_misfit = all.first_misfit.or(matches.first_misfit);
        }
        output.flush()?;
    }
    if arguments.count {
        writeln!(output, "{}", all.count)?;
    }
    if let Some(first) = all.first_misfit {
        let hint = if rule.field_number().is_none() { " (-f picks a field)" } else { "" };
        let lines = report::counted(all.misfits, "line");
        report::notice(format_args!(
            "{lines} could not match, as {reason}; the first is {first}{hint}"
        ));
    }
    Ok(())
}
